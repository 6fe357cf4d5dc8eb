"""filterd doctor. What it sees as root of a daemon that has its own user is in tests/test_systemd.py."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import time
from types import SimpleNamespace

import psycopg
import pytest

from filterd.cli import main
from filterd.doctor import feedback, probe
from filterd.store import spool
from tests.support.daemon import Daemon
from tests.support.host import Host
from tests.support.pem import certificate_and_key, write_certificate
from tests.support.postfix import Postfix, shipped
from tests.support.programs import eventually, free_port, public_folder, require
from tests.support.relay import EXTENSIONS, SILENCE, Relay

EXPOSED = {"proxy_from": ["192.0.2.1"], "local_domains": ["example.com"], "forward": "xforward"}  # yet on loopback


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A daemon that has not been started, with a relay behind it, on a host whose Postfix has no services."""
    for name in ("main.cf", "master.cf"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))  # Postfix waits for a file that has only just been written
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))
    daemon = Daemon(tmp_path)
    daemon.state.mkdir(0o700)
    with Relay(daemon.relay_port) as daemon.relay:
        yield daemon
        daemon.stop()


@pytest.fixture
def doctor(site, capsys, monkeypatch):
    """Gives one check's findings, a line each, once it has seen that they agree with the exit status."""

    def run(check, **settings):
        if settings:
            site.configure(**settings)
        status = main(["doctor", "--config", str(site.config), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert status == (not result["ok"]) == any(each["level"] == "problem" for each in result["findings"])
        assert all(bool(each["advice"]) == (each["level"] != "ok") for each in result["findings"])
        lines = ["{level}: {text}. {advice}".format(**each) for each in result["findings"] if each["check"] == check]
        return "\n".join(lines)

    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/run/credentials/filterd.service")
    yield run
    socket.setdefaulttimeout(None)


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def give_certificate(site, **options):
    write_certificate(site.home / "certificate.pem", site.home / "key.pem", **options)
    site.configure(smtp={"tls": {"certificate": "certificate.pem", "key": "key.pem"}})


def test_a_sound_site_has_nothing_to_mend(site):
    site.start().train()
    done = site.run("doctor", text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("\n0 problems, 0 warnings\n")
    assert "30 ham and 30 spam" in done.stdout


def test_after_a_crash_or_a_stop_it_sees_every_report_and_changes_nothing(site, doctor):
    site.start().train(3)
    for end in (site.kill, lambda: site.start().stop()):
        end()
        before = contents(site.home)
        assert "3 ham and 3 spam" in doctor("model")
        assert "warning: nothing is flagged until it has" in doctor("model")
        assert doctor("daemon").startswith("warning: it is stopped")
        assert contents(site.home) == before


def test_before_the_first_start_it_makes_no_folder(site, doctor):
    site.state.rmdir()
    assert doctor("state").startswith(f"warning: {site.state} does not exist")
    assert not site.state.exists()


def test_bad_settings_are_one_finding(site):
    site.config.write_text("workres: 2\n")
    done = site.run("doctor", text=True)
    assert done.returncode == 1
    assert "unknown setting `workres`" in done.stdout
    assert done.stdout.endswith("1 problem, 0 warnings\n")


def test_a_password_in_readable_settings_is_found_and_not_shown(site, doctor):
    url = f"postgresql://filterd:hunter2@127.0.0.1:{free_port()}/mail"
    assert "problem: every user can read the database's password" in doctor("settings", database=url)
    assert doctor("model").startswith("problem: PostgreSQL: connection failed") and "hunter2" not in doctor("model")
    site.config.chmod(0o640)
    assert "problem" not in doctor("settings")


def test_an_open_state_folder_is_worse_with_a_readable_file(site, doctor):
    site.state.chmod(0o755)
    assert doctor("state").startswith("warning")
    (site.state / "token").write_text("secret")
    assert doctor("state").startswith("problem: other users can read token")


@pytest.mark.parametrize(("megabytes", "level"), [(5, "problem"), (500, "warning"), (5000, "ok")])
def test_free_space_is_judged(doctor, monkeypatch, megabytes, level):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes << 20))
    assert doctor("state").splitlines()[-1].startswith(level)


def test_a_port_that_another_program_has_is_found(site, doctor):
    with socket.create_server(("127.0.0.1", site.http_port)):
        assert "problem: another program listens at http.listen" in doctor("daemon")


def test_settings_that_the_daemon_has_not_taken_are_found(site, doctor):
    site.start().reload(milter={"listen": free_port()})
    eventually(lambda: site.metric("filterd_reload_failed"))
    found = doctor("daemon")
    assert "problem: nothing listens at milter.listen" in found
    assert "problem: its last reload failed" in found


def test_a_frozen_daemon_does_not_hang_the_doctor(site, doctor, monkeypatch):
    monkeypatch.setattr(probe, "TIMEOUT", 0.2)
    site.start()
    for process in site.processes():
        process.suspend()
    try:
        assert doctor("daemon").startswith("problem: it is running, but gives no metrics")
        assert doctor("model").startswith("problem: the learner does not answer")
    finally:
        for process in site.processes():
            process.resume()


def test_a_relay_that_is_down_is_only_a_warning_with_another_door(site, doctor):
    site.relay.stop()
    assert doctor("relay").startswith("problem")
    assert doctor("relay", spamd={"listen": free_port()}).startswith("warning")
    assert "need no relay" in doctor("relay", milter={"listen": free_port()})


@pytest.mark.parametrize(
    ("smtp", "extensions", "replies", "expected"),
    [
        ({}, ["8BITMIME"], {}, "warning: it does not offer XFORWARD"),
        ({}, ["XFORWARD ADDR"], {}, "warning: it does not offer 8BITMIME"),
        (EXPOSED, EXTENSIONS, {}, "warning: the relay takes every client for filterd"),
        ({"forward": "xclient"}, EXTENSIONS, {}, "smtpd_authorized_xclient_hosts"),
        ({"forward": "xclient"}, ["XCLIENT ADDR"], {"XCLIENT": "550 No"}, "refused XCLIENT: 550 No"),
        ({"relay_tls": True}, EXTENSIONS, {}, "refused STARTTLS"),
        ({"protocol": "lmtp"}, EXTENSIONS, {"LHLO": "500 What?"}, "It must speak `smtp.protocol`"),
        ({}, EXTENSIONS, {"CONNECT": "* OK IMAP ready"}, "See that `smtp.relay` is a mail server"),
        ({}, EXTENSIONS, {"CONNECT": SILENCE}, "no answer in"),
    ],
)
def test_the_relay_is_held_against_the_settings(site, doctor, monkeypatch, smtp, extensions, replies, expected):
    if SILENCE in replies.values():
        monkeypatch.setattr(probe, "TIMEOUT", 0.1)
    site.relay.extensions, site.relay.replies = extensions, replies
    assert expected in doctor("relay", smtp=smtp)


def test_a_host_name_that_cannot_be_one_is_a_finding(doctor):
    assert doctor("relay", smtp={"relay": "mx..example.com:25"}).startswith("problem")


def test_what_a_relay_says_cannot_steer_the_terminal(site):
    site.relay.replies = {"CONNECT": "554 \x1b[2J"}
    assert b"554 \\x1b[2J" in site.run("doctor").stdout


@pytest.mark.parametrize("listen", ["localhost", "0.0.0.0"])
def test_a_relay_that_is_another_name_for_the_listener_is_a_loop(site, doctor, listen):
    smtp = {"listen": f"{listen}:{site.smtp_port}", "relay": site.smtp_port, "local_domains": ["example.com"]}
    smtp["forward"] = "xforward"
    assert "loop" in doctor("settings", smtp=smtp) + doctor("relay")


def test_a_relay_that_greets_as_filterd_is_a_loop(site, doctor):
    (site.home / "link").symlink_to(site.home / "socket")
    site.configure(smtp={"listen": str(site.home / "socket"), "relay": str(site.home / "link")})
    site.start()
    assert "loop" in doctor("relay")


def test_a_postfix_that_filters_again_what_filterd_gives_it_is_a_loop(site, doctor, monkeypatch):
    port, mended = free_port(), free_port()
    master = f"127.0.0.1:{port} inet n - n - - smtpd\n127.0.0.1:{mended} inet n - n - - smtpd -o content_filter=\n"
    settings = f"content_filter = smtp:[127.0.0.1]:{site.smtp_port}\nsmtpd_authorized_xforward_hosts = 127.0.0.1\n"
    with Postfix(settings, master) as postfix:
        monkeypatch.setenv("MAIL_CONFIG", str(postfix.home / "etc"))
        assert "Add `-o content_filter=`" in doctor("relay", smtp={"relay": port})
        [only] = doctor("relay", smtp={"relay": mended}).splitlines()
        assert only.startswith("ok") and "XFORWARD" in only


@pytest.mark.parametrize("is_hooked", [True, False])
def test_a_postfix_that_gives_filterd_no_mail_is_found(site, doctor, monkeypatch, tmp_path, is_hooked):
    hook = f" -o smtpd_proxy_filter=127.0.0.1:{site.smtp_port}" * is_hooked
    master = f"smtp inet n - n - - smtpd{hook}\n127.0.0.1:{site.relay_port} inet n - n - - smtpd\n"
    (tmp_path / "master.cf").write_text(master)
    os.utime(tmp_path / "master.cf", (0, 0))
    require("postconf", "postfix")
    assert ("may not be filtered" in doctor("relay")) != is_hooked


def test_an_open_relay_is_found_without_sending_mail(site, doctor):
    with Relay(site.smtp_port, replies={"RCPT TO:<doctor@": "550 No"}) as lax:
        assert "takes mail for doctor%outside.invalid@example.com" in doctor("open relay", smtp=EXPOSED)
    assert [command[:4].upper() for command in lax.commands] == ["EHLO", "MAIL", "RCPT", "RCPT", "RCPT", "QUIT"]


@pytest.mark.parametrize("smtp", [{}, {"proxy_from": ["127.0.0.1"]}, {"protocol": "lmtp"}])
def test_filterd_is_no_open_relay(site, doctor, smtp):
    site.configure(smtp=EXPOSED | smtp)
    site.start()
    assert doctor("open relay").startswith(f"ok: 127.0.0.1:{site.smtp_port} refuses mail for other domains")
    assert not [command for command in site.relay.commands if command.startswith(("RCPT", "DATA"))]


def test_a_certificate_is_judged_by_its_dates(site, doctor, monkeypatch):
    give_certificate(site)
    now = time.time()
    for days, level in ((0, "ok"), (80, "warning"), (91, "problem"), (-1, "problem")):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        assert doctor("certificate").startswith(level)


def test_a_key_that_is_wrong_or_missing_is_found(site, doctor):
    give_certificate(site)
    (site.home / "key.pem").write_text(certificate_and_key()[1])
    assert "its own unencrypted key" in doctor("certificate")
    (site.home / "key.pem").unlink()
    assert "No such file" in doctor("certificate")
    assert doctor("relay").startswith("ok")


def test_a_renewed_certificate_that_is_not_yet_served_is_found(site, doctor):
    give_certificate(site)
    site.start()
    give_certificate(site)
    assert "problem: the daemon does not serve this certificate" in doctor("certificate")
    site.reload()
    assert "problem" not in doctor("certificate")


def test_a_damaged_or_newer_ledger_is_found(site, doctor):
    Host(site.state).train(3).close()
    path = site.state / "ledger.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as ledger:
        ledger.execute("UPDATE ledger_version SET version = 99")
    assert "Upgrade filterd" in doctor("model")
    path.write_bytes(path.read_bytes()[:10000])
    assert doctor("model").startswith("problem") and "filterd restore" in doctor("model")


def test_postgresql_is_read_and_not_set_up(site, doctor, postgres_server):
    with psycopg.connect(postgres_server.url(), autocommit=True) as server:
        server.execute("CREATE DATABASE plain ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")  # its text is bytes
    url = postgres_server.url("plain")
    assert "(postgresql) has 0 ham" in doctor("model", database=url)
    with psycopg.connect(url, autocommit=True) as database:
        assert database.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall() == []
        database.execute("CREATE ROLE guest LOGIN")
    assert "guest may not create tables" in doctor("model", database=url.replace("//filterd", "//guest"))
    Host(site.state, database=url).train(3).close()
    assert "3 ham and 3 spam" in doctor("model", database=url)


def test_imap_passwords_must_be_there_and_private(site, doctor):
    with public_folder() as folder:
        path = folder / "password"
        site.configure(
            feedback={"imap": [{"host": "127.0.0.1", "port": free_port(), "user": "a", "password_file": str(path)}]}
        )
        assert doctor("imap").startswith("problem: cannot read")
        path.write_text("secret\n")
        assert doctor("imap").startswith("problem: every user can read")
        path.chmod(0o600)
        assert doctor("imap").startswith("ok")
        site.start()
        eventually(lambda: site.metric("filterd_imap_accounts_failing"))
        assert "problem: it cannot watch 1 of its IMAP accounts" in doctor("daemon")


def test_the_spool_and_the_token_copy_are_checked(site, doctor):
    folder, copy = site.home / "spool", site.home / "copy"
    assert "install -d -m 3777" in doctor("spool", feedback={"spool": str(folder), "token_file": str(copy)})
    folder.mkdir()
    assert "wrong owner, group or mode" in doctor("spool")
    folder.chmod(spool.MODE)
    assert doctor("spool").startswith("ok")
    spool.put(folder, spool.Note("spam", "reader", "abc"), "token", 1 << 20)
    assert doctor("spool").startswith("warning: reports wait")
    (site.state / "report-token").write_text("new\n")
    for text, level in (("old", "problem"), ("new", "ok")):
        copy.write_text(text)
        assert doctor("token").startswith(level)


def test_dovecots_settings_are_held_against_the_daemons(site, doctor, monkeypatch):
    monkeypatch.setattr(feedback, "DOVECOT", theirs := site.home / "report.yaml")
    assert not doctor("dovecot")
    for path in (site.state / "report-token", site.home / "copy"):
        path.write_text("same")
    theirs.write_text(f"state: {site.state}\nfeedback: {{spool: spool, token_file: copy}}\n")
    wrong_port, no_spool, _ = doctor("dovecot").splitlines()
    assert "its reports go to 127.0.0.1:11380" in wrong_port and "are not learned" in no_spool
    theirs.write_text(f"{theirs.read_text()}http: {{listen: {site.http_port}}}\n")
    assert "problem" not in doctor("dovecot", feedback={"spool": str(site.home / "spool")})
    (site.home / "copy").write_text("stale")
    assert "is not the token for reports" in doctor("dovecot")


DKIM, LAST = "inet:localhost:8891", "{ inet:127.0.0.1:11381, default_action=accept }"
PLAIN = "smtp inet n - n - - smtpd"


@pytest.mark.parametrize(
    ("milters", "master", "expected"),
    [
        ([f"{DKIM} {LAST}"], PLAIN, "ok: mail through smtp/inet also passes"),
        ([DKIM], "after-queue", "ok: mail through smtp/inet also passes"),
        ([DKIM], "before-queue", "problem: smtp/inet has smtpd_proxy_filter"),
        ([DKIM, LAST], PLAIN, "problem: mail through smtp/inet bypasses"),
        ([DKIM], f"{PLAIN} -o smtpd_milters=inet:127.0.0.1:11381", "problem: mail through smtp/inet bypasses"),
        ([f"{DKIM}\nreceive_override_options = no_milters"], f"{PLAIN} -o content_filter=a:10025", "problem: mail"),
        ([LAST], f"{PLAIN} -o smtpd_proxy_filter=127.0.0.1:10024", "may not be filtered"),
        ([f"{LAST} {DKIM}"], PLAIN, "warning: filterd is not the last"),
        ([LAST], f"{PLAIN} -o smtpd_milters=\nsubmission inet n - n - - smtpd", "may not be filtered"),
    ],
)
def test_a_set_up_that_bypasses_a_milter_is_a_problem(site, doctor, tmp_path, milters, master, expected):
    require("postconf", "postfix")
    if master.endswith("-queue"):
        master = shipped(f"postfix/{master}.master.cf", site)
    port = free_port()
    for name, text in ("main.cf", "".join(f"smtpd_milters = {each}\n" for each in milters)), ("master.cf", master):
        (tmp_path / name).write_text(text.replace("11381", str(port)).replace(":10025", f":{site.smtp_port}") + "\n")
        os.utime(tmp_path / name, (0, 0))
    found = doctor("relay", milter={"listen": port})
    assert expected in found and ("problem" in found) == ("problem" in expected)
