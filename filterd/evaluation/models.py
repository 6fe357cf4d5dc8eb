"""The models that can be measured: the daemon's, and the textbook's three to compare it with."""

import contextlib
import random
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from filterd.config import Settings
from filterd.config.types import Delay
from filterd.control.requests import Example, Learn
from filterd.errors import CapReached
from filterd.evaluation.stream import Judgement, Model
from filterd.learner.service import Learner
from filterd.mail.excerpt import Excerpt, Mail
from filterd.model import Bernoulli, Gaussian, Multinomial, features
from filterd.model.bayes import NaiveBayes, sigmoid
from filterd.model.tokens import occurrences
from filterd.policy.scorer import Scorer
from filterd.store.history import encode
from filterd.store.ledger import SCHEMA, Ledger
from filterd.store.sqlite import SCRATCH, Sqlite
from filterd.values import LABELS, Envelope, Reporter, Scored

CLASSES = (False, True)
EPOCH = 10**9  # seconds, at the start of every run
SILENCE = 200  # messages that stand for `learning.silence`
MOST_UNFITTED = 400  # messages between two refits. The daemon's come far more often, and would take hours here.
VOCABULARY = 1 << 16  # hashed words; Bernoulli visits them all for every message


class Daemon:
    """The daemon's Scorer and Learner, without the lists, on a state that goes when this does.

    Its clock moves a second for each message, so no result depends on the speed of the machine.
    """

    def __init__(self, settings: Settings, *, mixed: bool) -> None:
        state = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, state)
        silence = Delay(SILENCE if settings.learning.silence else 0)
        learning = structs.replace(settings.learning, mixed_features=mixed, silence=silence)
        ledger = Ledger(Sqlite(SCHEMA, state / "ledger.db", f"{SCRATCH}; PRAGMA synchronous = OFF", "run it again"))
        self.learner = Learner(Settings(state=state, learning=learning), ledger=ledger)
        assert self.learner.history
        self.history, self.counts = self.learner.history, self.learner.counts
        for database in (ledger.database, self.history.database):
            weakref.finalize(self, database.close)
        self.scorer = Scorer(settings, self.counts)
        self._clock, self._due, self._chance = EPOCH, EPOCH, random.Random(1)
        self._delivered: list[bytes] = []

    def judge(self, mail: Mail, recipient: str = "") -> Judgement:
        self._clock += 1
        if self._clock >= self._due or self.learner.refitter.has_grown():
            self.refit()
        result = self.scorer.by_model(mail)
        if recipient:
            time = self._clock * 10**9 + self._chance.randrange(10**9)
            self._delivered.append(encode(Scored(time, Envelope("http", recipients=(recipient,)), mail, result)))
        return Judgement(result.evidence, result.probability, result.verdict == "spam", self.counts.is_ready)

    def learn(self, mail: Mail, is_spam: bool, reporter: str = "") -> None:
        """A corpus does not say who reported, so by default each message has a user of its own."""
        self.learner.policy.now = self._clock
        with contextlib.suppress(CapReached):
            self.learner.policy.report(Learn(mail.id, LABELS[is_spam], Reporter(reporter or mail.id), mail.excerpt), [])

    def import_(self, labelled: list[tuple[bool, Mail]]) -> None:
        examples = [Example(mail.id, LABELS[is_spam], mail.excerpt) for is_spam, mail in labelled]
        self.learner.policy.import_("eval", self._chance.sample(examples, len(examples)))

    def refit(self) -> None:
        self.history.record(self._delivered)
        self.learner.refitter.run(self._clock)
        self._delivered, self._due = [], self._clock + min(max(SILENCE // 4, (self._clock - EPOCH) // 5), MOST_UNFITTED)


class Textbook:
    """Every report counts the same, and the likelier class is the verdict."""

    def __init__(self, model: NaiveBayes[bool], sample: Callable[[Excerpt], ArrayLike]) -> None:
        self.model, self.sample = model, sample

    def judge(self, mail: Mail, recipient: str = "") -> Judgement:
        scores = self.model.log_scores(self.sample(mail.excerpt))
        evidence = scores[True] - scores[False]
        return Judgement(evidence, sigmoid(evidence), evidence > 0)

    def learn(self, mail: Mail, is_spam: bool, reporter: str = "") -> None:
        self.model.learn(self.sample(mail.excerpt), is_spam)

    def import_(self, labelled: list[tuple[bool, Mail]]) -> None:
        for is_spam, mail in labelled:
            self.learn(mail, is_spam)


def _words(excerpt: Excerpt) -> ArrayLike:
    return np.bincount(occurrences(b"", excerpt.text).words % VOCABULARY, minlength=VOCABULARY)


def _numbers(excerpt: Excerpt) -> ArrayLike:
    return features.features(excerpt).numbers


MODELS: dict[str, Callable[[Settings], Model]] = {
    "default": lambda settings: Daemon(settings, mixed=settings.learning.mixed_features),
    "mixed": lambda settings: Daemon(settings, mixed=True),
    "multinomial": lambda _: Textbook(Multinomial(CLASSES, VOCABULARY), _words),
    "bernoulli": lambda _: Textbook(Bernoulli(CLASSES, VOCABULARY), _words),
    "gaussian": lambda _: Textbook(Gaussian(CLASSES, len(features.NUMBERS), features.FLOOR), _numbers),
}
