"""A real Dovecot that cannot read a message, or whose answers to IDLE are rewritten on their way."""

import contextlib
import re
import socket
import socketserver
import threading
import time

import pytest

from filterd.config.load import load
from filterd.mail.read import read
from filterd.mailboxes.imap import connect
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import account, delivered
from tests.support.programs import eventually

ALL_MAIL = 'namespace inbox {\n  mailbox "All Mail" {\n    special_use = \\All\n  }\n}\n'


@pytest.fixture(scope="module")
def dovecot(request):
    with Dovecot(f"imap_fetch_failure = {getattr(request, 'param', 'no-after')}\n{ALL_MAIL}") as dovecot:
        yield dovecot


def locked(dovecot, raw):
    """Make the message's file unreadable to Dovecot."""
    [file] = [path for path in dovecot.maildir().rglob("*,S=*") if read(path.read_bytes()).id == read(raw).id]
    file.chmod(0)
    return file


@pytest.mark.parametrize("dovecot", ["disconnect-immediately", "no-after"], indirect=True)
def test_an_import_names_a_refused_message_and_learns_the_rest(dovecot, user, tmp_path):
    for seed in range(3):
        user.put("INBOX", mail.ham(seed))
    locked(dovecot, mail.ham(1))
    stopped = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path)]})
    [cause] = stopped.json("learn", "--imap=alice@example.com")["unreadable"]
    assert cause.startswith("alice@example.com/INBOX:2: ")
    assert stopped.labels() == {read(mail.ham(seed)).id: "ham" for seed in (0, 2)}


@pytest.mark.parametrize("dovecot", ["disconnect-immediately"], indirect=True)
def test_a_refused_move_holds_up_no_other_and_is_learned_later(dovecot, user, tmp_path, start_daemon):
    user.put("Junk", delivered(rescued := mail.ham(), "spam"))
    daemon = start_daemon(feedback={"imap": [account(dovecot, tmp_path, poll="1s")]})
    eventually(lambda: daemon.events("imap_watching"))
    daemon.stop()
    user.drag("Junk", "INBOX")
    for seed in range(2):
        user.put("Junk", delivered(mail.spam(seed)))
    files = [locked(dovecot, raw) for raw in (rescued, mail.spam(0))]
    daemon.start()
    eventually(lambda: len(daemon.events("imap_deferred")) == 2)
    assert daemon.labels() == {read(mail.spam(1)).id: "spam"}
    for file in files:
        file.chmod(0o600)
    eventually(lambda: daemon.metric("filterd_model_reports") == 3)
    assert daemon.labels()[read(rescued).id] == "ham"
    assert not daemon.events("imap_failed")


def test_all_mail_gives_what_is_in_no_other_folder(dovecot, user, tmp_path):
    for folder in ("INBOX", "Sent", "Junk"):
        user.put(folder, raw := delivered(mail.ham(folder)))
        user.put("All Mail", raw)
    user.put("All Mail", delivered(mail.ham("archived")))
    stopped = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path)]})
    assert re.search(
        r"1  sent +alice@example.com/Sent", stopped.run("learn", "--imap=alice@example.com", text=True).stdout
    )
    labels = {"INBOX": "ham", "archived": "ham", "Junk": "spam"}
    assert stopped.labels() == {read(mail.ham(seed)).id: label for seed, label in labels.items()}


@contextlib.contextmanager
def proxy(dovecot, on_idle):
    """`on_idle` gets the client's socket and the tag, and says whether to pass the command on."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", dovecot.imap_port)) as server, contextlib.suppress(OSError):
                threading.Thread(target=self.answer, args=[server], daemon=True).start()
                for line in self.rfile:
                    if not line.endswith(b" IDLE\r\n") or on_idle(self.connection, line.split()[0]):
                        server.sendall(line)
                server.shutdown(socket.SHUT_RDWR)

        def answer(self, server):
            with contextlib.suppress(OSError):
                while data := server.recv(65536):
                    self.connection.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


@contextlib.contextmanager
def junk_through(port, dovecot, tmp_path):
    config = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path, port=port)]}).config
    with connect(load(config).feedback.imap[0]) as session:
        session.open("Junk")
        yield session


def test_idle_waits_through_lines_before_the_continuation_and_wakes_at_a_move(dovecot, user, tmp_path):
    def chatter(client, tag):
        return client.send(b"* OK Still here\r\n* 0 EXISTS\r\n")

    with proxy(dovecot, chatter) as port, junk_through(port, dovecot, tmp_path) as session:
        threading.Timer(0.3, user.put, ["Junk", mail.spam()]).start()
        assert session.idle(600)
        assert session.open("Junk").messages == 1


def test_a_refused_idle_leaves_the_session_working(dovecot, user, tmp_path):
    def refuse(client, tag):
        client.sendall(tag + b" NO Not now\r\n")

    with proxy(dovecot, refuse) as port, junk_through(port, dovecot, tmp_path) as session:
        assert not session.idle(600)
        assert session.open("Junk").messages == 0


def test_logins_back_off_when_each_connection_breaks_after_a_good_poll(dovecot, user, tmp_path, start_daemon):
    times = []

    def hang_up(client, tag):
        times.append(time.monotonic())
        client.shutdown(socket.SHUT_RDWR)

    with proxy(dovecot, hang_up) as port:
        start_daemon(feedback={"imap": [account(dovecot, tmp_path, port=port)]})
        eventually(lambda: len(times) >= 3)
    assert times[2] - times[1] >= 2
