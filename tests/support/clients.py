"""Small blocking clients for the milter and spamd doors. An address is a loopback port, or a socket's path."""

import contextlib
import re
import socket
import struct
from typing import NamedTuple

CHUNK = 65535  # Postfix's MILTER_CHUNK_SIZE
NO_HELO, NO_END_OF_HEADER, NO_DATA = 0x02, 0x40, 0x200
NO_REPLY = dict(zip(b"LCHMRTUNB", [1 << 7, *(1 << bit for bit in range(12, 20))], strict=True))


def connect(address):
    if isinstance(address, int):
        return socket.create_connection(("127.0.0.1", address), 60)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(str(address))
    return connection


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 18), b""))


def exchange(address, data):
    """Send, half-close, and read to the end."""
    with connect(address) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


class SpamdReply(NamedTuple):
    code: int
    text: str
    headers: dict
    body: bytes

    @classmethod
    def parse(cls, reply):
        head, _, body = reply.partition(b"\r\n\r\n")
        status, *lines = head.decode().splitlines()
        _, code, text = status.split(" ", 2)
        return cls(int(code), text, dict(line.split(": ", 1) for line in lines), body)

    @property
    def is_spam(self):
        return self.headers["Spam"].startswith("True")

    @property
    def score(self):
        return float(self.headers["Spam"].split()[2])


def spamd_request(raw, verb="CHECK", headers="", version="1.5"):
    return f"{verb} SPAMC/{version}\r\n{headers}Content-length: {len(raw)}\r\n\r\n".encode() + raw


def spamd(address, raw, verb="CHECK", headers=""):
    """One request on a connection of its own, as spamc makes it."""
    return SpamdReply.parse(exchange(address, spamd_request(raw, verb, headers)))


def frame(command, payload=b""):
    return struct.pack(">I", len(payload) + 1) + command + payload


def offer(version=6, actions=0x1FF, steps=0x1FFFFF):
    return frame(b"O", struct.pack(">III", version, actions, steps))


def step(command, payload=b"", macros=b"i\0A1B2C3D4E5\0"):
    """Postfix puts macros before every step."""
    return frame(b"D", command + macros) + frame(command, payload)


def envelope_steps(sender="sender@example.org", recipients=("reader@example.com",), login=""):
    macros = f"{{auth_type}}\0PLAIN\0{{auth_authen}}\0{login}\0".encode() if login else b""
    steps = [(b"M", f"<{sender}>\0".encode(), macros)]
    for to in recipients:
        macros = f"{{rcpt_addr}}\0{to}\0{{rcpt_host}}\0example.com\0{{rcpt_mailer}}\0smtp\0".encode()
        steps.append((b"R", f"<{to}>\0".encode(), macros))
    return steps


def content_steps(raw):
    lines = raw.replace(b"\r\n", b"\n")
    header = re.match(rb"(?:[!-9;-~]+[ \t]*:.*\n(?:[ \t].*\n)*)*", lines)[0]
    body = lines[len(header) :].removeprefix(b"\n").replace(b"\n", b"\r\n")
    fields = re.findall(rb"([!-9;-~]+)[ \t]*: ?(.*(?:\n[ \t].*)*)\n", header.replace(b"\0", b""))
    chunks = [body[start : start + CHUNK] for start in range(0, len(body), CHUNK)]
    return [*((b"L", b"%b\0%b\0" % field) for field in fields), (b"N",), *((b"B", chunk) for chunk in chunks)]


class MilterReply(NamedTuple):
    refusal: str  # the SMTP reply, or "" if the message passes
    added: list  # names and values, top first
    removed: list  # names and indexes, in the order asked

    @property
    def fields(self):
        return dict(self.added)


class Milter:
    """One SMTP session of Postfix: the same frames in the same writes, for whatever the filter negotiates.

    `check(raw)` is `send(prepare(raw))`. A benchmark can prepare its messages beforehand.
    """

    def __init__(self, address, client="192.0.2.1", **offered):
        self.socket = connect(address)
        self.replies = self.socket.makefile("rb")
        self.socket.sendall(offer(**offered))
        command, answer = self.read()
        assert command == b"O"
        self.version, self.actions, self.steps = struct.unpack_from(">III", answer)
        place = b"mail.example.org\0" + (b"6" if ":" in client else b"4") + b"\x9c\x40" + client.encode() + b"\0"
        self.unsent = b""
        self.unsent = self._send(self._writes([(b"C", place), (b"H", b"mail.example.org\0")]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.socket, self.replies, contextlib.suppress(ConnectionError):
            self.socket.send(self.unsent + frame(b"Q"))

    def read(self):
        head = self.replies.read(5)
        if len(head) < 5:
            raise ConnectionError("the filter closed the connection")
        return head[4:], self.replies.read(int.from_bytes(head[:4]) - 1)

    def prepare(self, raw, **envelope):
        return self._writes([*envelope_steps(**envelope), (b"T",)]), self._writes([*content_steps(raw), (b"E",)])

    def begin(self, prepared):
        """smtpd sends the envelope, and hands the connection to cleanup."""
        self.socket.sendall(self._send(prepared[0]))

    def finish(self, prepared):
        self.socket.sendall(self._send(prepared[1]))
        self.unsent = frame(b"A")
        added, removed = [], []
        while True:
            command, payload = self.read()
            if command in b"cay":
                return MilterReply(payload.rstrip(b"\0").decode(), added, removed)
            index, (name, value, _) = int.from_bytes(payload[:4]), payload[4:].decode().split("\0")
            if command == b"i":
                added.insert(index, (name, value))
            else:
                assert (command, value) == (b"m", "")
                removed.append((name, index))

    def send(self, prepared):
        self.begin(prepared)
        return self.finish(prepared)

    def check(self, raw, **envelope):
        return self.send(self.prepare(raw, **envelope))

    def _writes(self, steps):
        """The bytes to send. A reply is awaited after each item but the last."""
        left_out = {b"H": NO_HELO, b"N": NO_END_OF_HEADER, b"T": NO_DATA}
        writes = [[]]
        for command, *rest in steps:
            if self.steps & left_out.get(command, 0):
                writes[-1].append(frame(b"D", command))
                continue
            writes[-1].append(step(command, *rest))
            if command != b"E" and not self.steps & NO_REPLY[command[0]]:
                writes.append([])
        return [b"".join(write) for write in writes]

    def _send(self, writes):
        *answered, last = [self.unsent + writes[0], *writes[1:]]
        self.unsent = b""
        for write in answered:
            self.socket.sendall(write)
            assert self.read() == (b"c", b"")
        return last
