"""The SMTP and LMTP proxy. It has no queue: the client hears 250 only after the relay has said it.

A message passes through `connection` (the client's socket), `session` (its commands), `upload`, `transaction` (the
verdict, or `reports`), `relay` (the dialogue with the mail server) and a `relay_connection`, which comes from the
`pool` or from a new `handshake`. The parsers `path`, `data` and `client` do no I/O. `delivery` is a second door
that is made of the same parts.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator

from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.session import LmtpSession, Session
from filterd.worker.core import Core
from filterd.worker.serving import serving


def serve(core: Core, listener: socket.socket) -> contextlib.AbstractAsyncContextManager[None]:
    return serve_with(LmtpSession if core.settings.smtp.protocol == "lmtp" else Session, Pool(core), listener)


@contextlib.asynccontextmanager
async def serve_with(session_type: type[Session], pool: Pool, listener: socket.socket) -> AsyncIterator[None]:
    sessions: set[Session] = set()
    try:
        async with serving(listener, lambda: session_type(pool, sessions), sessions):
            yield
    finally:
        await asyncio.gather(*(session.task for session in sessions if session.task), return_exceptions=True)
        pool.close()
