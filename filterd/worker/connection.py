"""A connection that keeps to the limits, for doors that parse their own protocol.

A connection is counted in the budget, works on one message at a time, reads no further ahead meanwhile, and gives
its memory back however it ends. Whatever goes wrong in one ends that one alone.
"""

import asyncio
import contextlib
import socket
import time
from collections.abc import Coroutine
from typing import Any, ClassVar

from filterd import log, metrics
from filterd.errors import FilterdError, Unavailable
from filterd.worker.budget import OverLimit, Reservation
from filterd.worker.core import Core
from filterd.worker.serving import address_of, overdue, serving

# A client here is a mail server, which passes mail unfiltered if it is turned away. So it has no limit of its own.
MAIL_SERVER = ""


class Malformed(FilterdError):
    """The client does not keep to the protocol. The text never quotes what it sent."""


class Connection(asyncio.Protocol):
    door: ClassVar[str]
    transport: asyncio.Transport

    def __init__(self, core: Core, connections: set["Connection"]) -> None:
        self.core = core
        self.connections = connections
        self.reservation = Reservation(core.budget)
        self.client: str | None = None  # the peer's address, once it is admitted
        self.heard = time.monotonic()
        self.since: float | None = self.heard  # when the client began what it must finish; None while it may rest
        self._task: asyncio.Task[None] | None = None
        self._held = b""
        self._received = 0  # bytes since the last message, kept or not
        self._has_ended = self._is_lost = False

    @classmethod
    def serve(cls, core: Core, listener: socket.socket) -> contextlib.AbstractAsyncContextManager[None]:
        connections: set[Connection] = set()
        return serving(listener, lambda: cls(core, connections), connections)

    def receive(self, data: bytes) -> None:
        """Take the next bytes. This is not called during `work`."""
        raise NotImplementedError

    def end(self) -> None:
        """The client will send no more."""
        self.transport.close()

    def refuse(self, error: Exception) -> None:
        """End the connection, and tell the client why if the protocol has a way."""
        self.transport.close()

    def evict(self, error: OverLimit) -> None:
        """The message's memory has gone to another."""
        if self.transport.is_closing():  # the client does not read its reply
            self.drop()
        else:
            self._fail(error)

    def is_busy(self) -> bool:
        """Whether a stopping daemon should wait for this connection."""
        return True

    def work(self, job: Coroutine[Any, Any, None], unread: bytes = b"") -> None:
        """Run the job to its end, even if the client leaves. The bytes not yet read, and any more, wait for it."""
        self._task, self._received = asyncio.create_task(self._run(job)), 0
        self.reservation.on_evict = None
        self._hold(unread)

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        if self.core.budget.admit(MAIL_SERVER, self.door):
            self.reservation.on_evict = self.evict
            self.client = address_of(transport)
            self.connections.add(self)
        else:
            self.refuse(Unavailable("too many connections; try again"))
            transport.close()

    def data_received(self, data: bytes) -> None:
        self.heard = time.monotonic()
        if self._task:
            self._hold(data)
            return
        self._received += len(data)
        try:
            self.receive(data)
        except Exception as error:
            self._fail(error)
        if not self._task:
            self.core.throttle.after_reading(data, self._received, self.transport)

    def eof_received(self) -> bool:
        self._has_ended = True
        if not self._task:
            try:
                self.end()
            except Exception as error:
                self._fail(error)
        return True  # the reply may still be to come

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_lost = True
        if self.client is not None and not self._task:
            self.reservation.release()
            self.reservation.on_evict = None  # or only the collector could free the message
            self.core.budget.leave(MAIL_SERVER, self.door)
            self.connections.remove(self)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def tick(self, now: float) -> None:
        if (
            self.since is not None
            and not self._task
            and overdue(self.core.settings.limits, now - self.heard, now - self.since)
        ):
            self.drop()

    def wind_down(self, now: float) -> None:
        if not self.is_busy():
            self.transport.close()

    def drop(self) -> None:
        self.transport.abort()

    async def _run(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            await job
        except Exception as error:
            self._fail(error)
        self._task, self.reservation.on_evict = None, self.evict
        if self._is_lost:
            self.connection_lost(None)
        elif not self.transport.is_closing():
            if held := self._held:
                self._held = b""
                self.data_received(held)
            if self._has_ended:
                self.eof_received()
            elif held and not self._held and not self.transport.is_closing():
                self.transport.resume_reading()

    def _hold(self, data: bytes) -> None:
        self._held += data
        if self._held and not self._has_ended and not self.transport.is_closing():
            self.transport.pause_reading()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, Malformed):
            metrics.PROTOCOL_ERRORS.inc(self.door)
        if isinstance(error, FilterdError | OverLimit):
            log.event("request_refused", door=self.door, client=self.client, cause=str(error))
        else:
            log.fault("a request failed", error, door=self.door)
        self.refuse(error)
        if self._has_ended:
            self.transport.close()
