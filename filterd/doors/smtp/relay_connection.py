"""One connection to the relay: commands out, whole replies back.

Anything unexpected closes it, so an open one is always in a known state, and a reply is never taken for that of another
command.
"""

import asyncio
import re
from typing import cast

from filterd.config.smtp import Smtp
from filterd.doors.smtp.client import ClientInfo
from filterd.doors.smtp.metrics import Failure

MAX_REPLY = 64 * 1024  # RFC 5321 4.5.3.1.5 allows 512 bytes a line, and sets no limit on lines
TIMED_OUT = "the relay did not answer in time; see smtp.relay_timeout"
REPLY_LINE = re.compile(r"([2-5][0-9][0-9](?:([ -])[^\r\0]*)?)\r?")


class RelayError(Exception):
    def __init__(self, reason: Failure, detail: str, refusal: str = "") -> None:
        super().__init__(detail)
        self.reason = reason
        self.refusal = refusal  # the relay's reply, if it works and has only turned this client away


class RelayConnection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, settings: Smtp, client: ClientInfo) -> None:
        self.settings = settings
        self.client = None if settings.forward == "xforward" else client  # the only one that it may serve
        self.extensions: dict[str, str] = {}
        self.replies: list[str] = []  # to the latest command; after a failure, those that did come
        self.error: RelayError | None = None
        self._wanted = 1  # the greeting
        self._partial_line = self._partial_reply = ""
        self._answered, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    async def ask(self, command: str) -> str:
        """Raises RelayError."""
        self.expect(1)
        self.write(f"{command}\r\n".encode(errors="surrogateescape"))
        return (await self.read_replies(self.settings.command_timeout))[0]

    def expect(self, replies: int) -> None:
        self.replies, self._wanted = [], replies
        self._answered.clear()

    def write(self, data: bytes) -> None:
        if self.error or self.transport.is_closing():
            raise self.error or RelayError("closed", "the relay closed the connection")
        self.transport.write(data)

    async def drain(self) -> None:
        await self._wait(self._writable, self.settings.command_timeout)

    async def read_replies(self, seconds: float) -> list[str]:
        await self._wait(self._answered, seconds)
        if self.error and len(self.replies) < self._wanted:
            raise self.error
        return self.replies

    def quit(self) -> None:
        if not self.error:
            self.error = RelayError("closed", "the connection was given up")
            self.transport.write(b"QUIT\r\n")
            self.transport.close()

    def abort(self, reason: Failure, detail: str) -> None:
        """Close at once. A message that has not had its final dot is thereby taken back (RFC 5321 3.8)."""
        self.error = self.error or RelayError(reason, detail)
        self.transport.abort()
        self._answered.set()
        self._writable.set()

    async def _wait(self, event: asyncio.Event, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self.abort, "timeout", TIMED_OUT)
        try:
            await event.wait()
        finally:
            timer.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + data.decode(errors="surrogateescape")).split("\n")
        for line in lines:
            found, is_complete = REPLY_LINE.fullmatch(line), len(self.replies) == self._wanted
            if is_complete or not found:
                # It may say 421 at any time (RFC 5321 3.8). After anything else, no reply in this read can be believed.
                if not (self._answered.is_set() or (is_complete and line.startswith("421"))):
                    self.replies = []
                self.abort("protocol", f"the relay said, out of turn or out of form: {line}")
                return
            if found[2] == "-":
                self._partial_reply += found[1] + "\r\n"
            else:
                self.replies.append(self._partial_reply + found[1])
                self._partial_reply = ""
        if len(self._partial_line) + len(self._partial_reply) > MAX_REPLY:
            self.abort("protocol", "the relay's reply has no end")
        elif len(self.replies) == self._wanted:
            self._answered.set()
            if self._partial_line or self._partial_reply:
                self.abort("protocol", "the relay spoke out of turn")

    def connection_lost(self, error: Exception | None) -> None:
        self.abort("closed", "the relay closed the connection")

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()
