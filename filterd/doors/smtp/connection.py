"""A client's connection: aiosmtpd's command loop, with our own clock, limits, TLS and bulk DATA around it.

The task is never cancelled by what the client does, so a delivery that has begun runs to its end. There is no timer for
a command: the door calls `tick`.
"""

import asyncio
import contextlib
import logging
import ssl
import time
from typing import cast

from aiosmtpd import smtp

from filterd import metrics
from filterd.budget import Claim
from filterd.core import Core
from filterd.doors.serving import overdue
from filterd.doors.smtp.metrics import REFUSALS
from filterd.doors.smtp.upload import Upload

SPARE_COMMANDS = 1000  # for one message, beyond its recipients, as Postfix's smtpd_recipient_overshoot_limit
MOST_ERRORS = 20  # as Postfix's smtpd_hard_error_limit
TLS_LINGER = 1  # seconds to wait for the client's close_notify, in which the socket is outside the budget
TOO_SLOW = {"idle_time": "421 4.4.2 Silent for too long", "message_time": "421 4.4.2 The message is taking too long"}

# aiosmtpd would log what strangers type. Even with its log off, it masks passwords in each command, twice.
logging.getLogger("mail.log").disabled = True
vars(smtp)["sanitized_log"] = lambda *_: None


class Connection(smtp.SMTP):
    transport: asyncio.Transport
    __ident__ = "ESMTP filterd"
    # As Postfix's line_length_limit. aiosmtpd uses its shared table of limits only if `session.extended_smtp` is set.
    command_size_limit = 2048
    enable_SMTPUTF8 = _tls_handshake_okay = True
    require_starttls = _auth_required = _enforce_call_limit = False
    _proxy_timeout = None

    def __init__(self, core: Core) -> None:
        # aiosmtpd's own __init__ inspects the object for AUTH methods, which costs more than relaying a message.
        self.core = core
        self.loop = asyncio.get_running_loop()
        self.session = smtp.Session(self.loop)
        self._handle_hooks = {}
        self.is_secure = False
        self.is_working = False  # on a command, so that it is not the client who is slow
        self._held = ""  # replies that wait for those of the commands pipelined behind them
        self._upload: Upload | None = None
        self.heard = time.monotonic()
        self.start_message()

    @property
    def is_stranger(self) -> bool:
        """Whether the client's errors are limited."""
        raise NotImplementedError

    def start_message(self) -> None:
        self._started = time.monotonic()
        self._commands = self._errors = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._writer = cast(asyncio.StreamWriter, transport)  # aiosmtpd's loop only ever closes it
        self._read_afresh()
        self._reader.set_transport(transport)

    def data_received(self, data: bytes) -> None:
        if not self._upload:
            self._reader.feed_data(data)
            return
        self.heard = time.monotonic()
        rest = self._upload.feed(data)
        if rest is not None:
            self._upload, self.is_working = None, True
            self._unread += rest  # feed_data would refuse it after the end of the stream
        else:
            self.core.pacer.after_reading(data, self._upload.size, self.transport)

    def eof_received(self) -> bool:
        """A client may send its last commands and close its side before it reads the replies."""
        self._reader.feed_eof()
        return not (self._upload or self.is_secure)

    def connection_lost(self, error: Exception | None) -> None:
        self._reader.set_exception(ConnectionResetError())
        if self._upload:
            self._upload.abandon()
            self._upload = None

    def pause_writing(self) -> None:
        """The client has left so many replies unread that even the kernel's buffers are full."""
        self.transport.abort()

    def resume_writing(self) -> None:
        pass

    def _reset_timeout(self, duration: float | None = None) -> None:
        """aiosmtpd calls this before each command that it knows."""
        self.is_working = True

    def tick(self, now: float) -> None:
        if not self.is_working and (limit := overdue(self.core.settings.limits, now - self.heard, now - self._started)):
            self.hang_up(TOO_SLOW[limit])

    def hang_up(self, reply: str) -> None:
        if not self.transport.is_closing():
            self.transport.write(f"{self._held}{reply}\r\n".encode(errors="surrogateescape"))
        self.close()

    def close(self) -> None:
        if not self.transport.is_closing():
            # A client that does not read would keep a closing socket open for ever.
            (self.transport.abort if self.transport.get_write_buffer_size() else self.transport.close)()
        self.connection_lost(None)

    async def push(self, status: str, *, may_wait: bool = False) -> None:  # type: ignore[override]
        """Reply. One that `may_wait` shares a write with the next, if that command is here already (RFC 2920 3.2)."""
        self.is_working, self.heard = False, time.monotonic()
        self._commands += 1
        if status[0] == "5":
            self._errors += self.is_stranger
            if status.startswith(("500", "501")):
                metrics.PROTOCOL_ERRORS.inc(self.core.settings.smtp.protocol)
        if self._errors > MOST_ERRORS or self._commands > self.core.settings.limits.recipients + SPARE_COMMANDS:
            REFUSALS.inc("errors")
            status = "421 4.7.0 Too many errors, or commands that lead to no message"
        if status[:3] in ("221", "421") or self.transport.is_closing():
            self.hang_up(status)
            raise ConnectionResetError  # the way out of aiosmtpd's loop
        if may_wait and b"\n" in self._unread:
            self._held += status + "\r\n"
        else:
            self.transport.write(f"{self._held}{status}\r\n".encode("utf-8", "surrogateescape"))
            self._held = ""

    def _read_afresh(self) -> None:
        self._reader = asyncio.StreamReader(self.command_size_limit, self.loop)
        self._unread: bytearray = self._reader._buffer  # type: ignore[attr-defined]  # there is no other way to peek

    async def receive(self, claim: Claim) -> Upload:
        """Invite a message and read it to its end."""
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        upload = self._upload = Upload(claim, self.loop.create_future())
        if self._unread:
            self.data_received(await self._reader.read(len(self._unread)))
        if self._reader.at_eof() and self._upload:
            self.close()
        if not await upload.ended:
            raise ConnectionResetError
        return upload

    async def secure(self, context: ssl.SSLContext) -> None:
        await self.push("220 2.0.0 Ready to start TLS")
        self.is_working = self.is_secure = True
        # A new reader, for commands that were sent in the clear must not be obeyed under TLS (CVE-2011-0411).
        self._read_afresh()
        secured = None
        with contextlib.suppress(OSError):
            secured = await self.loop.start_tls(
                self.transport, self, context, server_side=True, ssl_shutdown_timeout=TLS_LINGER
            )
        if not secured:
            REFUSALS.inc("tls")
            raise ConnectionResetError
        self.transport, self._writer = secured, cast(asyncio.StreamWriter, secured)
        self._reader.set_transport(secured)
        self.is_working = False
