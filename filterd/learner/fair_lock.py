"""A lock that is given in order of arrival, so that a long job which lets go between its pages lets others in."""

import collections
import contextlib
import threading
from collections.abc import Iterator

from filterd.errors import Unavailable


class FairLock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._queue: collections.deque[threading.Lock] = collections.deque()  # the first holds the lock

    @contextlib.contextmanager
    def take(self, timeout: float = -1) -> Iterator[None]:
        """Wait for those who came earlier: for ever, or for `timeout` seconds."""
        ticket = threading.Lock()
        with self._guard:
            if self._queue:
                ticket.acquire()
            self._queue.append(ticket)
        try:
            if not ticket.acquire(timeout=timeout):
                raise Unavailable("the learner is busy; try again")
            yield
        finally:
            with self._guard:
                was_held = self._queue[0] is ticket
                self._queue.remove(ticket)
                if was_held and self._queue:
                    self._queue[0].release()
