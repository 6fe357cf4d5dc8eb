"""Now and then, weigh the newest reports again, together with a sample of the mail that nobody reported.

Nothing of a fit is stored in the ledger. It follows from the ledger and the history alone, so hosts that share those
come to the same counts, and whatever is forgotten, erased or expired is gone from the next one.
"""

import math
import threading
import time
from typing import NamedTuple

from filterd import metrics
from filterd.background import GivingWay
from filterd.config import Settings
from filterd.learner import silence, taste
from filterd.learner.follower import Follower
from filterd.model.example import Example
from filterd.model.fit import fit
from filterd.model.tokens import Bag
from filterd.store.history import History
from filterd.store.ledger import Position
from filterd.store.sample import stand_for
from filterd.values import LABELS

WINDOW = 2000  # the newest reports of each class. Older ones keep their first weights.
GROWTH = 0.25  # a change in a class's number of reports that is not left waiting
REST = 20  # otherwise a refit waits this many times as long as the last one took
LONGEST_REST = 60  # seconds


class Reported(NamedTuple):
    """What is kept of a report between fits, since tokenizing it costs as much as weighing it."""

    id: str
    bag: Bag
    is_spam: bool
    first_weight: int
    attention: silence.Attention | None  # None for an import
    opinions: list[taste.Opinion]

    def example(self, fitted: int | None, reporter: str) -> Example:
        weight = self.first_weight if fitted is None else fitted
        return Example(
            self.id,
            self.bag,
            self.is_spam,
            weight,
            time=self.attention.time if self.attention else 0,
            is_imported=not self.attention,
            is_taste=not self.first_weight,
            reporter=reporter,
        )


class Refitter:
    def __init__(self, settings: Settings, follower: Follower, history: History | None) -> None:
        self.settings, self.follower, self.history = settings, follower, history
        self.counts, self.ledger = follower.counts, follower.ledger
        self._lock = threading.Lock()
        self._reported: dict[int, Reported] = {}  # by number in the ledger
        self._delivered: dict[int, silence.Delivery | None] = {}  # by time in the history
        self._kept_for = settings
        self._inputs: tuple[Position, list[int]] | None = None  # of the last fit
        self._reports, self._replays = self.counts.reports, 0
        self._rested = -math.inf

    def has_grown(self) -> bool:
        pairs = zip(self.counts.reports, self._reports, strict=True)
        return self._replays != self.follower.replays or any(
            abs(now - then) > GROWTH * min(then, WINDOW) for now, then in pairs
        )

    def run_if_due(self) -> None:
        if self.has_grown() or time.monotonic() >= self._rested:
            started = time.thread_time()
            self.run()
            rest = min(max(REST * (time.thread_time() - started), 1), LONGEST_REST)
            self._rested = time.monotonic() + min(rest, self.settings.learning.silence / silence.STEPS or rest)

    def run(self, now: float | None = None) -> None:
        """Afterwards the counts follow from all that the ledger and the history held before the call."""
        with self._lock:
            if self._kept_for is not self.settings:  # what is kept depends on who is who
                self._kept_for, self._reported, self._delivered, self._inputs = self.settings, {}, {}, None
            drawn = silence.draw(self.history, self.settings, now or time.time()) if self.history else {}
            if self._inputs != (self.follower.position, list(drawn)) or self._replays != self.follower.replays:
                started = time.thread_time()
                self._inputs = self._fit(drawn), list(drawn)
                if self._reported:
                    metrics.REFIT_TIME.inc(by=time.thread_time() - started)

    def _fit(self, drawn: dict[int, str]) -> Position:
        with self.follower.lock.take():
            position, fitted = self.follower.position, dict(self.follower.fitted)
            table = self.counts.table.without(self.counts.silence)
            reports, replays = self.counts.reports, self.follower.replays
        if replays != self._replays:  # the ledger was rewritten, and its numbers may mean other reports
            self._reported = {}
        window = {seq for label in LABELS for seq in self.ledger.newest(position, label, WINDOW)}
        self._load_reports(window | fitted.keys(), position)
        for seq in fitted.keys() - window:
            old = self._reported.pop(seq)
            table.reweigh(old.bag, old.is_spam, fitted[seq], old.first_weight)
        since = min(drawn) // 10**9 if drawn else math.inf
        signs = {seq: sign for seq, each in self._reported.items() if (sign := each.attention) and sign.time >= since}
        sample = self._sample(drawn)
        voices = silence.voices(signs, sample)
        examples = {
            seq: each.example(fitted.get(seq), voices.get(seq, "")) for seq, each in sorted(self._reported.items())
        }
        unreported = silence.unreported(sample, self.ledger.reported(list(drawn.values())), signs.values())
        result = fit(table, list(examples.values()), unreported, GivingWay())
        self.follower.adopt(result, {seq: each.weight for seq, each in examples.items()}, position)
        self.follower.tastes.survey(
            (opinion for each in self._reported.values() for opinion in each.opinions),
            {each.id: each.sender for each in sample if each.reached_inbox}.values(),
        )
        self._reports, self._replays = reports, replays
        return position

    def _load_reports(self, numbers: set[int], position: Position) -> None:
        self._reported = {seq: each for seq, each in self._reported.items() if seq in numbers}
        for entry in self.ledger.entries(sorted(numbers - self._reported.keys())):
            report, bag = entry.report, self.counts.tokenize(entry.excerpt).bag
            self._reported[entry.seq] = Reported(
                report.id,
                bag,
                report.label == "spam",
                report.weight,
                silence.attention(entry, self.settings),
                taste.opinions(entry),
            )
        self.ledger.confirm(position)

    def _sample(self, drawn: dict[int, str]) -> list[silence.Delivery]:
        self._delivered = {when: each for when, each in self._delivered.items() if when in drawn}
        for scored in self.history.at(sorted(drawn.keys() - self._delivered.keys())) if self.history else ():
            self._delivered[scored.time] = silence.delivery(scored, self.counts, self.settings)
        known = ((self._delivered.get(when), many) for when, many in stand_for(drawn).items())
        return [each._replace(stands_for=many) for each, many in known if each]
