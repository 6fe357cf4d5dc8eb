"""The real daemon and commands, with a reader that is made to hang, crash or take all memory."""

import contextlib
import json
import random
import smtplib
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from filterd.store import spool
from filterd.worker.quarantine import Quarantine
from filterd.worker.reader import INLINE_SIZE, Reader
from tests.support import mail
from tests.support.daemon import FILTERD, Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import User, account, delivered
from tests.support.programs import eventually
from tests.support.relay import Relay

HOP = b"Received: from retry.example.org ([192.0.2.7]) by mx.example.com\r\n"


def faulty(home):
    return [sys.executable, "-P", Path(__file__).with_name("faulty_filterd.py"), home / "tries"]


def tries(daemon):
    with contextlib.suppress(FileNotFoundError):
        return len((daemon.home / "tries").read_bytes().split())
    return 0


def poison(fault, seed, padding=0):
    return mail.ham(seed) + b"padding\r\n" * padding + f"FAULT={fault}\r\n".encode()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    home = tmp_path_factory.mktemp("faulty")
    daemon = Daemon(home, feedback={"spool": str(home / "spool")}).start(faulty(home))
    yield daemon
    daemon.stop()


@pytest.mark.parametrize(
    ("fault", "cause", "padding"),
    [
        ("loop", "time", 0),
        ("sleep", "time", 0),
        ("memory", "memory", 0),
        ("exception", "crash", 0),
        ("c-loop", "time", INLINE_SIZE // 8),
        ("segfault", "crash", INLINE_SIZE // 8),
    ],
)
def test_the_message_passes_unscored_and_costs_nothing_more_and_the_worker_lives(daemon, fault, cause, padding):
    raw, worker = poison(fault, "lives", padding), daemon.pids("worker")
    counted = daemon.metric("filterd_unreadable_total", cause=cause)
    assert daemon.check(raw)["verdict"] == "unscored"
    assert daemon.metric("filterd_unreadable_total", cause=cause) == counted + 1
    assert f'cause="{cause}"' in daemon.events("unreadable")[-1]
    before = tries(daemon)
    assert daemon.check(HOP + raw)["verdict"] == "unscored"
    for path in ("/v1/explain", "/v1/reports/spam"):
        status, answer = daemon.request("POST", path, (HOP + raw).replace(b"\r", b""))
        assert (status, answer["error"]) == (400, "the message cannot be read: it has failed before")
    assert daemon.check(mail.ham("lives"))["verdict"] != "unscored"
    assert (tries(daemon), daemon.pids("worker")) == (before, worker)


@pytest.mark.parametrize(("fault", "cause"), [("c-loop", "time"), ("segfault", "crash")])
def test_a_small_message_that_kills_the_worker_is_delivered_at_its_retry(daemon, fault, cause):
    def send(raw):
        with smtplib.SMTP("127.0.0.1", daemon.smtp_port, "client.example.org", timeout=60) as client:
            client.sendmail("ann@example.org", ["bob@example.com"], raw)

    raw, before = poison(fault, "kills"), tries(daemon)
    with Relay(daemon.relay_port) as relay:
        with pytest.raises(smtplib.SMTPServerDisconnected):
            send(raw)
        send(HOP + raw)
        assert "X-Filterd: unscored" in str(relay.messages)
    assert tries(daemon) == before + 1
    assert f'cause="{cause}" detail="the worker has ended' in daemon.events("unreadable")[-2]


def test_mail_and_reports_flow_while_a_report_hangs(daemon):
    before = tries(daemon)
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(daemon.request, "POST", "/v1/reports/spam", poison("sleep", "flows"))
        eventually(lambda: tries(daemon) > before)
        assert daemon.check(mail.ham() + b"padding\r\n" * INLINE_SIZE)["verdict"] != "unscored"
        assert daemon.report("spam", mail.spam("flows"))["changed"]
        assert not hanging.done()
        assert hanging.result()[0] == 400
    assert 'reporter="admin"' in daemon.events("unreadable")[-1]


def test_a_spooled_report_is_set_aside_and_the_next_is_learned(daemon):
    folder, raw = daemon.home / "spool", poison("c-loop", "spool")
    for message in (raw, mail.spam("spool")):
        spool.put(folder, spool.Note("spam", "ann", message=message), daemon.token("report-token"), 1 << 20)
    eventually(lambda: daemon.metric("filterd_spool_reports_total", outcome="taken") == 1)
    [kept] = folder.iterdir()
    assert raw in kept.read_bytes() and kept.name in daemon.events("report_set_aside")[0]
    assert daemon.metric("filterd_spool_reports_total", outcome="set_aside") == 1


def test_a_watched_account_goes_on_past_a_message_that_hangs(tmp_path):
    with Dovecot() as dovecot, User(dovecot) as user, contextlib.ExitStack() as stack:
        user.make("Junk")
        daemon = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path, poll="1s")]}).start(faulty(tmp_path))
        stack.callback(daemon.stop)
        eventually(lambda: daemon.events("imap_watching"))
        for raw in (poison("c-loop", "imap"), mail.spam()):
            user.put("Junk", delivered(raw))
        eventually(lambda: daemon.metric("filterd_model_reports", label="spam") == 1)
        assert "it takes too long" in daemon.events("report_refused")[0]
        assert (tries(daemon), daemon.metric("filterd_restarts_total")) == (1, 0)


def test_no_message_is_blamed_for_a_reader_that_was_killed_while_idle(daemon):
    daemon.report("spam", mail.spam("before"))
    for reader in psutil.Process(*daemon.pids("worker")).children():
        reader.kill()
        eventually(lambda reader=reader: reader.status() == psutil.STATUS_ZOMBIE)
    assert daemon.report("spam", mail.spam("after"))["changed"]


def test_messages_of_any_size_reach_the_reading_process_whole_and_in_turn():
    with contextlib.closing(Reader()) as reader:
        for raw in map(random.Random(0).randbytes, [5_000_000, 0, 1, 8191, 8192, 8193, 70_000]):
            assert reader.run(zlib.crc32, raw) == zlib.crc32(raw)


def test_an_import_names_what_it_cannot_read_and_learns_the_rest(tmp_path):
    stopped, folder = Daemon(tmp_path), tmp_path / "mail"
    folder.mkdir()
    bad = {fault: poison(fault, "import") for fault in ("c-loop", "segfault", "memory")}
    for name, raw in {**bad, "copy": HOP + bad["c-loop"], "one": mail.ham(1), "two": mail.ham(2)}.items():
        (folder / f"{name}.eml").write_bytes(raw)
    line = [*faulty(tmp_path), FILTERD, "learn", "--config", stopped.config, "--ham", folder, "--json"]
    result = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    assert (result["ham"]["learned"], len(result["unreadable"]), tries(stopped)) == (2, 4, 3)


def test_check_and_eval_name_a_message_that_hangs_the_reader_and_score_the_rest(tmp_path):
    stopped = Daemon(tmp_path)
    for name, raw in {"ham/bad": poison("c-loop", "stored"), "ham/good": mail.ham(), "spam/good": mail.spam()}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.eml").write_bytes(raw)

    def run(command, *arguments):
        line = [*faulty(tmp_path), FILTERD, command, "--config", stopped.config, *arguments]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    checked = run("check", tmp_path / "ham")
    evaluated = run("eval", "--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    assert checked.returncode == 1 and checked.stdout.endswith("good.eml\n")
    assert evaluated.stdout.startswith("1 ham and 1 spam scored")
    assert "bad.eml: the message cannot be read" in checked.stderr
    assert "bad.eml" in evaluated.stderr


def test_the_daemon_logs_and_counts_what_an_import_cannot_read(daemon, tmp_path):
    (tmp_path / "bad.eml").write_bytes(poison("c-loop", "counted"))
    (tmp_path / "good.eml").write_bytes(mail.ham("counted"))
    counted = daemon.metric("filterd_unreadable_total", cause="time")
    subprocess.run([*faulty(daemon.home), FILTERD, "learn", "--config", daemon.config, "--ham", tmp_path], check=True)
    assert daemon.metric("filterd_unreadable_total", cause="time") == counted + 1
    assert 'door="import"' in daemon.events("unreadable")[-1]


def test_the_quarantine_holds_no_other_message_with_the_same_body_or_header():
    quarantine, raw = Quarantine(), b"Subject: a\r\nContent-Type: text/html\r\n\r\nSome text, and then the ending\r\n"
    quarantine.add(raw)
    assert HOP + raw in quarantine
    for old, new in [(b": a", b": b"), (b"html", b"plain"), (b"Some", b"More")]:
        assert raw.replace(old, new) not in quarantine
