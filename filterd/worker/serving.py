"""How a door that listens holds its clients: one clock for their time limits, and a stop that lets mail finish."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Callable, Collection
from typing import Protocol

from filterd import metrics
from filterd.config import Limits

TICK = 0.5  # seconds between checks of all clients
GRACE = 25  # seconds for mail under way when the daemon stops, within the supervisor's STOP_TIMEOUT


class Client(Protocol):
    def tick(self, now: float) -> None:
        """End the connection if it is `overdue`."""

    def wind_down(self, now: float) -> None:
        """The daemon is stopping. End the connection unless a message is under way."""

    def drop(self) -> None:
        """End the connection now."""


@contextlib.asynccontextmanager
async def serving(
    listener: socket.socket,
    connection: Callable[[], asyncio.Protocol],
    clients: Collection[Client],
) -> AsyncIterator[None]:
    """A connection is among `clients` until it has ended, and puts itself there."""

    async def keep_time() -> None:
        while True:
            await asyncio.sleep(TICK)
            now = time.monotonic()
            for client in list(clients):
                client.tick(now)

    server = await asyncio.get_running_loop().create_server(connection, sock=listener, backlog=socket.SOMAXCONN)
    clock = asyncio.create_task(keep_time())
    try:
        yield
    finally:
        server.close()
        end = time.monotonic() + GRACE
        while clients and (now := time.monotonic()) < end:
            await asyncio.sleep(0.02)
            for client in list(clients):
                client.wind_down(now)
        for client in list(clients):
            client.drop()
        clock.cancel()


def overdue(limits: Limits, silence: float, duration: float) -> str:
    """The limit, if any, that a client has passed by being silent so long or taking so long. It is counted."""
    limit = "idle_time" if silence > limits.idle_time else "message_time" if duration > limits.message_time else ""
    if limit:
        metrics.LIMITED.inc(limit)
    return limit


def address_of(transport: asyncio.BaseTransport) -> str:
    """The client's IP address. On a Unix socket it has none."""
    peer = transport.get_extra_info("peername")
    return peer[0] if isinstance(peer, tuple) else ""
