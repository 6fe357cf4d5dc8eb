"""From the bytes of a spamd request to its verb, headers and message. Nothing here does I/O.

The protocol is described in SpamAssassin's spamd/PROTOCOL. A connection carries one request.
"""

import re
import zlib
from collections.abc import Iterator

from filterd.mail.delivery import TRACE
from filterd.policy.decision import Arrival
from filterd.values import Envelope
from filterd.worker.budget import OverLimit, Reservation
from filterd.worker.connection import Malformed

LONGEST_HEAD = 8192  # the buffer in which spamc builds it
STEP = 256 * 1024  # inflating this much takes about a millisecond

FIRST_LINE = re.compile(
    rb"(PING|SKIP|CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL) SPAMC/([0-9]\.[0-9]{1,2})[ \t]*\r?\n"
)
BLANK_LINE = re.compile(rb"\n\r?\n")

# What these clients put before a message: Exim's src/spool_mbox.c, and Haraka's spamassassin plugin.
EXIM = re.compile(rb"From .{0,2000}+\n(?:X-Envelope-From: <(.{0,2000})>\n)?X-Envelope-To: (.{0,250000}+)\n")
# Exim's $sender_rcvhost: the address, or a name that it has verified and then the address. The HELO name comes later.
EXIM_CLIENT = re.compile(rb"Received: from (?:[\w.-]++ \()?\[(?:IPv6:)?([0-9a-fA-F.:]++)\]")
HARAKA = re.compile(rb"X-Envelope-From: (.{0,2000})\r\nX-Haraka-UUID: .{0,100}\n(?:X-Haraka-Relay: true\r\n)?")


class Request:
    def __init__(self, reservation: Reservation) -> None:
        self.reservation = reservation
        self.verb = self.version = ""
        self.headers: dict[str, str] = {}  # by name in lower case
        self._head: bytes | None = b""  # None once it is parsed
        self._missing: int | None = None  # bytes of body still to come, if its length was given

    def feed(self, data: bytes) -> bool:
        """Take the next bytes, and say whether the request is complete. Raises Malformed or OverLimit."""
        if self._head is not None:
            data = self._head = self._head + data
            if not self.verb and b"\n" in data[:LONGEST_HEAD]:
                self._read_first_line(data)
            if self.verb in ("PING", "SKIP"):  # before version 1.5 no empty line follows
                return True
            if not (blank := BLANK_LINE.search(data, 0, LONGEST_HEAD)):
                if len(data) >= LONGEST_HEAD:
                    raise Malformed(f"the request's headers are longer than {LONGEST_HEAD} bytes")
                return False
            self._read_headers(data[: blank.start()])
            self._head, data = None, data[blank.end() :]
        if self._missing is not None:
            if data[self._missing :].strip():
                raise Malformed("the message is longer than its Content-length")
            data = data[: self._missing]
            self._missing -= len(data)
        if data:
            self.reservation.write(data)
        return self._missing == 0

    def end(self) -> bool:
        """The client has finished an incomplete request. Say whether there is one to answer, or raise Malformed."""
        if self._head or self._missing:
            raise Malformed("the request was cut short")
        return self._head is None

    def _read_first_line(self, data: bytes) -> None:
        if not (found := FIRST_LINE.match(data)):
            raise Malformed("expected a first line such as CHECK SPAMC/1.5")
        self.verb, self.version = found[1].decode(), found[2].decode()

    def _read_headers(self, head: bytes) -> None:
        for line in head.decode(errors="replace").split("\n")[1:]:
            name, colon, value = line.partition(":")
            if not colon:
                raise Malformed("a header line has no colon")
            self.headers[name.lower()] = value.strip()
        if self.headers.get("compress", "zlib") != "zlib":
            raise Malformed("Compress must be zlib")
        if (length := self.headers.get("content-length")) is not None:
            if not (length.isascii() and length.isdigit() and len(length) < 20):
                raise Malformed("Content-length must be a number of bytes")
            self._missing = int(length)
            if self._missing > self.reservation.budget.limits.message_size:
                raise OverLimit("message_size")


def inflate(packed: bytes) -> Iterator[bytes]:
    """The content of a zlib stream, a STEP at most at a time, so that the caller can stop a bomb."""
    inflater = zlib.decompressobj()
    try:
        for start in range(0, len(packed), STEP):
            data = packed[start : start + STEP]
            while data and not inflater.eof:
                yield inflater.decompress(data, STEP)
                data = inflater.unconsumed_tail
    except zlib.error:
        raise Malformed("the message is not valid zlib data") from None
    if not inflater.eof:
        raise Malformed("the compressed message was cut short")


def unwrap(request: Request, raw: bytes) -> tuple[bytes, Envelope]:
    """The message as other doors see it, and the envelope that Exim or Haraka wrote above it.

    A sender could write the same lines, to name an allowed recipient. So Exim's count only in Exim's form of request,
    in which its own always come first.
    """
    if (request.verb, request.version) == ("REPORT", "1.2") and (found := EXIM.match(raw)):
        recipients = found[2].decode(errors="replace").split(", ", request.reservation.budget.limits.recipients)
    elif found := HARAKA.match(raw):
        recipients = []
    else:
        return raw, Envelope("spamd")
    sender = (found[1] or b"").decode(errors="replace")
    return raw[found.end() :], Envelope("spamd", "", sender, tuple(recipients), is_traced=found.re is EXIM)


def arrival_of(raw: bytes, envelope: Envelope) -> Arrival:
    """The protocol does not give the client's address, but Exim's own Received field does."""
    trace = TRACE.search(raw, 0, STEP) if envelope.is_traced else None
    found = trace and EXIM_CLIENT.match(raw, trace.start())
    return Arrival(origin=found[1].decode() if found else "")
