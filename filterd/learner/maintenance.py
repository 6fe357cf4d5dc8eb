"""What the Learner does unasked: it follows the ledger, keeps the state within its bounds, and sets the gauges."""

import threading
import time

from filterd import log, metrics
from filterd.config import Settings
from filterd.control.requests import Selection
from filterd.errors import FilterdError, Unusable
from filterd.learner.personal import PersonalFollower
from filterd.learner.reports import ReportPolicy
from filterd.store import files, state
from filterd.store.history import History
from filterd.values import LABELS

RETRACTED_LIFE = 3600  # seconds for which a retracted report is kept, so that other hosts need not replay


class Maintenance:
    def __init__(
        self, settings: Settings, policy: ReportPolicy, history: History | None, personal: PersonalFollower
    ) -> None:
        """Catch up with the ledger. One that is only unavailable is no error."""
        self.policy, self.follower, self.ledger = policy, policy.follower, policy.follower.ledger
        self.settings, self.history, self.personal = settings, history, personal
        self.alarm = log.Alarm("ledger", effect="mail is scored as before, and reports get a temporary failure")
        self.long_job = threading.Lock()  # compaction must not pull reports from under one
        metrics.LEDGER_LAG.set(time.time())
        metrics.SNAPSHOT_AGE.set(time.time())
        self.follow(is_starting=True)

    def follow(self, *, is_starting: bool = False) -> None:
        """Take in other hosts' reports."""
        started = time.time()
        try:
            self.follower.follow()
            self.personal.follow()
            latest = self.ledger.reports(Selection(), limit=1)
            metrics.REPORT_AGE.set(latest[0].time if latest else 0)
        except FilterdError as error:
            if is_starting and isinstance(error, Unusable):
                raise
            self.alarm.sound(error)
        else:
            self.alarm.clear()
            metrics.LEDGER_LAG.set(started)
        metrics.LEDGER_UP.set(not self.alarm.cause)
        self.publish()

    def tidy(self) -> None:
        """Snapshot, expire and compact. The snapshot comes first, so that the horizon does not pass it."""
        metrics.MODEL_SLOTS.set(self.follower.counts.slots_used())
        files.delete_abandoned(self.settings.state, state.TRANSFER)
        self.follower.save()
        self.policy.expire()
        self.personal.tidy(self.settings.learning.personal_max_age)
        if self.long_job.acquire(blocking=False):
            try:
                self.ledger.compact(self.ledger.last_commit(time.time() - RETRACTED_LIFE))
            finally:
                self.long_job.release()

    def trim_history(self) -> None:
        if self.history:
            limits = self.settings.history
            self.history.expire(limits.max_age, limits.max_messages, spare_sample=bool(self.settings.learning.silence))

    def publish(self) -> None:
        counts = self.follower.counts
        for label, reports, silent, needs in zip(LABELS, counts.reports, counts.silent, counts.needs, strict=True):
            metrics.MODEL_SILENT.set(silent, label)
            metrics.MODEL_REPORTS.set(reports, label)
            metrics.MODEL_NEEDS.set(needs, label)
        metrics.MODEL_READY.set(counts.is_ready)
