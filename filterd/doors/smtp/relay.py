"""One message's way through the relay: its envelope in lock-step, and then the message.

A reply is the relay's own or a 4xx. If the relay hangs up while the client is slow, the envelope is given again on a
new link. The message itself is offered only once, so filterd never makes a duplicate.
"""

import math
import time
from collections.abc import Container, Iterable

from filterd.doors.smtp import client, data, metrics
from filterd.doors.smtp.link import Link, RelayError
from filterd.doors.smtp.path import EXTENSION_OF, Path
from filterd.doors.smtp.pool import Origin, Pool


class Relay:
    def __init__(self, pool: Pool, origin: Origin, offered: Container[str]) -> None:
        self.pool, self.origin = pool, origin
        self.offered = offered  # the extensions that the client was told of
        self.link: Link | None = None
        self.accepted: list[str] = []  # the MAIL command, and each RCPT command that the relay took

    async def mail(self, sender: Path) -> str:
        """Raises RelayError, as `rcpt` does."""
        command, deadline = sender.line("MAIL FROM"), self._deadline()
        self.link = self.pool.take(self.origin, deadline)
        if self.link:
            try:
                self._require_extensions(self.link, sender)
                if not (reply := await self._begin(self.link, command)).startswith("421"):
                    return self._note(self.link, command, reply)
            except RelayError as error:  # a kept link may have been closed at this very moment
                if error.reason == "timeout":
                    raise
            self.close()
        self.link = await self.pool.open(self.origin, deadline)
        self._require_extensions(self.link, sender)
        return self._note(self.link, command, await self._begin(self.link, command))

    async def rcpt(self, recipient: Path) -> str:
        command, link = recipient.line("RCPT TO"), self._live() or await self._reopen()
        self._require_extensions(link, recipient)
        return self._note(link, command, (await link.ask(command))[0])

    async def deliver(self, pieces: Iterable[bytes | memoryview], count: int) -> list[str]:
        """Send the message, and return `count` replies: one, or in LMTP one for each recipient."""
        started, replies = time.perf_counter(), []
        try:
            link = self._live() or await self._reopen()
            (reply,) = await link.ask("DATA")
            if not reply.startswith("354"):
                return [_one_of("45", reply)] * count
            for number, (block, is_last) in enumerate(data.blocks(pieces)):
                if not is_last:
                    await link.stream(block)
                    await self.pool.core.pacer.turn(number * data.BLOCK)
                    link.deadline = self._deadline()
            link.deadline = time.monotonic() + self.pool.core.settings.smtp.message_timeout
            answer = link.send(block, count)
            try:
                await answer
            finally:  # in LMTP, those who were answered before a failure do have the message
                replies = [_one_of("245", reply) for reply in link.replies]
        except RelayError as error:
            return replies + [self.pool.failed(error)] * (count - len(replies))
        metrics.RELAY_DURATION.observe(time.perf_counter() - started)
        if replies[-1].startswith("2"):
            self.pool.keep(link, self.origin)
            self.link = None
        return replies

    def close(self) -> None:
        """End a transaction that is still open. Unlike RSET, this also clears the relay's count of errors."""
        if self.link:
            self.link.quit()
            self.link = None

    def _require_extensions(self, link: Link, path: Path) -> None:
        """The relay would refuse for good a parameter that the client sent only because we invited it."""
        for parameter in path.parameters:
            if (name := EXTENSION_OF[parameter]) not in link.extensions and name in self.offered:
                raise RelayError("extension", f"the client was offered {name}, which the relay turns out to lack")

    async def _begin(self, link: Link, command: str) -> str:
        commands = [command]
        if self.origin.attributes and self.pool.core.settings.smtp.forward == "xforward":
            # XFORWARD is only for the relay's log, so mail goes on whatever the answer to it.
            commands[:0] = client.commands("XFORWARD", self.origin.attributes, link.extensions.get("XFORWARD", ""))
        while len(commands) > 1 and "PIPELINING" not in link.extensions:
            await link.ask(commands.pop(0))
        return (await link.ask(*commands))[-1]

    def _note(self, link: Link, command: str, reply: str) -> str:
        link.deadline = math.inf  # it is the client's turn
        if _one_of("245", reply).startswith("2"):
            self.accepted.append(command)
        return reply

    def _live(self) -> Link | None:
        if not self.link or self.link.error:
            return None
        self.link.deadline = self._deadline()
        return self.link

    async def _reopen(self) -> Link:
        self.link = link = await self.pool.open(self.origin, self._deadline())
        replies = [await self._begin(link, self.accepted[0])]
        for command in self.accepted[1:]:
            replies += await link.ask(command)
        if not all(reply.startswith("2") for reply in replies):
            raise RelayError("closed", "the relay hung up, and then refused the envelope that it had accepted")
        return link

    def _deadline(self) -> float:
        return time.monotonic() + self.pool.core.settings.smtp.command_timeout


def _one_of(classes: str, reply: str) -> str:
    if reply[0] not in classes:
        raise RelayError("protocol", f"the relay's reply makes no sense here: {reply}")
    return reply
