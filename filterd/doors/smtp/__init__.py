"""The SMTP and LMTP proxy. It has no queue: the client hears 250 only after the relay has said it.

A message passes through `connection` (the client's socket), `session` (its commands), `upload`, `transaction` (the
verdict, or `reports`), `relay` (the dialogue with the mail server) and a `link` from the `pool`. The parsers `path`,
`data` and `client` do no I/O.
"""

import asyncio
import contextlib
import math
import socket
import time
from collections.abc import AsyncIterator

from filterd.core import Core
from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.session import Session

TICK = 0.5  # seconds between looks at the time limits, all of which are whole seconds
GRACE = 25  # seconds for deliveries under way at shutdown
PATIENCE = 5  # seconds of silence, at shutdown, after which a client's message no longer counts as under way
GOODBYE = "421 4.3.2 Shutting down; try again later"

Sessions = dict[Session, asyncio.Task[None]]


@contextlib.asynccontextmanager
async def serve(core: Core, listener: socket.socket) -> AsyncIterator[None]:
    pool = Pool(core)
    sessions: Sessions = {}
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Session(pool, sessions), sock=listener, backlog=socket.SOMAXCONN)
    clock = loop.create_task(_keep_time(pool, sessions))
    try:
        yield
    finally:
        server.close()
        await _drain(pool, sessions)
        clock.cancel()


async def _keep_time(pool: Pool, sessions: Sessions) -> None:
    while True:
        await asyncio.sleep(TICK)
        now = time.monotonic()
        pool.tick(now)
        for session in sessions:
            session.tick(now)


async def _drain(pool: Pool, sessions: Sessions) -> None:
    end = time.monotonic() + GRACE
    while sessions and (now := time.monotonic()) < end:
        for session in sessions:
            if not session.is_working and (not session.transaction or now - session.heard > PATIENCE):
                session.hang_up(GOODBYE)
        await asyncio.sleep(0.02)
    for session, task in sessions.items():
        session.hang_up(GOODBYE)
        task.cancel()
    pool.tick(math.inf)
    await asyncio.gather(*sessions.values(), return_exceptions=True)
