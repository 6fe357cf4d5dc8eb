import gzip
import os
import socket
import subprocess

import pytest

from filterd.mail.read import read
from tests.support import mail
from tests.support.daemon import FILTERD, Daemon
from tests.support.mailboxes import SEPARATOR, unix

SPAM = mail.spam()
ID = read(SPAM).id


def reporters(daemon):
    return [(report["label"], report["reporter"], report["rank"]) for report in daemon.json("reports", "list")]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_message_is_learned_relabelled_and_forgotten_whether_or_not_the_daemon_runs(
    tmp_path, start_daemon, is_running
):
    daemon = start_daemon() if is_running else Daemon(tmp_path)
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + SEPARATOR + unix(SPAM))
    assert daemon.json("report", "spam", "--reporter", "A&b", input=SPAM) == {
        "id": ID,
        "label": "spam",
        "changed": True,
    }
    assert (
        daemon.run("report", "spam", tmp_path / "saved", "--reporter=c").stdout == f"{ID} is spam already.\n".encode()
    )
    assert reporters(daemon) == [("spam", "a&b", "user")]
    assert daemon.json("report", "ham", "--id", ID)["changed"]
    assert reporters(daemon) == [("ham", "admin", "admin")]
    assert daemon.json("report", "forget", input=SPAM) == {"id": ID, "label": None, "changed": True}


def test_gzip_is_unpacked_and_what_is_not_one_message_is_not_learned(daemon, tmp_path):
    saved = SEPARATOR + unix(SPAM) + b"\n"
    for content, cause in [
        (saved * 3, b"mbox of 3 messages"),
        (gzip.compress(saved * 2), b"mbox of 2 messages"),
        (gzip.compress(SPAM)[:40], b"ended before"),
        (gzip.compress(b""), b"empty"),
        (SPAM.decode().encode("utf-16"), b"UTF-16"),
        (b"\xd0\xcf\x11\xe0" + SPAM, b"Outlook"),
    ]:
        (tmp_path / "saved").write_bytes(content)
        done = daemon.run("report", "spam", tmp_path / "saved")
        assert (done.returncode, done.stderr.count(b"\n")) == (1, 1) and cause in done.stderr
    assert reporters(daemon) == []
    assert daemon.json("report", "spam", input=gzip.compress(SPAM))["id"] == ID


def test_neither_the_report_token_nor_an_empty_name_gives_the_administrators_rank(daemon):
    daemon.json("report", "spam", "--token-file", daemon.state / "report-token", input=SPAM)
    daemon.json("report", "spam", "--reporter=", input=mail.spam(1))
    assert reporters(daemon) == [("spam", "anonymous", "user")] * 2


def test_a_refusal_is_said_and_is_not_spooled(start_daemon, tmp_path):
    daemon = start_daemon(learning={"ignore": ["noisy"]}, feedback={"spool": str(tmp_path / "spool")})
    daemon.report("ham", SPAM)
    (tmp_path / "wrong").write_text("0123\n")
    for arguments, message, cause in [
        (["--reporter", "noisy"], SPAM, "ignore this reporter"),
        (["--reporter", "alice"], SPAM, "administrator has labelled this message ham"),
        (["--token-file", tmp_path / "wrong"], SPAM + b"x" * 5_000_000, "does not know this token"),
        (["--id", "0" * 32], b"", "no recent message has this id"),
        (["--id", "a b\r\n"], b"", "X-Filterd"),
        ([], b"\r\n", "empty"),
    ]:
        done = daemon.run("report", "spam", *arguments, input=message)
        assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
        assert cause.encode() in done.stderr
    assert not list((tmp_path / "spool").iterdir())


def test_with_no_daemon_and_no_spool_the_failure_is_temporary(tmp_path):
    (tmp_path / "token").write_text("0123\n")
    done = Daemon(tmp_path).run("report", "spam", "--token-file", tmp_path / "token", input=SPAM)
    assert done.returncode == os.EX_TEMPFAIL
    assert b"cannot reach the daemon" in done.stderr


def test_a_daemon_that_hangs_up_leaves_the_report_in_the_spool(start_daemon, tmp_path):
    daemon = start_daemon(feedback={"spool": str(tmp_path / "spool")})
    daemon.stop()
    command = [FILTERD, "report", "spam", "--json"]
    command += ["--config", daemon.config, "--token-file", daemon.state / "report-token", "--id", ID]
    address = ("127.0.0.1", daemon.http_port)
    with socket.create_server(address) as server, subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        server.accept()[0].close()
        assert process.stdout.read() == b'{"spooled":true}\n'


def test_a_report_imports_nothing_heavy_and_can_use_a_unix_socket(start_daemon, tmp_path):
    daemon = start_daemon(http={"listen": str(tmp_path / "http")})
    done = daemon.run("report", "spam", input=SPAM, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.stdout.startswith(b"Learned")
    assert "msgspec" in imported
    assert not imported & {"numpy", "aiohttp", "rich", "asyncio", "sqlite3"}
