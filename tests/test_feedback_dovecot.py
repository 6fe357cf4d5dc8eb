"""Postfix, filterd, Dovecot and an IMAP client, set up from the shipped files. The scripts run as the mail user."""

import contextlib
import re
import smtplib
import subprocess
from types import SimpleNamespace

import pytest

from filterd.doctor import dovecot as doctor
from filterd.doctor.findings import Fault
from filterd.mail.read import read
from filterd.mailboxes import find
from filterd.mailboxes.folders import TRASH, plain
from filterd.store import spool
from tests.support import mail, site_rules
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import REPORTERS, User, account, delivered, install, public_filterd, sieving_dovecot
from tests.support.postfix import CONFIG, MAIL_USER, Postfix, shipped
from tests.support.programs import eventually, public_folder, require

OLD_MAIL = 'namespace inbox {\n  mailbox "Old mail" {\n    special_use = \\Trash\n  }\n}\n'


@contextlib.contextmanager
def site_of(daemon, dovecot):
    main = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}"
    with Postfix(main, shipped("postfix/before-queue.master.cf", daemon)) as postfix, User(dovecot) as user:

        def send(raw, folder="INBOX"):
            before = user.folder_status(folder)[b"MESSAGES"]
            with smtplib.SMTP("127.0.0.1", postfix.port) as client:
                client.sendmail("sender@example.org", "alice@example.com", raw)
            eventually(lambda: user.folder_status(folder)[b"MESSAGES"] > before)
            return read(raw).id

        def label(id):
            return daemon.call("GET", f"/v1/messages/{id}")["label"]

        yield SimpleNamespace(daemon=daemon, dovecot=dovecot, user=user, send=send, label=label)


@pytest.fixture(scope="module")
def program():
    require("dovecot", "dovecot-imapd", root=True)
    with public_folder() as home:
        yield public_filterd(home)


@pytest.fixture(scope="module")
def site(program):
    with public_folder() as home:
        daemon = Daemon(home, feedback={"spool": str(home / "spool")}, learning={"ignore": ["bob"]})
        daemon.config.chmod(0o600)
        with (
            daemon,
            sieving_dovecot(program, daemon, OLD_MAIL) as dovecot,
            site_of(daemon.train(), dovecot) as site,
        ):
            site.spool = home / "spool"
            yield site


def test_a_move_to_junk_teaches_spam_and_a_move_back_relabels(site):
    id = site.send(mail.ham("moved"))
    site.user.drag("INBOX", "Junk")
    assert site.label(id) == "spam"
    site.user.drag("Junk", "INBOX")
    assert site.label(id) == "ham"
    assert site.daemon.json("reports", "list", "--reporter", "alice")[0]["rank"] == "user"
    assert not re.search("Error|Warning", site.dovecot.log)


def test_flagged_mail_is_filed_and_is_no_report_until_the_user_moves_it(site):
    id = site.send(mail.spam("filed"), "Junk")
    assert site.label(id) is None
    site.user.drag("Junk", "Projects.Bin")
    assert site.label(id) == "ham"
    site.user.drag("Projects.Bin", "Junk")
    assert site.label(id) == "spam"


@pytest.mark.parametrize(
    "folder",
    ["Trash", "Deleted Items", "Trash.2025", "INBOX.Trash", "Gelöschte Elemente", "Корзина", "Old mail", "Spam"],
)
def test_deleting_from_junk_teaches_nothing(site, folder):
    id = site.send(mail.spam(folder), "Junk")
    site.user.drag("Junk", folder)
    assert site.label(id) is None


def test_a_move_by_append_teaches_unless_the_mail_is_flagged(site):
    before = site.daemon.metric("filterd_model_reports")
    site.user.put("Junk", delivered(mail.spam("uploaded"), "spam"))
    site.user.put("Junk", delivered(mail.spam("appended")))
    assert site.daemon.metric("filterd_model_reports") == before + 1
    assert site.daemon.json("reports", "list")[0]["id"] == read(mail.spam("appended")).id


def test_moves_made_while_filterd_is_down_are_kept_private_and_learned_after_it_starts(site):
    kept, undone = site.send(mail.ham("kept")), site.send(mail.ham("undone"))
    site.daemon.stop()
    try:
        site.user.drag("INBOX", "Junk")
        site.user.drag("Junk", "Archive")
        site.user.drag("INBOX", "Junk")
        files = [site.spool / entry.name for entry in spool.entries(site.spool)]
        assert [file.owner() for file in files] == [MAIL_USER] * 3
        for command in (["cat"], ["rm", "-f"]):  # by another mail user, of the same group
            stranger = {"user": "daemon", "group": "nogroup", "extra_groups": [], "env": {"LANG": "C"}}
            other = subprocess.run([*command, files[0]], capture_output=True, **stranger)
            assert re.search(b"Permission denied|not permitted", other.stderr)
    finally:
        site.daemon.start()
    eventually(lambda: not spool.entries(site.spool))
    assert (site.label(kept), site.label(undone)) == ("spam", "ham")


def test_the_check_in_the_manual_passes_as_the_mail_user(site):
    command = [site.dovecot.home / "filterd" / "filterd-report", "forget", "test"]
    subprocess.run(command, input=b"Subject: test\n\ntest\n", user=MAIL_USER, group=REPORTERS, env={}, check=True)


def test_a_refused_report_is_logged_and_the_move_goes_through(site):
    with User(site.dovecot, "bob") as bob:
        bob.put("INBOX", delivered(mail.ham("refused")))
        bob.drag("INBOX", "Junk")
        assert bob.newest("Junk") and not bob.newest("INBOX")
    eventually(lambda: "chosen to ignore this reporter" in site.dovecot.log)


def test_a_folder_whose_name_only_begins_like_junk_teaches_nothing(site):
    id = site.send(mail.ham("boats"))
    site.user.drag("INBOX", "Junks and sampans")
    assert site.label(id) is None


@pytest.fixture(scope="module")
def ruled(program, site):
    """A Dovecot that had Sieve rules of its own."""
    dovecot = sieving_dovecot(program, site.daemon, site_rules.CONFIG["2.3"], site_rules.FILES | {"site/calls": ""})
    with dovecot:
        (dovecot.home / "site/note").chmod(0o755)
        (dovecot.home / "site/calls").chmod(0o666)
        yield dovecot


def deliver(dovecot, user, subject, script=None):
    """The folders in which a flagged message arrives."""
    if script:
        dovecot.doveadm("mailbox", "list", "-u", user)  # which makes the home folder
        (dovecot.home / "mail" / user / ".dovecot.sieve").write_text(script)
    with smtplib.LMTP("127.0.0.1", dovecot.lmtp_port) as client:
        client.sendmail("sender@example.org", user, delivered(mail.spam(subject, subject=subject), "spam"))
    return re.findall("mailbox: (.*)", dovecot.doveadm("fetch", "-u", user, "mailbox", "subject", subject))


@pytest.mark.parametrize("rule", ["before", "default", "after"])
def test_the_sites_own_scripts_still_file_mail(ruled, rule):
    assert deliver(ruled, "alice", f"to-{rule}") == [rule]


def test_a_users_rule_comes_before_filterds_and_keeps_its_extensions(ruled):
    assert deliver(ruled, "bob", "rescued", site_rules.RESCUE) == ["INBOX"]
    assert deliver(ruled, "bob", "other") == ["Junk"]
    assert deliver(ruled, "bob", "extended", site_rules.USERS_EXTENSIONS) == ["own"]


@pytest.mark.parametrize(("name", "labels"), [("alice", ["spam", "ham"]), ("bob", [None, None])])
def test_the_sites_imapsieve_rules_run_whether_filterd_takes_the_report_or_not(site, ruled, name, labels):
    (ruled.home / "site/calls").write_text("")
    id, found = site.send(raw := mail.ham(f"both {name}")), []
    with User(ruled, name) as user:
        user.put("INBOX", raw)
        for move in (("INBOX", "Junk"), ("Junk", "INBOX")):
            user.drag(*move)
            found.append(site.label(id))
    assert (found, (ruled.home / "site/calls").read_text().split()) == (labels, ["in", "out"])


@pytest.fixture
def home(ruled, monkeypatch, tmp_path):
    """Dovecot's folder, for a test to change and the doctor to look at."""
    monkeypatch.setattr(doctor, "FOLDER", ruled.home / "filterd")
    monkeypatch.setattr(doctor, "TRANSPORTS", ())
    subprocess.run(["cp", "-a", ruled.home / "dovecot.conf", ruled.home / "filterd", tmp_path], check=True)
    yield ruled.home
    subprocess.run(["cp", "-a", *tmp_path.iterdir(), ruled.home], check=True)


def problems():
    return "\n".join(finding.text for finding in doctor.check(None) if finding.level != "ok")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("  sieve_after =", "  sieve_after2 = /new\n  sieve_after =", "displace your `sieve_after2 = /new`"),
        ("+editheader", "+editheader +spamtest", "displace your `sieve_global_extensions = spamtest`"),
        ("dovecot,news", "dovecot,news,uucp", "displace your `service imap/extra_groups = uucp`"),
        ("  sieve_after =", "  imapsieve_mailbox3_name = Sent\n  sieve_after =", "displace your `imapsieve_mailbox3"),
        ("-environment", "+environment", "take the extension environment away"),
        ("  sieve_extensions =", "  #", "take the extension environment away"),
        ("  sieve_after =", "  #", "lmtp lacks file-spam.sieve"),
        ("  imapsieve_mailbox2_name", "  #", "imap lacks report-ham.sieve"),
        ("!include_try", "#", "imap lacks report-spam.sieve"),
    ],
)
def test_the_doctor_finds_a_rule_that_no_longer_runs(home, old, new, found):
    edit(home / "dovecot.conf", old, new)
    assert found in problems()


def test_installing_again_makes_room_for_new_rules(home):
    edit(home / "dovecot.conf", "  sieve_after =", "sieve_after2 = /new\nimapsieve_mailbox3_name = Sent\nsieve_after =")
    assert (install(home).returncode, problems()) == (0, "")


def test_installing_respects_settings_that_hold_for_one_protocol(home):
    scoped = "protocol imap {\nplugin {\nsieve_extensions = copy environment\nsieve_pipe_bin_dir = @/imap\n}\n}\n"
    edit(home / "dovecot.conf", "!include_try", scoped.replace("@", str(home)) + "!include_try")
    assert (install(home).returncode, problems()) == (0, "")
    assert (home / "imap/filterd-report").exists()


def test_the_doctor_finds_broken_files(home):
    (home / "filterd/report-ham.sieve").unlink()
    (home / "filterd/report-token").chmod(0o600)
    edit(home / "filterd/filterd-report", "exec ", "exec /moved")
    assert re.search("(?s)cannot run .*cannot read .*report-token.*report-ham.sieve does not compile", problems())
    edit(home / "dovecot.conf", "ssl = no", "no_such = setting")
    with pytest.raises(Fault, match="no_such"):
        problems()


def test_the_first_releases_file_fails_the_doctor_and_installing_replaces_it(home):
    (home / "conf.d").mkdir()
    (home / "conf.d/95-filterd.conf").write_text(f"plugin {{\n  sieve_before = {home}/filterd/file-spam.sieve\n}}\n")
    edit(home / "dovecot.conf", "filterd/dovecot.conf", "conf.d/*.conf")
    assert "file-spam.sieve, or runs it out of turn" in problems()
    assert (install(home).returncode, problems()) == (0, "")
    before = subprocess.check_output(["doveconf", "-c", home / "dovecot.conf", "-h", "plugin/sieve_before"], text=True)
    assert before == f"{home}/site/before.sieve\n"


def test_installing_keeps_the_folders_name_and_a_failure_changes_nothing(home):
    def files():
        return [
            (home / name).read_text() for name in ("dovecot.conf", "filterd/dovecot.conf", "filterd/file-spam.sieve")
        ]

    assert install(home, "Bulk mail").returncode == 0
    before = files()
    assert 'fileinto :create "Bulk mail"' in "".join(before)
    assert (install(home).returncode, files()) == (0, before)
    assert (install(home, 'a"b').returncode, files()) == (1, before)


def test_the_script_knows_every_name_for_trash_that_filterd_does():
    names = re.search(r'string :is "\$\{mailbox\}" \[(.*?)\]', (CONFIG / "dovecot/report-ham.sieve").read_text(), re.S)
    assert set(map(plain, re.findall('"(.*?)"', names[1]))) == TRASH


def test_watching_needs_no_sieve(tmp_path):
    with Dovecot("namespace inbox {\n  mailbox Junk {\n    auto = create\n  }\n}\n") as dovecot:
        daemon = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path, poll="1h")]})  # so only IDLE helps
        with daemon, site_of(daemon, dovecot) as site:
            eventually(lambda: daemon.events("imap_watching"))
            for folder, wanted in (("Trash", "spam"), ("Deleted Items", "spam"), ("INBOX", "ham")):
                id = site.send(mail.ham(folder))
                site.user.drag("INBOX", "Junk")
                eventually(lambda: site.label(id) == "spam")  # noqa: B023
                site.user.drag("Junk", folder)
                eventually(lambda: site.label(id) == wanted)  # noqa: B023
            assert [report["label"] for report in daemon.json("reports", "list")] == ["ham", "spam", "spam"]


def test_the_mbox_that_dovecot_writes_gives_back_the_ids_of_its_mail():
    inner = "From someone@example.org Sat Jan  3 10:00:00 2026\r\nSubject: inner\r\n\r\nFrom here on\r\n"
    messages = [mail.ham(1), mail.message(f"Look:\r\n\r\n{inner}"), mail.message(inner * 50), mail.ham(2)]
    with Dovecot("mail_location = mbox:~/mail:INBOX=~/mail/inbox\n") as dovecot:
        with User(dovecot) as user:
            for folder in ("INBOX", "Junk", "Trash"):
                for raw in messages:
                    user.put(folder, raw)
            user.delete_messages(user.newest("INBOX"))
        found = list(find(dovecot.home / "mail/alice/mail", skip=pytest.fail))
        ids = [read(raw).id for raw in messages]
        assert [read(each.read()).id for each in found if each.kind == "spam"] == ids
        assert [read(each.read()).id for each in found if each.kind == "ham"] == ids[:-1]
