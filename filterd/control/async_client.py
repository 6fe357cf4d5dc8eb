"""A worker's way to the Learner: the control socket, from an event loop. A thread would cost 150 us a request."""

import asyncio
from pathlib import Path

from filterd.control import client as control
from filterd.control.requests import REPORT_LIFE, Reply, Request
from filterd.errors import Unavailable

TIMEOUT = REPORT_LIFE + 5  # so a report that is given up here cannot overrule the next
LINES = 8  # requests at once, so that a search does not hold up a report

Line = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class AsyncClient:
    def __init__(self, state: Path) -> None:
        self.state = state
        self._idle: list[Line] = []
        self._free = asyncio.Semaphore(LINES)

    async def ask(self, request: Request[Reply]) -> Reply:
        try:
            async with asyncio.timeout(TIMEOUT), self._free:
                return control.reply_to(request, await self._send(control.frame(request)))
        except TimeoutError:
            raise Unavailable("the learner is busy; try again") from None
        except (OSError, EOFError):
            raise Unavailable(control.UNREACHABLE) from None

    async def _send(self, frame: bytearray) -> bytes:
        while self._idle:
            try:
                return await self._exchange(self._idle.pop(), frame)
            except (OSError, EOFError):  # to a Learner that has since been replaced
                continue
        with control.address(self.state) as name:
            line = await asyncio.open_unix_connection(name)
        return await self._exchange(line, frame)

    async def _exchange(self, line: Line, frame: bytearray) -> bytes:
        reader, writer = line
        try:
            if writer.is_closing():
                raise EOFError
            writer.write(frame)
            answer = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
        except BaseException:
            writer.close()  # or a late answer would be taken for that of the next request
            raise
        self._idle.append(line)
        return answer
