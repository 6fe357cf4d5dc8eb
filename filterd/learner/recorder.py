"""Writes the history from what the workers have scored, and keeps it within its bounds. Mail never waits for it."""

import threading
import time
from collections.abc import Callable

from filterd import log, metrics
from filterd.errors import FilterdError
from filterd.store.history import History
from filterd.values import Scored

INTERVAL = 0.1  # seconds between writes


class Recorder:
    def __init__(self, history: History, collect: Callable[[], list[bytes]]) -> None:
        """`collect` gives what has been scored since it was last called."""
        self.history, self.collect = history, collect
        self.lock = threading.Lock()
        self.alarm = log.Alarm("history", effect="mail flows, but cannot be reviewed or reported by id")

    def flush(self) -> None:
        """Afterwards the history has all that this host scored before the call, unless it cannot be written."""
        with self.lock:
            if batch := self.collect():
                try:
                    self.history.record(batch)
                    self.alarm.clear()
                except FilterdError as error:
                    metrics.WRITE_FAILURES.inc("history")
                    metrics.HISTORY_DROPPED.inc(by=len(batch))
                    self.alarm.sound(error)

    def find(self, id: str, *, patiently: bool) -> Scored | None:
        """With `patiently`, wait for another host that may have scored the message a moment ago."""
        self.flush()
        scored = self.history.find(id)
        if not scored and patiently and self.history.database.is_shared:
            time.sleep(5 * INTERVAL)
            scored = self.history.find(id)
        return scored
