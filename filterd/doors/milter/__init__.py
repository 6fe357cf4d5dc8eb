"""The milter door, for Postfix and Sendmail: it has the server edit the verdict fields, or refuse the message.

When a connection ends early the server falls back on its default action, which is usually to accept. So nothing that
the sender of a message can do, by its size or by taking their time, ends a connection here.
"""

import socket
import time
from typing import Any

from msgspec.structs import replace

from filterd.doors.milter import frames
from filterd.doors.milter.session import Message, Session
from filterd.policy.decision import Arrival
from filterd.worker.budget import SMTP_REPLIES, OverLimit
from filterd.worker.connection import Connection


class Milter(Connection):
    door = "milter"

    def connection_made(self, transport: Any) -> None:
        self.session = Session(self.reservation, self._note_refusal)
        # A resting connection has no time limit, so this is what notices a server that has vanished.
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        super().connection_made(transport)

    def receive(self, data: bytes) -> None:
        session = self.session
        if replies := session.feed(data):
            self.write(replies)
        self.since = None if session.is_resting else self.since or time.monotonic()
        if session.has_quit:
            self.transport.close()
        elif session.message and session.message.is_complete:
            self.work(self._answer(session.message), session.unread())
        elif self.client and not replies:
            # With no reply to carry it, our ACK would be put off, and the server's next write waits for it.
            # Measured with Postfix: 47 ms a message without this, and 10 ms with it.
            self.transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def pause_writing(self) -> None:
        self.transport.abort()  # a mail server reads each reply before it sends more, so none can pile up

    def evict(self, error: OverLimit) -> None:
        if message := self.session.message:
            message.limit = error.limit

    def is_busy(self) -> bool:
        return self.session.message is not None or not self.session.is_resting

    def _note_refusal(self, message: Message, recipients: list[str], reply: str) -> None:
        if not message.login:
            envelope = replace(message.envelope, recipients=tuple(recipients))
            self.core.turn_away(envelope, reply, "relay" if reply else "", message.attempts)

    async def _answer(self, message: Message) -> None:
        self.write(await self._respond(message))
        self.session.reset()
        self.since = None

    async def _respond(self, message: Message) -> bytes:
        core = self.core
        if message.login and message.limit == "buffered":  # a user's own mail does not wait for room to score it
            return frames.CONTINUE
        if message.limit == "buffered":
            core.turn_away(message.envelope, SMTP_REPLIES["buffered"], "filterd")
            return frames.refusal(SMTP_REPLIES["buffered"])
        # Mail over `message_size` is judged by as much as was kept: the server has already agreed to take that size.
        arrival = Arrival(verdict_fields=message.verdict_fields, login=message.login)
        decision = await core.check(self.reservation.take(), message.envelope, arrival)
        core.attempts.name(message.attempts, decision.scored.mail)
        if decision.action == "reject":
            core.finish(decision, decision.fate_if_refused, decision.reply)
            return frames.refusal(decision.reply)
        removals = [frames.removals(name, count) for name, count in decision.removals.items()]
        insertions = [frames.insertion(name, value) for name, value in reversed(decision.fields)]
        # A milter is not told what the server then replies. The queue id leads to the rest in the server's log.
        core.finish(decision, "delivered", message.queue_id and f"passed on with queue id {message.queue_id}")
        return b"".join([*removals, *insertions, frames.CONTINUE])


serve = Milter.serve
