"""A mail server to put behind the proxy, which records what it is sent and answers as a test tells it to."""

import contextlib
import re
import socket
import socketserver
import threading
from dataclasses import dataclass, field
from pathlib import Path

EXTENSIONS = ("PIPELINING", "SIZE 0", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE")
HANG_UP, SILENCE = "hang up", "silence"
VERDICT_FIELDS = re.compile(rb"\A(?:(?:X-Spam-(?:Flag|Status|Level)|X-Filterd):.*\n)+")


def unstamped(message):
    """A relayed message without the verdict headers, which it must begin with."""
    assert VERDICT_FIELDS.match(message), message[:200]
    return VERDICT_FIELDS.sub(b"", message)


@dataclass
class Delivery:
    mail: str  # the whole command
    rcpts: list = field(default_factory=list)
    message: bytes = b""


class Relay:
    """`replies` maps the start of a command to its reply, HANG_UP, SILENCE, or a function that gives one of these.

    The greeting is the reply to "CONNECT". That to a message is the reply to ".", or in LMTP to ". RCPT TO:<...>".
    Like the laxest of servers, it takes a bare LF for a line end.
    """

    def __init__(self, port, extensions=EXTENSIONS, replies=None, tls=None, keep=True):
        self.address = str(port) if isinstance(port, Path) else ("127.0.0.1", port)
        self.extensions, self.replies, self.tls, self.keep = extensions, replies or {}, tls, keep
        self.deliveries, self.commands, self.connections = [], [], []
        self.server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def messages(self):
        return [delivery.message for delivery in self.deliveries]

    def start(self):
        class Server(socketserver.ThreadingTCPServer):
            address_family = socket.AF_UNIX if isinstance(self.address, str) else socket.AF_INET
            allow_reuse_address = daemon_threads = True
            request_queue_size = 1024

        self.server = Server(self.address, lambda connection, *_: self._serve(connection))
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None
        self.hang_up()

    def hang_up(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self, connection):
        self.connections.append(connection)
        if connection.family == socket.AF_INET:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            self._answer(connection, "CONNECT", "220 relay.example.com")
            if self._converse(connection):
                with self.tls.wrap_socket(connection, server_side=True) as secured:
                    self._converse(secured)

    def _answer(self, connection, command, default, accept=lambda: None):
        reply = next((reply for start, reply in self.replies.items() if command.startswith(start)), default)
        reply = (reply() or default) if callable(reply) else reply
        if reply == SILENCE:
            while connection.recv(65536):
                pass
        if reply in (HANG_UP, SILENCE):
            raise ConnectionAbortedError
        if is_positive := reply[0] in "23":
            accept()
        connection.sendall(reply.encode() + b"\r\n")
        return is_positive

    def _converse(self, connection):
        """Returns True to go on under TLS."""
        delivery, is_lmtp = None, False
        with connection.makefile("rb") as lines:
            for line in lines:
                command = line.decode(errors="surrogateescape").rstrip("\r\n")
                self.commands.append(command)
                verb = command.partition(" ")[0]
                if verb in ("EHLO", "LHLO"):
                    is_lmtp, names = verb == "LHLO", ["relay.example.com", *self.extensions]
                    self._answer(connection, command, "".join(f"250-{name}\r\n" for name in names) + "250 HELP")
                elif verb == "MAIL" and delivery:
                    self._answer(connection, "", "503 5.5.1 Nested MAIL")
                elif verb == "MAIL":
                    delivery = Delivery(command) if self._answer(connection, command, "250 2.1.0 Sender ok") else None
                elif verb == "RCPT":
                    delivery.rcpts += [command] * self._answer(connection, command, "250 2.1.5 Recipient ok")
                elif verb == "DATA":
                    if self._answer(connection, command, "354 Go ahead"):
                        self._receive(connection, lines, delivery, is_lmtp)
                        delivery = None
                elif verb == "STARTTLS":
                    if self._answer(connection, command, "220 Go ahead" if self.tls else "502 No TLS"):
                        return True
                elif verb != "PROXY":
                    self._answer(connection, command, {"XCLIENT": "220 Again", "QUIT": "221 Bye"}.get(verb, "250 Ok"))
        return False

    def _receive(self, connection, lines, delivery, is_lmtp):
        message = bytearray()
        while (line := lines.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionAbortedError
            if self.keep:
                message += line.removeprefix(b".")
        delivery.message = bytes(message)
        if not is_lmtp:
            self._answer(connection, ".", "250 2.0.0 Queued", lambda: self.deliveries.append(delivery))
            return
        self.deliveries.append(delivery)
        for rcpt in delivery.rcpts:
            self._answer(connection, f". {rcpt}", "250 2.0.0 Saved")
