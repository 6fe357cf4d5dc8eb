"""One connection to the relay: commands out, whole replies back.

Anything unexpected closes it, so an open link is always in a known state and a reply is never taken for that of another
command. It has no timer of its own: the pool's clock looks at `deadline`.
"""

import asyncio
import re
from typing import cast

from filterd.doors.smtp.metrics import Failure

LONGEST_REPLY = 64 * 1024  # RFC 5321 4.5.3.1.5 allows 512 bytes a line, and sets no limit on lines
REPLY_LINE = re.compile(r"([2-5][0-9][0-9](?:([ -])[^\r\0]*)?)\r?")
ONE_LINE = re.compile(r"[2-5][0-9][0-9] [^\r\n\0]*+\r\n")


class RelayError(Exception):
    def __init__(self, reason: Failure, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class ClientRefused(RelayError):
    """The relay works, and has turned away the client that it was told of."""

    def __init__(self, reason: Failure, detail: str, reply: str) -> None:
        super().__init__(reason, detail)
        self.reply = reply


class Link(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, deadline: float, generation: object) -> None:
        self.deadline = deadline
        self.generation = generation  # of the settings that it was opened with
        self.extensions: dict[str, str] = {}
        self.replies: list[str] = []  # to the latest commands; after a failure, those that did come
        self.error: RelayError | None = None
        self._loop = asyncio.get_running_loop()
        self._wanted = 0
        self._partial = ""  # of a line
        self._lines = ""  # of a reply
        self._writable: asyncio.Future[None] | None = None
        self.answer = self._expect(1)  # the greeting

    def ask(self, *commands: str) -> asyncio.Future[list[str]]:
        """Send commands in one write. The future gives a reply for each, or raises RelayError."""
        return self.send(("\r\n".join(commands) + "\r\n").encode("utf-8", "surrogateescape"), len(commands))

    def send(self, data: bytes, replies: int) -> asyncio.Future[list[str]]:
        self._write(data)
        self.answer = self._expect(replies)
        return self.answer

    async def stream(self, data: bytes) -> None:
        """Send a part of a message, and wait until there is room for more."""
        self._write(data)
        if self._writable:
            await self._writable

    def quit(self) -> None:
        if not self.error:
            self.error = RelayError("closed", "the connection was given up")
            self.transport.write(b"QUIT\r\n")
            self.transport.close()

    def fail(self, reason: Failure, detail: str) -> None:
        """Close at once. A message that has not had its final dot is thereby taken back (RFC 5321 3.8)."""
        self.error = self.error or RelayError(reason, detail)
        self.transport.abort()
        if not self.answer.done():
            self.answer.set_exception(self.error)
            self.answer.exception()  # nobody may be waiting for it any more
        self.resume_writing()

    def _write(self, data: bytes) -> None:
        if self.error or self.transport.is_closing():
            raise self.error or RelayError("closed", "the relay closed the connection")
        self.transport.write(data)

    def _expect(self, replies: int) -> asyncio.Future[list[str]]:
        self.replies, self._wanted = [], replies
        return self._loop.create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        text = self._partial + data.decode("utf-8", "surrogateescape")
        if self._wanted == 1 and not (self._lines or self.answer.done()) and ONE_LINE.fullmatch(text):  # as most are
            self._partial = ""
            self.replies.append(text[:-2])
            return self.answer.set_result(self.replies)
        *lines, self._partial = text.split("\n")
        for line in lines:
            found = REPLY_LINE.fullmatch(line)
            if not found or len(self.replies) == self._wanted:
                return self._interrupt(line)
            if found[2] == "-":
                self._lines += found[1] + "\r\n"
            else:
                self.replies.append(self._lines + found[1])
                self._lines = ""
        if len(self._partial) + len(self._lines) > LONGEST_REPLY:
            self.fail("protocol", "the relay's reply has no end")
        elif len(self.replies) == self._wanted:
            if not self.answer.done():
                self.answer.set_result(self.replies)
            if self._partial or self._lines:
                self.fail("protocol", "the relay spoke out of turn")
        return None

    def _interrupt(self, line: str) -> None:
        if not self.answer.done():
            # It may say 421 at any time (RFC 5321 3.8). After anything else, no reply in this read can be believed.
            if line.startswith("421") and len(self.replies) == self._wanted:
                self.answer.set_result(self.replies)
            else:
                self.replies = []
        self.fail("protocol", f"the relay said, out of turn or out of form: {line}")

    def connection_lost(self, error: Exception | None) -> None:
        self.fail("closed", "the relay closed the connection")

    def pause_writing(self) -> None:
        self._writable = self._loop.create_future()

    def resume_writing(self) -> None:
        if self._writable and not self._writable.done():
            self._writable.set_result(None)
        self._writable = None
