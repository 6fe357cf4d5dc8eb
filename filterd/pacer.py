"""Large messages take turns, a block at a time, so that however many there are they delay other mail like one.

While ordinary mail flows, the turns are spaced out. A worker then spends under a third of its time on moving large
messages, and no queue builds up behind them.
"""

import asyncio
import time
from collections import deque

BULKY = 32 * 1024  # a read of more than this is probably followed by another
SPACING = 0.001  # seconds; a block of 256 KB takes 0.3 ms
MEMORY = 0.05  # seconds after an ordinary message for which another is expected


class Pacer:
    def __init__(self) -> None:
        self.last_ordinary = 0.0  # when such a message was read, by time.perf_counter
        self._waiting: deque[asyncio.Future[None]] = deque()

    def next(self) -> asyncio.Future[None]:
        """These futures are done in order, and at most one in each round of the event loop."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            self._plan(loop)
        self._waiting.append(loop.create_future())
        return self._waiting[-1]

    def after_reading(self, size: int, transport: asyncio.Transport) -> None:
        """Left alone, the loop would go on reading a socket, up to 32 times, before any other."""
        if size > BULKY and not transport.is_closing():
            transport.pause_reading()
            self.next().add_done_callback(lambda _: None if transport.is_closing() else transport.resume_reading())

    def _plan(self, loop: asyncio.AbstractEventLoop) -> None:
        loop.call_later(SPACING if time.perf_counter() - self.last_ordinary < MEMORY else 0, self._give)

    def _give(self) -> None:
        turn = self._waiting.popleft()
        if not turn.cancelled():
            turn.set_result(None)
        if self._waiting:
            self._plan(turn.get_loop())
