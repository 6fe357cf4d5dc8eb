"""The models that can be measured: the daemon's, and the textbook's three to compare it with."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from filterd.config import Settings
from filterd.evaluation.stream import Judgement, Model
from filterd.mail.excerpt import Excerpt, Mail
from filterd.model import Bernoulli, Gaussian, Multinomial, features
from filterd.model.bayes import NaiveBayes, sigmoid
from filterd.model.counts import Counts
from filterd.model.tokens import occurrences
from filterd.policy.scorer import Scorer

CLASSES = (False, True)
VOCABULARY = 1 << 16  # hashed words; Bernoulli visits them all for every message


class Daemon:
    """What the daemon does with a message and with a report, but for the allow and block lists."""

    def __init__(self, settings: Settings, *, mixed: bool) -> None:
        self.counts = Counts(mixed=mixed)
        self.scorer = Scorer(settings, self.counts)
        self.ledger: dict[str, tuple[Excerpt, bool, int]] = {}

    def judge(self, mail: Mail) -> Judgement:
        result = self.scorer.judge(mail.id, self.counts.evidence(self.counts.tokenize(mail.excerpt)))
        return Judgement(result.evidence, result.probability, result.verdict == "spam", self.counts.is_ready)

    def learn(self, mail: Mail, is_spam: bool) -> None:
        """An id has one live label: a repeated report changes nothing, and a contrary one replaces the first."""
        excerpt, was_spam, weight = self.ledger.get(mail.id, (mail.excerpt, is_spam, 0))
        if weight and was_spam == is_spam:
            return
        tokens = self.counts.tokenize(excerpt)
        if weight:
            self.counts.subtract(tokens, was_spam, weight)
        self.counts.add(tokens, is_spam, weight := self.counts.weigh(tokens, is_spam))
        self.ledger[mail.id] = excerpt, is_spam, weight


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
