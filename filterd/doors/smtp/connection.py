"""A client's connection: aiosmtpd's command loop, with our own time limits, STARTTLS and bulk DATA around it.

aiosmtpd answers each command with one call of `push`, which then hands it the next line. All other input stays here, so
a message is read in bulk. Nothing that the client does interrupts a command, so a delivery runs to its end.
"""

import asyncio
import contextlib
import logging
import math
import ssl
import time
from collections.abc import Awaitable
from typing import NoReturn, TypeVar, cast

from aiosmtpd.proxy_protocol import ProxyData, get_proxy
from aiosmtpd.smtp import SMTP

from filterd import metrics
from filterd.doors.smtp.metrics import REFUSALS
from filterd.doors.smtp.upload import Upload
from filterd.worker.core import Core
from filterd.worker.serving import overdue

T = TypeVar("T")

SPARE_COMMANDS = 1000  # for one message, beyond its recipients, as Postfix's smtpd_recipient_overshoot_limit
MAX_ERRORS = 20  # as Postfix's smtpd_hard_error_limit
TOO_SLOW = {"idle_time": "421 4.4.2 Silent for too long", "message_time": "421 4.4.2 The message is taking too long"}
LAST_REPLIES = ("221", "421", "502 5.5.1 Too many")  # the third is aiosmtpd's, to a fifth unknown command

logging.getLogger("mail.log").disabled = True  # aiosmtpd would log what strangers type


class Connection(SMTP):
    transport: asyncio.Transport
    command_size_limit = 2048  # as Postfix's line_length_limit; it holds while `session.extended_smtp` is not set
    line_length_limit = 4 * command_size_limit

    def __init__(self, core: Core, ident: str) -> None:
        # aiosmtpd's timeout would cut off a slow upload. The door calls `tick` instead.
        super().__init__(None, hostname=core.settings.smtp.name, ident=ident, enable_SMTPUTF8=True, timeout=math.inf)
        self.core = core
        self._input = asyncio.StreamReader(self.command_size_limit)
        self.task: asyncio.Task[None] | None = None  # aiosmtpd's, once it greets
        self.is_secure = False
        self.is_waiting = False  # for the client
        self.heard = time.monotonic()
        self.start_message()

    async def opened(self) -> None:
        """Called before the greeting."""

    def closed(self) -> None:
        """Called once the last command has ended."""

    def is_first_hop(self) -> bool:
        raise NotImplementedError

    def start_message(self) -> None:
        self._started = time.monotonic()
        self._commands = self._errors = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._socket = cast(asyncio.Transport, transport)  # which stays beneath TLS
        self._input.set_transport(transport)

    def data_received(self, data: bytes) -> None:
        self._input.feed_data(data)

    def eof_received(self) -> bool:
        """A client may send its last commands and close its side before it reads the replies. TLS cannot do that."""
        self._input.feed_eof()
        return not self.is_secure

    def connection_lost(self, error: Exception | None) -> None:
        self._input.set_exception(ConnectionResetError())

    def pause_writing(self) -> None:
        """The client has left so many replies unread that even the kernel's buffers are full."""
        self.transport.abort()

    def resume_writing(self) -> None:
        pass

    def tick(self, now: float) -> None:
        if self.is_waiting and (limit := overdue(self.core.settings.limits, now - self.heard, now - self._started)):
            self.hang_up(TOO_SLOW[limit])

    def hang_up(self, reply: str) -> None:
        assert self.task
        self._write(reply)
        self._close()
        self.task.cancel()

    async def push(self, status: str) -> None:  # type: ignore[override]
        """Reply, and wait for the next command."""
        if not self.task:
            self.task = asyncio.current_task()
            assert self.task
            self.task.add_done_callback(self._clean_up)
            await self.opened()
        self.reply(status)
        super().data_received(await self._wait_for(self._read_line()))

    def reply(self, status: str) -> None:
        """If the reply is one that ends the connection, this does not return."""
        self.heard = time.monotonic()
        self._commands += 1
        self._errors += status[0] == "5" and self.is_first_hop()
        if status.startswith(("500", "501")):
            metrics.PROTOCOL_ERRORS.inc(self.core.settings.smtp.protocol)
        if self._errors > MAX_ERRORS or self._commands > self.core.settings.limits.recipients + SPARE_COMMANDS:
            REFUSALS.inc("errors")
            status = "421 4.7.0 Too many errors, or commands that lead to no message"
        self._write(status)
        if status.startswith(LAST_REPLIES) or self.transport.is_closing():
            self._end()

    async def read_proxy_header(self) -> ProxyData:
        return await self._wait_for(get_proxy(self._input))

    async def receive(self, upload: Upload) -> None:
        """Invite a message and read it to its end."""
        self.reply("354 End data with <CR><LF>.<CR><LF>")
        while data := await self._wait_for(self._input.read(1 << 30)):  # all that has come
            self.heard = time.monotonic()
            if (rest := upload.feed(data)) is not None:
                self._unread(rest)
                return
            self.core.throttle.after_reading(data, upload.size, self.transport)
        self._end()

    async def start_tls(self, context: ssl.SSLContext) -> None:
        """aiosmtpd's own could be given twice, and would not see the input that is kept here."""
        self.reply("220 2.0.0 Ready to start TLS")
        self._input = asyncio.StreamReader(self.command_size_limit)  # forget what came in the clear (CVE-2011-0411)
        self.is_secure, secured = True, None
        with contextlib.suppress(OSError):
            secured = await self.loop.start_tls(self.transport, self, context, server_side=True)
        if not secured:
            REFUSALS.inc("tls")
            self._end()
        self.transport = secured
        self._input.set_transport(secured)
        super().data_received(await self._wait_for(self._read_line()))

    def _unread(self, data: bytes) -> None:
        """Put back the end of all that has come."""
        if has_ended := self._input.at_eof():
            self._input = asyncio.StreamReader(self.command_size_limit)
        self._input.feed_data(data)
        if has_ended:
            self._input.feed_eof()

    async def _wait_for(self, reading: Awaitable[T]) -> T:
        self.is_waiting = True
        try:
            return await reading
        except (asyncio.IncompleteReadError, ConnectionResetError):
            self._end()
        finally:
            self.is_waiting = False

    async def _read_line(self) -> bytes:
        """Of a line that is too long, only enough is kept for aiosmtpd to refuse it."""
        excess = b""
        while True:
            try:
                line = await self._input.readuntil()
                return excess or line
            except asyncio.LimitOverrunError as error:
                await self._input.read(error.consumed)
                excess = b"x" * (self.command_size_limit + 1) + b"\n"

    def _write(self, reply: str) -> None:
        if not self.transport.is_closing():
            self.transport.write(f"{reply}\r\n".encode(errors="surrogateescape"))

    def _close(self) -> None:
        if self._socket.get_write_buffer_size():  # a client that does not read would keep a closing socket for ever
            self._socket.abort()
        self.transport.close()

    def _end(self) -> NoReturn:
        self._close()
        raise asyncio.CancelledError  # the way out of aiosmtpd's loop

    def _clean_up(self, _: object) -> None:
        self._close()
        super().connection_lost(None)  # only now, since it cancels the task
        self._input = asyncio.StreamReader()  # aiosmtpd's object refers to itself, so it lingers until a collection
        self.closed()
