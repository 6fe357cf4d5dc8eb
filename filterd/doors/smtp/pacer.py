"""Large messages take turns, a block at a time, so that however many there are they delay other mail like one."""

import asyncio
from collections import deque


class Pacer:
    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()

    def next(self) -> asyncio.Future[None]:
        """One of these futures is done in each round of the event loop, in order."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._give)
        self._waiting.append(loop.create_future())
        return self._waiting[-1]

    def _give(self) -> None:
        turn = self._waiting.popleft()
        if not turn.cancelled():
            turn.set_result(None)
        if self._waiting:
            turn.get_loop().call_soon(self._give)
