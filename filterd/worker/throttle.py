"""Large messages take turns, a block at a time, so that however many there are they delay other mail like one.

While small mail flows, the turns are spaced out. Moving large messages then takes a small share of the time of the
worker and of the relay, and no queue builds up behind them.
"""

import asyncio
import time
from collections import deque

from filterd.worker.budget import ORDINARY

FULL_READ = 32 * 1024  # a read of more than this is probably followed by another
SPACING = 0.003  # seconds between two blocks of one message; at 0.001, the worst waits of other mail double
QUIET_PERIOD = 0.05  # seconds without a small message, after which large ones move at full speed


class Throttle:
    def __init__(self) -> None:
        self.last_small = 0.0  # when such a message was read, by time.perf_counter
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def turn(self, size: int) -> None:
        """Wait to move the next block of a message, of which `size` bytes have been moved."""
        if size > ORDINARY:
            await self._next()

    def after_reading(self, block: bytes, size: int, transport: asyncio.Transport) -> None:
        """The same for a socket. Left alone, the loop would go on reading it, up to 32 times, before any other."""
        if size > ORDINARY and len(block) > FULL_READ and not transport.is_closing():
            transport.pause_reading()
            self._next().add_done_callback(lambda _: None if transport.is_closing() else transport.resume_reading())

    def _next(self) -> asyncio.Future[None]:
        """These futures are done in order, and at most one in each round of the event loop."""
        loop = asyncio.get_running_loop()
        self._waiting.append(loop.create_future())
        if len(self._waiting) == 1:
            self._plan(loop)
        return self._waiting[-1]

    def _plan(self, loop: asyncio.AbstractEventLoop) -> None:
        """Those who wait share the spacing. Or else enough of them would slow each one past the relay's timeout."""
        is_flowing = time.perf_counter() - self.last_small < QUIET_PERIOD
        loop.call_later(SPACING / len(self._waiting) if is_flowing else 0, self._give)

    def _give(self) -> None:
        turn = self._waiting.popleft()
        if not turn.cancelled():
            turn.set_result(None)
        if self._waiting:
            self._plan(turn.get_loop())
