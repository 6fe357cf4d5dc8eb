"""Writes the history from what the workers have scored, and always before reading it. Mail never waits for it."""

import time
from collections.abc import Callable

from filterd import log, metrics
from filterd.errors import FilterdError, Unavailable
from filterd.learner.fair_lock import FairLock
from filterd.store.history import History, count_messages
from filterd.values import Scored

INTERVAL = 0.1  # seconds between writes
TIMEOUT = 2  # seconds that a report waits for a write, which `erase` can hold up for as long as it copies the history


class HistoryWriter:
    def __init__(self, history: History, collect: Callable[[], list[bytes]]) -> None:
        """`collect` gives what has been scored since it was last called."""
        self.history, self.collect = history, collect
        self.lock = FairLock()
        self.alarm = log.Alarm("history", effect="mail flows, but cannot be reviewed or reported by id")

    def flush(self, timeout: float = -1) -> None:
        """Afterwards the history has all that this host scored before the call, unless it cannot be written."""
        with self.lock.take(timeout):
            if batch := self.collect():
                try:
                    self.history.record(batch)
                    self.alarm.clear()
                except FilterdError as error:
                    metrics.WRITE_FAILURES.inc("history")
                    metrics.HISTORY_DROPPED.inc(by=count_messages(batch))
                    self.alarm.sound(error)

    def flushed(self) -> History:
        self.flush()
        return self.history

    def find(self, id: str, *, wait: bool) -> list[Scored]:
        """With `wait`, wait for another host that may have scored the message a moment ago."""
        try:
            self.flush(TIMEOUT)
        except Unavailable:
            if deliveries := self.history.find(id):
                return deliveries
            raise
        deliveries = self.history.find(id)
        if not deliveries and wait and self.history.database.is_shared:
            time.sleep(5 * INTERVAL)
            deliveries = self.history.find(id)
        return deliveries
