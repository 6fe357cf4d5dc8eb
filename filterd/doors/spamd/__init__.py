"""The spamd door, for spamc, Exim and Haraka: one request a connection, for a verdict or to make a report."""

import asyncio
from typing import Any

from filterd.doors.spamd import replies
from filterd.doors.spamd.request import Request, arrival_of, inflate, unwrap
from filterd.errors import Refused
from filterd.values import LABELS, Action, user
from filterd.worker.budget import Reservation
from filterd.worker.connection import Connection, Malformed


class Spamd(Connection):
    door = "spamd"
    request: Request | None  # None once nothing more is wanted from the client

    def connection_made(self, transport: Any) -> None:
        self.request = Request(self.reservation)
        super().connection_made(transport)

    def receive(self, data: bytes) -> None:
        if self.request and self.request.feed(data):
            self._begin(self.request)

    def end(self) -> None:
        if self.request and self.request.end():
            self._begin(self.request)
        else:
            self.transport.close()

    def refuse(self, error: Exception) -> None:
        self._answer_early(replies.failure(error))

    def is_busy(self) -> bool:
        return bool(self.reservation.size or (self.request and self.request.verb))

    def _begin(self, request: Request) -> None:
        self.request = None
        if request.verb in ("PING", "SKIP"):
            self._answer_early(replies.PONG if request.verb == "PING" else b"")
        else:
            self.work(self._answer(request))

    def _answer_early(self, reply: bytes) -> None:
        """Let the client finish: closing on unread bytes resets the connection, and the reply would be lost."""
        self.request = None
        self.reservation.release()
        self.write(reply)
        if not self.transport.is_closing():
            self.transport.write_eof()

    async def _answer(self, request: Request) -> None:
        core, raw = self.core, self.reservation.take()
        if "compress" in request.headers:
            raw = await self._inflate(raw)
        if request.verb == "TELL":
            if not (core.settings.spamd and core.settings.spamd.allow_tell):
                raise Refused("reports are off; see spamd.allow_tell")
            action = _action(request.headers)
            receipt = await core.report(raw, action, user(request.headers.get("user", "")))
            pieces: list[bytes | memoryview] = [replies.told(action, receipt)]
        else:
            message, envelope = unwrap(request, raw)
            decision = await core.check(message, envelope, arrival_of(message, envelope))
            core.finish(decision)
            pieces = replies.verdict(request, raw, decision)
        if not self.transport.is_closing():
            self.transport.writelines(pieces)
            self.transport.close()

    async def _inflate(self, packed: bytes) -> bytes:
        held, self.reservation = self.reservation, Reservation(self.core.budget)
        try:
            for piece in inflate(packed):
                self.reservation.write(piece)
                await asyncio.sleep(0)  # the other connections' turn
        finally:
            held.release()
        return self.reservation.take()


def _action(headers: dict[str, str]) -> Action:
    """What a TELL asks for. filterd has no remote database, so "remote" is passed over."""
    learns, forgets = ("local" in headers.get(name, "").lower() for name in ("set", "remove"))
    label = next((label for label in LABELS if label == headers.get("message-class", "").lower()), None)
    if learns == forgets or (learns and not label):
        raise Malformed("TELL needs either Set: local with Message-class: spam or ham, or Remove: local")
    return label if learns else "take-back"


serve = Spamd.serve
