"""The SMTP and LMTP proxy. It has no queue: the client hears 250 only after the relay has said it.

A message passes through `connection` (the client's socket), `session` (its commands), `upload`, `transaction` (the
verdict, or `reports`), `relay` (the dialogue with the mail server) and a `relay_connection`, which comes from the
`pool` or from a new `handshake`. The parsers `path`, `data` and `client` do no I/O.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator

from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.session import LmtpSession, Session
from filterd.worker.core import Core
from filterd.worker.serving import serving


@contextlib.asynccontextmanager
async def serve(core: Core, listener: socket.socket) -> AsyncIterator[None]:
    pool = Pool(core)
    sessions: set[Session] = set()

    def accept() -> Session:
        return (LmtpSession if core.settings.smtp.protocol == "lmtp" else Session)(pool, sessions)

    try:
        async with serving(listener, accept, sessions):
            yield
    finally:
        await asyncio.gather(*(session.task for session in sessions if session.task), return_exceptions=True)
        pool.close()
