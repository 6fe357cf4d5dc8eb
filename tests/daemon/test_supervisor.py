import contextlib
import os
import signal
import socket
import sqlite3

import psutil
import pytest

from filterd.control.client import Client
from filterd.errors import FilterdError
from tests.support.daemon import Daemon
from tests.support.mail import ham, spam
from tests.support.programs import eventually, listening


@pytest.mark.parametrize("snapshot", ["kept", "deleted", "damaged"])
def test_after_kill_9_every_report_is_there_and_the_evidence_is_the_same(daemon, snapshot):
    daemon.train(5).stop()
    daemon.start().train(12).report("ham", spam("train0"))
    before = daemon.settle().check(spam()), daemon.json("reports", "list")
    daemon.kill()
    path = daemon.state / "snapshot"
    if snapshot == "deleted":
        path.unlink()
    elif snapshot == "damaged":
        path.write_bytes(path.read_bytes().replace(b"\0\0\0\0", b"\0\1\0\0", 50))
    daemon.start()
    assert (daemon.check(spam()), daemon.json("reports", "list")) == before
    assert len(daemon.events("snapshot_unusable")) == (snapshot == "damaged")


def test_a_snapshot_is_written_periodically_and_all_state_is_private(start_daemon):
    daemon = start_daemon(learning={"snapshot_interval": "1s"}).train(1)
    eventually((daemon.state / "snapshot").exists)
    assert {path.stat().st_mode & 0o077 for path in [daemon.state, *daemon.state.iterdir()]} == {0}


def test_killing_only_the_supervisor_leaves_nothing_in_the_next_ones_way(daemon):
    daemon.report("spam", spam())
    daemon.process.kill()
    daemon.process.wait()
    assert daemon.start().report("spam", spam())["changed"] is False


@pytest.mark.parametrize(("role", "how"), [("worker", "SIGKILL"), ("learner", "SIGKILL"), ("worker", "SIGSTOP")])
def test_a_process_that_dies_or_hangs_is_replaced(daemon, role, how):
    before = daemon.train(3).check(spam())
    [pid] = daemon.pids(role)
    os.kill(pid, getattr(signal, how))
    eventually(lambda: not psutil.pid_exists(pid), 30)
    assert daemon.report("ham", ham())["changed"]
    daemon.report("forget", ham())
    assert daemon.settle().check(spam()) == before
    assert daemon.metric("filterd_restarts_total", role=role) == 1
    assert daemon.metric("filterd_messages_total") == 2


def test_mail_is_scored_while_the_learner_is_stuck(daemon):
    before = daemon.train(3).check(spam())
    [learner] = map(psutil.Process, daemon.pids("learner"))
    learner.suspend()
    try:
        assert daemon.check(spam()) == before
    finally:
        learner.resume()


def test_the_cold_start_is_told_in_the_log_in_status_and_in_a_metric(daemon):
    needs = daemon.json("status")["needs"]
    assert daemon.metric("filterd_model_reports_needed", label="ham") == needs["ham"] > 0
    assert f"needs_spam={needs['spam']}" in daemon.events("model_cold")[0]
    assert f"until it has {needs['ham']} more ham".encode() in daemon.run("status").stdout
    daemon.train()
    eventually(lambda: daemon.events("model_ready"))
    assert daemon.json("status")["ready"] and daemon.metric("filterd_model_ready") == 1


def test_a_reload_takes_new_lists_and_a_bad_file_leaves_them_in_force(daemon):
    daemon.reload(lists={"block": {"domains": ["example.org"]}})
    assert daemon.check(ham())["listed"] == "block.domains: example.org"
    for settings, cause in [
        ({"smtp": {"protocol": "lmtp"}}, "protocol takes a restart"),
        ({"workers": 2}, "changing workers"),
        ({"colour": 1}, "unknown setting"),
    ]:
        daemon.reload(lists={"block": {"domains": []}}, **settings)
        assert cause in daemon.events("reload_failed")[-1]
        assert daemon.check(ham())["verdict"] == "spam"
    assert daemon.metric("filterd_reload_failed") == 1


def test_a_state_folder_of_any_depth_works(tmp_path):
    with Daemon(tmp_path / ("deep" * 40)) as daemon:
        assert daemon.report("spam", spam())["changed"]


def test_a_command_that_is_newer_than_the_daemon_is_told_to_restart_it(daemon):
    with contextlib.closing(Client(daemon.state)) as client, pytest.raises(FilterdError, match="restart it"):
        client.ask({"type": "FromALaterVersion"})
    assert not daemon.events("fault")


def refusal(daemon):
    done = daemon.run("serve", text=True)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("started ")]
    assert done.returncode and len(lines) == 1, done.stderr
    return lines[0]


def test_a_port_in_use_is_one_line(tmp_path):
    daemon = Daemon(tmp_path)
    with socket.create_server(("127.0.0.1", daemon.http_port)):
        assert (
            refusal(daemon)
            == f"filterd: http.listen: cannot listen on 127.0.0.1:{daemon.http_port}: Address already in use"
        )


def test_a_state_folder_that_cannot_be_written_is_one_line(tmp_path):
    daemon = Daemon(tmp_path, state=str(tmp_path / "filterd.yaml/state"))
    assert "cannot write to the state folder" in refusal(daemon)


def test_a_damaged_ledger_is_one_line_and_is_left_as_it_is(tmp_path):
    daemon = Daemon(tmp_path)
    daemon.state.mkdir()
    (daemon.state / "ledger.db").write_bytes(b"junk" * 1000)
    assert "ledger.db is damaged" in refusal(daemon)
    assert (daemon.state / "ledger.db").read_bytes() == b"junk" * 1000
    assert not listening(daemon.http_port)


def test_a_second_daemon_cannot_take_the_state_folder(daemon, tmp_path):
    assert "in use by another filterd" in refusal(Daemon(tmp_path, state=str(daemon.state)))


def test_a_chore_that_keeps_failing_is_logged_once_and_so_is_its_recovery(start_daemon):
    daemon = start_daemon(learning={"snapshot_interval": "1s"}).train(1)
    with contextlib.closing(sqlite3.connect(daemon.state / "ledger.db", isolation_level=None)) as other:
        other.execute("ALTER TABLE head RENAME TO away")
        eventually(lambda: daemon.events("tidying_failed"))
        other.execute("ALTER TABLE away RENAME TO head")
    eventually(lambda: daemon.events("tidying_recovered"))
    assert len(daemon.events("tidying_failed")) == 1
