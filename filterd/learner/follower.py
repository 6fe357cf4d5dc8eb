"""Keeps the counts equal to the sum of the ledger's live reports.

While `lock` is free, the counts are exactly that sum as of `position`. Workers read them without the lock, and may see
a report half applied, which gives an evidence between the one before it and the one after.
"""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filterd import log, metrics
from filterd.background import giving_way
from filterd.errors import BehindHorizon, FilterdError
from filterd.learner.fair_lock import FairLock
from filterd.model.counts import Counts, Tokens
from filterd.store import files, snapshot
from filterd.store.entry import Entry
from filterd.store.ledger import Ledger, Position, Write

NOWHERE = Position(-1, 0)


class Edit:
    """A write to the ledger that changes the counts as it goes, so that each report is weighed after the last."""

    def __init__(self, write: Write, counts: Counts) -> None:
        self.write, self.counts = write, counts
        self.added: list[Entry] = []
        self.retracted: list[Entry] = []

    def add(self, entry: Entry, tokens: Tokens | None = None) -> None:
        self.write.add(entry)
        _add(self.counts, entry, tokens)
        self.added.append(entry)

    def retract(self, entry: Entry) -> None:
        self.write.retract(entry)
        _subtract(self.counts, entry)
        self.retracted.append(entry)

    def undo(self) -> None:
        _apply(self.counts, added=self.retracted, retracted=self.added)


def _add(counts: Counts, entry: Entry, tokens: Tokens | None = None) -> None:
    counts.add(tokens or counts.tokenize(entry.excerpt), entry.report.label == "spam", entry.report.weight)


def _subtract(counts: Counts, entry: Entry, weight: int | None = None) -> None:
    counts.subtract(counts.tokenize(entry.excerpt), entry.report.label == "spam", weight or entry.report.weight)


def _apply(counts: Counts, added: list[Entry], retracted: list[Entry]) -> None:
    for entry in added:
        _add(counts, entry)
    for entry in retracted:
        _subtract(counts, entry)


class Follower:
    def __init__(self, ledger: Ledger, counts: Counts, snapshot_path: Path, check_empty: Callable[[], None]) -> None:
        """`check_empty` raises if a ledger that has never been written must not be believed."""
        self.check_empty = check_empty
        self.ledger, self.counts, self.snapshot_path = ledger, counts, snapshot_path
        self.lock = FairLock()
        try:
            self.position = snapshot.load(snapshot_path, counts.tokenizer, counts.buffer)
        except FilterdError as error:
            self.position = NOWHERE
            if snapshot_path.exists():
                log.event("snapshot_unusable", cause=str(error), effect="the ledger is replayed, and nothing is lost")
        self._saved = self.position

    def follow(self) -> None:
        """Catch up with the ledger."""
        head = self.ledger.head()  # outside the lock, which a database that does not answer must not hold up
        if head != self.position:
            with self.lock.take():
                self._advance(self.ledger.head())

    def _advance(self, head: Position) -> None:
        if head.seq == 0 and head != self.position:
            self.check_empty()
        try:
            while self.position != head:
                step = self.ledger.step(self.position, head)
                _apply(self.counts, step.added, step.retracted)
                self.position = step.end
        except BehindHorizon:
            if head.seq < self.position.seq:
                log.event("ledger_older", effect="the counts follow it: if that was not meant, restore a backup")
            fresh = Counts(mixed=self.counts.mixed)
            for entry in self.ledger.live(head):
                _add(fresh, entry)
            self._adopt(fresh, head)

    def _adopt(self, counts: Counts, position: Position) -> None:
        """Counts are built apart and then copied, so that mail is scored by the old ones meanwhile."""
        self.counts.buffer[:] = counts.buffer
        self.position = position

    @contextlib.contextmanager
    def editing(self, timeout: float = -1) -> Iterator[Edit]:
        """After the block, its changes are in both the ledger and the counts. After an error they are in neither.

        A commit can also succeed while its answer is lost. The next `follow` then finds it.
        """
        with self.lock.take(timeout):
            edit = None
            try:
                with self.ledger.write() as write:
                    self._advance(write.position)
                    edit = Edit(write, self.counts)
                    yield edit
            except BaseException:
                if edit:
                    edit.undo()
                raise
            self.position = write.position

    def rebuild(self) -> int:
        """Weigh all live reports again in shuffled order. Reports go on being taken until the last moment."""
        self.follow()
        start = self.ledger.head()
        numbers = self.ledger.numbers(start)
        random.Random(start.seq).shuffle(numbers)
        fresh, weights = Counts(mixed=self.counts.mixed), {}
        for entry in giving_way(self.ledger.entries(numbers)):
            tokens, is_spam = fresh.tokenize(entry.excerpt), entry.report.label == "spam"
            weights[entry.seq] = fresh.weigh(tokens, is_spam)
            fresh.add(tokens, is_spam, weights[entry.seq])
        with self.lock.take():
            with self.ledger.write() as write:
                self.ledger.confirm(start)
                write.reweigh(weights)
                while start != write.position:  # what has happened meanwhile
                    step = self.ledger.step(start, write.position)
                    for entry in step.added:
                        _add(fresh, entry)
                    for entry in step.retracted:
                        _subtract(fresh, entry, weights.get(entry.seq))
                    start = step.end
            self._adopt(fresh, write.position)
        return len(weights)

    def save(self) -> None:
        """Bring the snapshot up to date. A failure is logged and counted, since it loses nothing."""
        if self.position != self._saved:
            try:
                with files.replacing(self.snapshot_path) as file, self.lock.take():  # the flush to disk comes after
                    position = self.position
                    snapshot.write(file, snapshot.Header(self.counts.tokenizer, position), self.counts.buffer)
            except OSError as error:
                metrics.WRITE_FAILURES.inc("snapshot")
                log.event("snapshot_failed", cause=error.strerror, effect="the next start will take longer")
                return
            self._saved = position
        metrics.SNAPSHOT_AGE.set(time.time())

    def replace_snapshot(self) -> None:
        """As `save`, but the old one is gone even if the new one cannot be written."""
        self.snapshot_path.unlink(missing_ok=True)
        self._saved = NOWHERE
        self.save()
