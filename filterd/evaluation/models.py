"""The models that can be measured: the daemon's, and the textbook's three to compare it with."""

import contextlib
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from filterd.config import History, Settings
from filterd.control.requests import Learn
from filterd.errors import CapReached
from filterd.evaluation.stream import Judgement, Model
from filterd.learner.service import Learner
from filterd.mail.excerpt import Excerpt, Mail
from filterd.model import Bernoulli, Gaussian, Multinomial, features
from filterd.model.bayes import NaiveBayes, sigmoid
from filterd.model.tokens import occurrences
from filterd.policy.scorer import Scorer
from filterd.store.ledger import SCHEMA, Ledger
from filterd.store.sqlite import SCRATCH, Sqlite
from filterd.values import LABELS, Reporter

CLASSES = (False, True)
VOCABULARY = 1 << 16  # hashed words; Bernoulli visits them all for every message


class Daemon:
    """The daemon's Scorer and Learner, without the lists, on a ledger that goes when this does."""

    def __init__(self, settings: Settings, *, mixed: bool) -> None:
        state = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, state)
        learning = structs.replace(settings.learning, mixed_features=mixed)
        ledger = Ledger(Sqlite(SCHEMA, state / "ledger.db", f"{SCRATCH}; PRAGMA synchronous = OFF", "run it again"))
        self.learner = Learner(Settings(state=state, learning=learning, history=History(enabled=False)), ledger=ledger)
        weakref.finalize(self, ledger.database.close)
        self.counts = self.learner.counts
        self.scorer = Scorer(settings, self.counts)

    def judge(self, mail: Mail) -> Judgement:
        result = self.scorer.judge(mail.id, self.counts.evidence(self.counts.tokenize(mail.excerpt)))
        return Judgement(result.evidence, result.probability, result.verdict == "spam", self.counts.is_ready)

    def learn(self, mail: Mail, is_spam: bool) -> None:
        """A corpus does not say who reported, so each message has a user of its own, who may reach the daily cap."""
        with contextlib.suppress(CapReached):
            self.learner.policy.report(Learn(mail.id, LABELS[is_spam], Reporter(mail.id), mail.excerpt), [])


class Textbook:
    """Every report counts the same, and the likelier class is the verdict."""

    def __init__(self, model: NaiveBayes[bool], sample: Callable[[Excerpt], ArrayLike]) -> None:
        self.model, self.sample = model, sample

    def judge(self, mail: Mail) -> Judgement:
        scores = self.model.log_scores(self.sample(mail.excerpt))
        evidence = scores[True] - scores[False]
        return Judgement(evidence, sigmoid(evidence), evidence > 0)

    def learn(self, mail: Mail, is_spam: bool) -> None:
        self.model.learn(self.sample(mail.excerpt), is_spam)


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
