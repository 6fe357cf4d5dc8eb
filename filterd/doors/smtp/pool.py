"""A worker's idle connections to the relay, and what it knows of the relay's extensions.

A connection comes back only when it is new or has just delivered a message. After XCLIENT or a PROXY header it stands
for one client, and serves no other.
"""

import asyncio
import time

from filterd import log
from filterd.config.smtp import Smtp
from filterd.config.tls import Tls
from filterd.doors.smtp import handshake, metrics
from filterd.doors.smtp.client import ClientInfo
from filterd.doors.smtp.relay_connection import RelayConnection, RelayError
from filterd.worker.core import Core

IDLE_TIMEOUT = 2  # seconds, as Postfix's smtp_connection_cache_time_limit: each ties up a process of the relay
EXTENSIONS_TTL = 60  # seconds


class Pool:
    def __init__(self, core: Core) -> None:
        self.core = core
        self._idle: dict[RelayConnection, asyncio.TimerHandle] = {}  # the most recent last
        # Until the relay answers, all is offered: a client bounces mail that needs what is missing, but retries a 4xx.
        self._extensions = dict.fromkeys(["SIZE", "8BITMIME", "SMTPUTF8", "DSN"], "")
        self._known_until = 0.0
        self._settings = core.settings
        self._asking = asyncio.Lock()

    @property
    def smtp(self) -> Smtp:
        """The door's settings, which a reload replaces."""
        return self.core.settings.smtp

    @property
    def tls(self) -> Tls:
        return self.core.tls

    async def open(self, client: ClientInfo) -> RelayConnection:
        connection = await handshake.connect(self.smtp, self.tls.relay, client)
        self._extensions, self._known_until = connection.extensions, time.monotonic() + EXTENSIONS_TTL
        return connection

    def acquire(self, client: ClientInfo) -> RelayConnection | None:
        for each in reversed(self._idle):
            if each.client in (None, client) and not each.error and each.settings == self.smtp:
                self._idle.pop(each).cancel()
                return each
        return None

    def release(self, connection: RelayConnection) -> None:
        self._idle[connection] = asyncio.get_running_loop().call_later(IDLE_TIMEOUT, self._discard, connection)

    def close(self, client: ClientInfo | None = None) -> None:
        """Close the idle connections that stand for this client, or all of them."""
        for connection in [each for each in self._idle if client in (None, each.client)]:
            self._discard(connection)

    def _discard(self, connection: RelayConnection) -> None:
        self._idle.pop(connection).cancel()
        connection.quit()

    def failed(self, error: RelayError) -> str:
        """Count and log a failure, and give the reply for the client."""
        if error.refusal:
            return error.refusal
        self._known_until = 0.0  # it may come back changed
        metrics.RELAY_FAILURES.inc(error.reason)
        log.event("relay_failed", relay=str(self.smtp.relay), reason=error.reason, cause=str(error))
        return "451 4.4.1 The mail server is not available; try again later"

    async def extensions(self, client: ClientInfo) -> dict[str, str]:
        """What the relay offers, or last offered. However many clients wait for this, the relay is asked once."""
        if self._settings is not self.core.settings:  # a reload may have named another relay
            self._settings, self._known_until = self.core.settings, 0.0
        if (asked := time.monotonic()) <= self._known_until:
            return self._extensions
        async with self._asking:
            if asked > self._known_until:
                try:
                    async with asyncio.timeout(self.smtp.command_timeout / 10):
                        self.release(await self.open(client))
                except (RelayError, TimeoutError):  # it is counted if it also stops a message
                    self._known_until = time.monotonic()
        return self._extensions
