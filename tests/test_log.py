import json
import os
import select
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd import log
from tests.support import mail
from tests.support.daemon import FILTERD, Daemon
from tests.support.programs import eventually, listening


@given(st.text(st.characters(), max_size=50))
def test_no_text_can_add_a_line_or_a_field(capfd, text):
    log.event("message", sender=text)
    line = capfd.readouterr().err
    assert line[:-1].isascii() and line[:-1].isprintable() and line[-1] == "\n"
    assert json.loads(line.removeprefix("message sender=")) == json.loads(json.dumps(text))


def test_a_fault_does_not_put_a_message_in_the_log(capfd):
    try:
        b"a private letter \xff".decode()
    except UnicodeDecodeError as error:
        log.fault("reading has failed", error)
    line = capfd.readouterr().err
    assert "UnicodeDecodeError" in line and "private" not in line


def test_a_lasting_failure_is_logged_once_and_so_is_its_end(capfd):
    alarm = log.Alarm("ledger", effect="none")
    for step in (alarm.clear, *[lambda: alarm.sound(OSError("down"))] * 3, alarm.clear, alarm.clear):
        step()
    assert capfd.readouterr().err == 'ledger_failed cause="down" effect="none"\nledger_recovered\n'


def test_a_line_fits_in_one_atomic_write_and_keeps_its_short_values(capfd):
    log.event("message", id="a" * 32, sender="😀" * 600, recipients="😀" * 600, names=["é" * 900] * 9, score=1.5)
    line = capfd.readouterr().err
    assert len(line) <= select.PIPE_BUF
    assert line.startswith(f'message id="{"a" * 32}" sender="\\ud83d') and line.endswith(" score=1.5\n")


def socket_pair():
    return [end.detach() for end in socket.socketpair()]


@pytest.mark.parametrize("channel", [os.pipe, socket_pair, os.openpty])
def test_a_log_that_nobody_reads_stops_neither_mail_nor_the_supervisor(tmp_path, channel):
    daemon, (unread, stderr) = Daemon(tmp_path), channel()
    daemon.process = subprocess.Popen([FILTERD, "serve", "--config", daemon.config], stderr=stderr)
    try:
        eventually(lambda: listening(daemon.http_port), 60)
        for _ in range(150):
            daemon.call("POST", f"/v1/check?sender={'%C3%A9' * 500}", mail.ham())
        assert daemon.metric("filterd_log_dropped_total") > 0
        before = daemon.processes()
        before[-1].kill()
        eventually(lambda: set(daemon.processes()) - set(before))
        assert os.get_blocking(stderr)
        daemon.stop()
    finally:
        daemon.process.kill()
        os.close(unread), os.close(stderr)
