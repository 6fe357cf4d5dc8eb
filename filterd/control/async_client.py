"""A worker's way to the Learner. Each request has a connection of its own."""

import asyncio
import contextlib
from pathlib import Path

from filterd.control.client import UNREACHABLE, reply_to
from filterd.control.requests import REPORT_LIFE, Reply, Request
from filterd.control.wire import HEAD, frame, socket_address
from filterd.errors import Unavailable

TIMEOUT = REPORT_LIFE + 5  # so a report that is given up here cannot overrule the next
CONNECTIONS = 8  # at once, so that a search does not hold up a report


class AsyncClient:
    def __init__(self, state: Path) -> None:
        self.state = state
        self._free = asyncio.Semaphore(CONNECTIONS)

    async def ask(self, request: Request[Reply]) -> Reply:
        try:
            async with asyncio.timeout(TIMEOUT), self._free:
                with socket_address(self.state) as name:
                    reader, writer = await asyncio.open_unix_connection(name)
                with contextlib.closing(writer):
                    writer.write(frame(request))
                    size = int.from_bytes(await reader.readexactly(HEAD))
                    return reply_to(request, await reader.readexactly(size))
        except TimeoutError:
            raise Unavailable("the learner is busy; try again") from None
        except (OSError, EOFError):
            raise Unavailable(UNREACHABLE) from None
