"""Keeps the counts equal to the sum of the ledger's live reports, and of the silent mail of the last fit.

While `lock` is free, the counts are exactly that sum as of `position`, each report with its weight in `fitted` or else
its first. Workers read them without the lock, and may see a report half applied, which gives an evidence between the
one before it and the one after.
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
from filterd.learner.taste import Tastes
from filterd.model.counts import Counts, Tokens
from filterd.model.fit import Fit
from filterd.model.table import Table
from filterd.store import files, snapshot
from filterd.store.entry import Entry
from filterd.store.ledger import NOWHERE, Ledger, Position, Step, Write


class Edit:
    """A write to the ledger that changes the counts as it goes, so that each report is weighed after the last."""

    def __init__(self, write: Write, counts: Counts, fitted: dict[int, int]) -> None:
        self.write, self.counts, self.fitted = write, counts, fitted
        self.added: list[Entry] = []
        self.retracted: list[Entry] = []

    def add(self, entry: Entry, tokens: Tokens | None = None) -> None:
        self.write.add(entry)
        _add(self.counts, entry, tokens)
        self.added.append(entry)

    def retract(self, entry: Entry) -> None:
        self.write.retract(entry)
        _subtract(self.counts, entry, self.fitted.get(entry.seq))
        self.retracted.append(entry)

    def undo(self) -> None:
        for entry in self.retracted:
            _add(self.counts, entry, fitted=self.fitted.get(entry.seq))
        for entry in self.added:
            _subtract(self.counts, entry)


def _add(counts: Counts, entry: Entry, tokens: Tokens | None = None, fitted: int | None = None) -> None:
    counts.add(tokens or counts.tokenize(entry.excerpt), entry.report.label == "spam", entry.report.weight, fitted)


def _subtract(counts: Counts, entry: Entry, fitted: int | None = None) -> None:
    counts.subtract(counts.tokenize(entry.excerpt), entry.report.label == "spam", entry.report.weight, fitted)


class Follower:
    def __init__(self, ledger: Ledger, counts: Counts, snapshot_path: Path, check_empty: Callable[[], None]) -> None:
        """`check_empty` raises if a ledger that has never been written must not be believed."""
        self.check_empty = check_empty
        self.ledger, self.counts, self.snapshot_path = ledger, counts, snapshot_path
        self.lock = FairLock()
        self.fitted: dict[int, int] = {}  # the weights that the last fit gave, by the numbers of live reports
        self.tastes = Tastes()
        self.replays = 0  # each leaves the counts with no fit
        try:
            self.position, self.fitted = snapshot.load(snapshot_path, counts.tokenizer, counts.buffer)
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
            for step in self._steps(self.position, head):
                for entry in step.added:
                    _add(self.counts, entry)
                for entry in step.retracted:
                    _subtract(self.counts, entry, self.fitted.pop(entry.seq, None))
                self.position = step.end
        except BehindHorizon:
            if head.seq < self.position.seq:
                log.event("ledger_older", effect="the counts follow it: if that was not meant, restore a backup")
            fresh = Counts(mixed=self.counts.mixed)
            for entry in self.ledger.live(head):
                _add(fresh, entry)
            self._replace(fresh, head)

    def _replace(self, counts: Counts, position: Position) -> None:
        """Counts are built apart and then copied, so that mail is scored by the old ones meanwhile."""
        self.counts.buffer[:] = counts.buffer
        self.position, self.fitted = position, {}
        self.replays += 1

    def adopt(self, fit: Fit, fitted: dict[int, int], start: Position) -> None:
        """Take a fit of the ledger as it was at `start`, with what has happened since."""
        with self.lock.take():
            for step in self._steps(start, self.position):
                for entry in step.added:
                    self._reweigh(fit.table, entry, 0, entry.report.weight)
                for entry in step.retracted:
                    self._reweigh(fit.table, entry, fitted.pop(entry.seq, entry.report.weight), 0)
            self.counts.adopt(fit)
            self.fitted, self._saved = fitted, NOWHERE

    def _reweigh(self, table: Table, entry: Entry, old: int, new: int) -> None:
        table.reweigh(self.counts.tokenize(entry.excerpt).bag, entry.report.label == "spam", old, new)

    def _steps(self, start: Position, end: Position) -> Iterator[Step]:
        while start != end:
            yield (step := self.ledger.step(start, end))
            start = step.end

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
                    edit = Edit(write, self.counts, self.fitted)
                    yield edit
            except BaseException:
                if edit:
                    edit.undo()
                raise
            self.position = write.position
            for entry in edit.retracted:
                self.fitted.pop(entry.seq, None)

    def rebuild(self) -> int:
        """Give all live reports new first weights, in shuffled order. Reports go on being taken meanwhile."""
        self.follow()
        start = self.ledger.head()
        numbers = self.ledger.numbers(start)
        random.Random(start.seq).shuffle(numbers)
        fresh, weights = Counts(mixed=self.counts.mixed), {}
        for entry in giving_way(self.ledger.entries(numbers)):
            tokens, is_spam = fresh.tokenize(entry.excerpt), entry.report.label == "spam"
            weights[entry.seq] = entry.report.weight and fresh.weigh(tokens, is_spam)  # taste stays at 0
            fresh.add(tokens, is_spam, weights[entry.seq])
        with self.lock.take():
            with self.ledger.write() as write:
                self.ledger.confirm(start)
                write.reweigh(weights)
                for step in self._steps(start, write.position):  # what has happened meanwhile
                    for entry in step.added:
                        _add(fresh, entry)
                    for entry in step.retracted:
                        tokens, is_spam = fresh.tokenize(entry.excerpt), entry.report.label == "spam"
                        fresh.subtract(tokens, is_spam, weights.get(entry.seq, entry.report.weight))
            self._replace(fresh, write.position)
        return len(weights)

    def save(self) -> None:
        """Bring the snapshot up to date. A failure is logged and counted, since it loses nothing."""
        if self.position != self._saved:
            try:
                with files.replacing(self.snapshot_path) as file, self.lock.take():  # the flush to disk comes after
                    self._saved = self.position
                    header = snapshot.Header(self.counts.tokenizer, self.position, fitted=self.fitted)
                    snapshot.write(file, header, self.counts.buffer)
            except OSError as error:
                self._saved = NOWHERE
                metrics.WRITE_FAILURES.inc("snapshot")
                log.event("snapshot_failed", cause=error.strerror, effect="the next start will take longer")
                return
        metrics.SNAPSHOT_AGE.set(time.time())

    def replace_snapshot(self) -> None:
        """As `save`, but the old one is gone even if the new one cannot be written."""
        self.snapshot_path.unlink(missing_ok=True)
        self._saved = NOWHERE
        self.save()
