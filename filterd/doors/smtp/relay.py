"""One message's way through the relay: its envelope in lock-step, and then the message.

A reply is the relay's own or a 4xx. If the relay hangs up while the client is slow, the envelope is given again on a
new connection. The message itself is offered only once, so filterd never makes a duplicate.
"""

import time
from collections.abc import Container, Iterable

from filterd.doors.smtp import client, data, metrics
from filterd.doors.smtp.path import EXTENSION_OF, Path
from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.relay_connection import RelayConnection, RelayError


class RelayTransaction:
    def __init__(self, pool: Pool, info: client.ClientInfo, offered: Container[str]) -> None:
        self.pool, self.info = pool, info
        self.offered = offered  # the extensions that the client was told of
        self.connection: RelayConnection | None = None
        self.accepted: list[str] = []  # the MAIL command, and each RCPT command that the relay took
        self.replies: list[str] = []  # the relay's latest, to tell them from our own

    async def mail(self, sender: Path) -> str:
        """Raises RelayError, as `rcpt` does."""
        command = sender.line("MAIL FROM")
        self.connection = self.pool.acquire(self.info)
        if self.connection:
            try:
                self._require_extensions(self.connection, sender)
                if not (reply := await self._begin(self.connection, command)).startswith("421"):
                    return self._record(command, reply)
            except RelayError as error:  # an idle connection may have been closed at this very moment
                if error.reason == "timeout":
                    raise
            self.close()
        self.connection = await self.pool.open(self.info)
        self._require_extensions(self.connection, sender)
        return self._record(command, await self._begin(self.connection, command))

    async def rcpt(self, recipient: Path) -> str:
        command, connection = recipient.line("RCPT TO"), await self._connected()
        self._require_extensions(connection, recipient)
        return self._record(command, await connection.ask(command))

    async def deliver(self, pieces: Iterable[bytes | memoryview], count: int) -> list[str]:
        """Send the message, and return `count` replies: one, or in LMTP one for each recipient."""
        started, replies = time.perf_counter(), []
        try:
            connection = await self._connected()
            reply = await connection.ask("DATA")
            self.replies = [reply]
            if not reply.startswith("354"):
                return [_one_of("45", reply)] * count
            for number, (block, is_last) in enumerate(data.blocks(pieces)):
                connection.write(block)
                if not is_last:
                    await connection.drain()
                    await self.pool.core.throttle.turn(number * data.BLOCK)
            connection.expect(count)
            try:
                await connection.read_replies(connection.settings.message_timeout)
            finally:  # in LMTP, those who were answered before a failure do have the message
                replies = self.replies = [_one_of("245", reply) for reply in connection.replies]
        except RelayError as error:
            return replies + [self.pool.failed(error)] * (count - len(replies))
        metrics.RELAY_DURATION.observe(time.perf_counter() - started)
        if replies[-1].startswith("2"):
            self.pool.release(connection)
            self.connection = None
        return replies

    def narrow(self, envelope: list[str]) -> None:
        """Have `deliver` start again, with these of the commands that the relay has accepted."""
        self.close()
        self.accepted = envelope

    def close(self) -> None:
        """End a transaction that is still open. Unlike RSET, this also clears the relay's count of errors."""
        if self.connection:
            self.connection.quit()
            self.connection = None

    def _require_extensions(self, connection: RelayConnection, path: Path) -> None:
        """The relay would refuse for good a parameter that the client sent only because we invited it."""
        for parameter in path.parameters:
            if (name := EXTENSION_OF[parameter]) not in connection.extensions and name in self.offered:
                raise RelayError("extension", f"the client was offered {name}, which the relay turns out to lack")

    async def _begin(self, connection: RelayConnection, command: str) -> str:
        if connection.settings.forward == "xforward":  # only for the relay's log, so mail goes on whatever the answer
            for line in client.commands("XFORWARD", self.info.attributes, connection.extensions.get("XFORWARD", "")):
                await connection.ask(line)
        return await connection.ask(command)

    def _record(self, command: str, reply: str) -> str:
        self.replies = [reply]
        if _one_of("245", reply).startswith("2"):
            self.accepted.append(command)
        return reply

    async def _connected(self) -> RelayConnection:
        if not self.connection or self.connection.error:
            self.connection = await self.pool.open(self.info)
            replies = [await self._begin(self.connection, self.accepted[0])]
            for command in self.accepted[1:]:
                replies.append(await self.connection.ask(command))
            if not all(reply.startswith("2") for reply in replies):
                raise RelayError("closed", "the relay hung up, and then refused the envelope that it had accepted")
        return self.connection


def _one_of(classes: str, reply: str) -> str:
    if reply[0] not in classes:
        raise RelayError("protocol", f"the relay's reply makes no sense here: {reply}")
    return reply
