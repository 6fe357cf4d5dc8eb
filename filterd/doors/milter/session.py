"""One milter conversation: from a mail server's frames to whole messages. Nothing here does I/O.

A message is rebuilt as its sender wrote it, but for the white space after a field's name. The server cannot be told to
stop sending, so what passes a limit is let go by, and is still searched for forged verdict fields.
"""

import struct
from collections.abc import Callable

from filterd import metrics
from filterd.config.addresses import unbracketed
from filterd.doors.milter import frames
from filterd.policy.other_filters import is_verdict_field
from filterd.values import Envelope, Scored
from filterd.worker.budget import OverLimit, Reservation
from filterd.worker.connection import Malformed

VERSION = 6
EDIT_FIELDS = 0x01 | 0x10  # SMFIF_ADDHDRS, SMFIF_CHGHDRS
CHOOSE_MACROS = 0x100  # SMFIF_SETSYMLIST
LEAVE_OUT = 0x02 | 0x40 | 0x100 | 0x200  # SMFIP_NOHELO, NOEOH, NOUNKNOWN, NODATA
REFUSED_RECIPIENTS = 0x800  # SMFIP_RCPT_REJ
NO_REPLY = {  # SMFIP_NR_*
    frames.FIELD: 1 << 7,
    frames.CONNECT: 1 << 12,
    frames.HELO: 1 << 13,
    frames.MAIL: 1 << 14,
    frames.RECIPIENT: 1 << 15,
    frames.DATA: 1 << 16,
    frames.UNKNOWN: 1 << 17,
    frames.END_OF_HEADER: 1 << 18,
    frames.BODY: 1 << 19,
}
LOGIN_MACROS = (b"{auth_type}", b"{auth_authen}")
# The macros that are needed at SMFIM_ENVFROM, SMFIM_ENVRCPT and SMFIM_EOM.
MACROS = {2: b" ".join(LOGIN_MACROS), 3: b"{rcpt_mailer} {rcpt_host} {rcpt_addr}", 5: b"i"}

LONGEST_PATH = 256  # RFC 5321 4.5.3.1.3
OTHERS = "..."  # stands for the recipients past the limit, so that no list is taken to hold all of them


class Message:
    def __init__(self, reservation: Reservation, client: str, sender: str = "", login: str = "") -> None:
        self.reservation = reservation
        self.client, self.sender = client, sender
        self.recipients: list[str] = []
        self.login = login
        self.attempts: list[Scored] = []  # to recipients that the server turned away
        self.queue_id = ""
        self.verdict_fields: dict[str, int] = {}  # how many came of each name, in lower case
        self.limit = ""  # the limit that the content ran into
        self.has_begun = self.has_body = self.is_complete = False

    @property
    def envelope(self) -> Envelope:
        return Envelope("milter", self.client, self.sender, tuple(self.recipients))

    def add_recipient(self, payload: bytes) -> None:
        room = self.reservation.budget.limits.recipients - len(self.recipients)
        if room > 0:
            self.recipients.append(_address(payload))
        elif self.recipients[-1] != OTHERS:
            metrics.LIMITED.inc("recipients")
            self.recipients.append(OTHERS)

    def add_fields(self, payloads: list[bytes]) -> None:
        *strings, after = b"".join(payloads).split(b"\0")
        if after or len(strings) != 2 * len(payloads) or self.has_body:
            raise Malformed("a field must be a name and a value, and come before the body")
        for name in filter(is_verdict_field, (name.lower().decode("latin-1") for name in strings[::2])):
            self.verdict_fields[name] = self.verdict_fields.get(name, 0) + 1
        lines = b"%b: %b\n" * len(payloads) % tuple(strings)
        self._keep(lines.replace(b"\r", b"").replace(b"\n", b"\r\n"))  # servers fold a value with a bare LF

    def add_body(self, chunk: bytes) -> None:
        if not self.has_body:
            self.has_body = True
            self._keep(b"\r\n")
        if chunk:
            self._keep(chunk)

    def _keep(self, data: bytes) -> None:
        self.has_begun = True
        if self.limit:
            return
        try:
            room = max(0, self.reservation.budget.limits.message_size - self.reservation.size)
            self.reservation.write(data[:room])
            if len(data) > room:
                raise OverLimit("message_size")
        except OverLimit as error:
            self.limit = error.limit


class Session:
    def __init__(self, reservation: Reservation, on_refusal: Callable[[Message, list[str], str], None]) -> None:
        """`on_refusal` is given the recipients that the server has turned away, and its reply if that is known."""
        self.reservation, self.on_refusal = reservation, on_refusal
        self.message: Message | None = None  # once it is complete, `reset` must come before more `feed`
        self.steps: int | None = None  # as negotiated
        self.has_quit = False
        self._frames = frames.Frames()
        self._client = ""
        self._macros: dict[bytes, bytes] = {}  # of the next command

    @property
    def is_resting(self) -> bool:
        """Whether the server may be waiting for its own client. It sends content only once it has all of it."""
        if self.steps is None or (self.message and self.message.has_begun):
            return False
        return self._frames.rest[4:5] not in (b"L", b"B", b"E")

    def unread(self) -> bytes:
        """Give back the bytes that came after the end of a message."""
        rest, self._frames.rest = self._frames.rest, b""
        return rest

    def reset(self) -> None:
        self.message = None
        self.reservation.release()

    def feed(self, data: bytes) -> bytes:
        """Take bytes up to the end of a message, and give the replies that are due. Raises Malformed."""
        replies = b""
        for command, payloads in self._frames.feed(data):
            if self.steps is None:
                if command != frames.NEGOTIATE or len(payloads) > 1:
                    raise Malformed("a milter conversation begins with one negotiation")
                replies += self._negotiate(payloads[0])
                continue
            if command == frames.FIELD:
                self._current().add_fields(payloads)
            else:
                for payload in payloads:
                    self._take(command, payload)
            if command in NO_REPLY and not self.steps & NO_REPLY[command]:
                replies += frames.CONTINUE * len(payloads)
        return replies

    def _negotiate(self, payload: bytes) -> bytes:
        version, actions, steps = struct.unpack_from(">III", payload) if len(payload) >= 12 else (0, 0, 0)
        if version < 2 or actions & EDIT_FIELDS != EDIT_FIELDS:
            raise Malformed("the server must speak milter version 2 or later, and let fields be added and removed")
        # Only its macros tell a refused recipient from the others, so they must be sure to come.
        refused = REFUSED_RECIPIENTS if actions & CHOOSE_MACROS else 0
        self.steps = steps & (LEAVE_OUT | refused | sum(NO_REPLY.values()))
        answer = struct.pack(">III", min(version, VERSION), actions & (EDIT_FIELDS | CHOOSE_MACROS), self.steps)
        if actions & CHOOSE_MACROS:  # so that they come even where the site has cut down its list of macros
            answer += b"".join(stage.to_bytes(4) + names + b"\0" for stage, names in MACROS.items())
        return frames.frame(b"O", answer)

    def _take(self, command: int, payload: bytes) -> None:
        macros, self._macros = self._macros, {}
        if command == frames.BODY or command == frames.END:
            message = self._current()
            message.add_body(payload)
            message.is_complete = command == frames.END
            message.queue_id = macros.get(b"i", b"")[:LONGEST_PATH].decode(errors="replace")
        elif command == frames.MACRO:
            strings = payload[1:].split(b"\0")
            self._macros = dict(zip(strings[::2], strings[1::2], strict=False))
        elif command == frames.MAIL:
            self.reset()
            mechanism, name = (macros.get(macro, b"")[:LONGEST_PATH].decode(errors="replace") for macro in LOGIN_MACROS)
            login = name or (mechanism and f"[{self._client}]")
            self.message = Message(self.reservation, self._client, _address(payload), login)
        elif command == frames.RECIPIENT:
            if reply := _refusal(macros):
                self.on_refusal(self._current(), [_address(payload)], reply)
            else:
                self._current().add_recipient(payload)
        elif command in (frames.ABORT, frames.NEXT_CLIENT, frames.QUIT):
            if self.message and self.message.recipients:  # the server, an earlier milter or the client has stopped it
                self.on_refusal(self.message, self.message.recipients, "")
            self.reset()
            self.has_quit |= command == frames.QUIT
        elif command == frames.CONNECT:
            self._client = _client(payload)
        elif command not in NO_REPLY:
            raise Malformed(f"unexpected command {command:#04x}")

    def _current(self) -> Message:
        self.message = self.message or Message(self.reservation, self._client)
        return self.message


def _address(payload: bytes) -> str:
    """The first argument of MAIL or RCPT."""
    return unbracketed(payload[:LONGEST_PATH].partition(b"\0")[0].decode(errors="replace"))


def _refusal(macros: dict[bytes, bytes]) -> str:
    """For a refused recipient, the mailer is "error", the host is the status code, and the address is the text."""
    status, text = macros.get(b"{rcpt_host}", b""), macros.get(b"{rcpt_addr}", b"")
    is_refused = macros.get(b"{rcpt_mailer}") == b"error" and status.startswith((b"4.", b"5."))
    return (status + b" " + text).decode(errors="replace") if is_refused else ""


def _client(payload: bytes) -> str:
    """The IP address in: host name, NUL, family letter, 16-bit port, address, NUL."""
    place = payload.partition(b"\0")[2]
    address = place[3:64].partition(b"\0")[0] if place[:1] in (b"4", b"6") else b""
    return address.decode(errors="replace").removeprefix("IPv6:")  # Sendmail's form
