"""A lock that is taken in turns. With a plain one, a job that lets go between its pages has it back at once."""

import collections
import contextlib
import threading
from collections.abc import Iterator

from filterd.errors import Unavailable


class FairLock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._queue: collections.deque[threading.Lock] = collections.deque()  # the first has the turn

    @contextlib.contextmanager
    def take(self, patience: float = -1) -> Iterator[None]:
        """Wait for those who came earlier: for ever, or for `patience` seconds."""
        ticket = threading.Lock()
        with self._guard:
            if self._queue:
                ticket.acquire()
            self._queue.append(ticket)
        try:
            if not ticket.acquire(timeout=patience):
                raise Unavailable("the learner is busy; try again")
            yield
        finally:
            with self._guard:
                had_turn = self._queue[0] is ticket
                self._queue.remove(ticket)
                if had_turn and self._queue:
                    self._queue[0].release()
