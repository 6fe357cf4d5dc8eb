"""Notices an account that sends a run of spam, whichever workers its messages reach.

Each worker writes its latest outgoing spam into its own row of a table in shared memory, and reads all of the rows. So
there is no lock for a dying worker to keep. The table has only times and hashes, and lasts until the daemon stops.
"""

import mmap
import time

import numpy as np

from filterd import log, metrics
from filterd.config import Settings
from filterd.policy.report_addresses import STAND_IN
from filterd.values import Scored

ROW = 4096  # messages
ENTRY = np.dtype([("account", "i8"), ("time", "f8")])


class SpamRuns:
    def __init__(self, workers: int) -> None:
        self._table = np.frombuffer(mmap.mmap(-1, workers * ROW * ENTRY.itemsize), ENTRY).reshape(workers, ROW)
        self.worker = 0  # the daemon gives each its number

    def add(self, settings: Settings, login: str, scored: Scored) -> bool:
        """Take note of a message, and say whether it is part of a run."""
        envelope, result, now = scored.envelope, scored.result, time.monotonic()
        metrics.OUTGOING.inc(result.verdict)
        if set(envelope.recipients) == {STAND_IN}:  # to forward spam as a report is not to send it
            return False
        account = hash(settings.person(login))  # the workers are forks, so their hashes agree
        if result.verdict == "spam":
            row = self._table[self.worker]
            row[row["time"].argmin()] = account, now
        times = self._table["time"][self._table["account"] == account]
        count = int((times > now - settings.outgoing.window).sum())
        if count < settings.outgoing.spam_limit:
            return False
        if result.verdict == "spam":
            metrics.OUTGOING_RUN.inc()
            advice = "if the account is stolen, change its password and clear its mail from the queue"
            log.event("outgoing_spam", login=login, client=envelope.client, messages=count, advice=advice)
        return True
