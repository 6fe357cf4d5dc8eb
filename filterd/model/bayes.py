"""The three textbook naive Bayes models: online, in log space, and exact in forgetting what they have learned.

A sample is a sequence of numbers, one a feature. The arithmetic is in functions that the daemon's model uses too.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Label = TypeVar("Label", bound=Hashable)
Array = NDArray[Any]


def lift(counts: Array, alpha: Array | float) -> Array:
    """How many times likelier than an unseen token each one is, with Lidstone smoothing: Laplace's if alpha is 1."""
    lifts: Array = counts / alpha
    lifts += 1
    return lifts


def multinomial(counts: Array, totals: Array, alpha: float, vocabulary: int) -> Array:
    """P(token | class), which is (count + alpha) / (total + alpha * vocabulary)."""
    unseen = alpha / (totals + alpha * vocabulary)
    likelihoods: Array = unseen * lift(counts, alpha)
    return likelihoods


def bernoulli(present: Array, counts: Array, totals: Array, alpha: float) -> Array:
    """P(this answer | class): a multinomial over yes and no."""
    return multinomial(np.where(present, counts, totals - counts), totals, alpha, 2)


def log_gaussian(value: float, moments: Sequence[int | Fraction], floor: float) -> float:
    """The log density of a value, given the count, sum and sum of squares of a class's values.

    The moments are exact numbers, since the variance of floats that are far from 0 would cancel to noise.
    """
    count, total, squares = moments
    variance = max(float((count * squares - total * total) / (count * count)), floor)
    return -(math.log(2 * math.pi * variance) + (value - float(total / count)) ** 2 / variance) / 2


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


class NaiveBayes(ABC, Generic[Label]):
    """A model is the number of samples of each class, and the sums of their statistics."""

    def __init__(self, classes: Iterable[Label], features: int) -> None:
        self.classes, self.features = list(classes), features
        self._samples = np.zeros(len(self.classes), int)
        self._sums = np.stack([0 * self._statistics(np.zeros(features))] * len(self.classes))

    def learn(self, sample: ArrayLike, label: Label) -> None:
        row = self._row(label)
        self._sums[row] += self._statistics(self._checked(sample))
        self._samples[row] += 1

    def forget(self, sample: ArrayLike, label: Label) -> None:
        """Take back one `learn` of the same sample and label."""
        row = self._row(label)
        rest = self._sums[row] - self._statistics(self._checked(sample))
        if not self._samples[row] or not self._possible(rest, self._samples[row] - 1):
            raise ValueError(f"this sample has not been learned as {label!r}")
        self._sums[row] = rest
        self._samples[row] -= 1

    def log_scores(self, sample: ArrayLike) -> dict[Label, float]:
        """log P(class) + log P(sample | class). A class with no samples scores -inf, unless all have none."""
        samples = self._samples if self._samples.any() else self._samples + 1
        with np.errstate(divide="ignore"):
            priors = np.log(samples / samples.sum())
        return dict(zip(self.classes, (priors + self._log_likelihoods(self._checked(sample))).tolist(), strict=True))

    def probabilities(self, sample: ArrayLike) -> dict[Label, float]:
        scores = self.log_scores(sample)
        total = np.logaddexp.reduce(list(scores.values()))
        return {label: math.exp(score - total) for label, score in scores.items()}

    def _row(self, label: Label) -> int:
        if label not in self.classes:
            raise ValueError(f"{label!r} is not one of the classes {self.classes}")
        return self.classes.index(label)

    def _checked(self, sample: ArrayLike) -> Array:
        values = np.asarray(sample, float)
        if values.shape != (self.features,):
            raise ValueError(f"expected {self.features} features, got an array of shape {values.shape}")
        if not self._allowed(values).all():
            raise ValueError(f"{type(self).__name__} cannot take the value {values[~self._allowed(values)][0]}")
        return values

    @abstractmethod
    def _allowed(self, values: Array) -> Array: ...

    @abstractmethod
    def _statistics(self, values: Array) -> Array: ...

    @abstractmethod
    def _possible(self, sums: Array, samples: int) -> bool:
        """Whether so many samples could have these sums."""

    @abstractmethod
    def _log_likelihoods(self, values: Array) -> Array:
        """One for each class."""


class Multinomial(NaiveBayes[Label]):
    """For counts, such as how often each word occurs.

    60 spam have 3,000 words and 40 ham 2,000, of a vocabulary of 100. The first word, "free", occurs 30 and 5 times.

    >>> def message(free, other):
    ...     return [free, other] + [0] * 98
    >>> model = Multinomial(["ham", "spam"], features=100, alpha=1)
    >>> for free in [1] * 30 + [0] * 30:
    ...     model.learn(message(free, 50 - free), "spam")
    >>> for free in [1] * 5 + [0] * 35:
    ...     model.learn(message(free, 50 - free), "ham")
    >>> scores = model.log_scores(message(1, 0))
    >>> round(scores["spam"], 2)  # log(60/100) + log((30 + 1) / (3000 + 100))
    -5.12
    >>> round(scores["ham"], 2)  # log(40/100) + log((5 + 1) / (2000 + 100))
    -6.77
    """

    def __init__(self, classes: Iterable[Label], features: int, alpha: float = 1.0) -> None:
        super().__init__(classes, features)
        self.alpha = _positive("alpha", alpha)

    def _allowed(self, values: Array) -> Array:
        return (values >= 0) & (values < math.inf)

    def _statistics(self, values: Array) -> Array:
        return values

    def _possible(self, sums: Array, samples: int) -> bool:
        return bool(sums.min() > -1e-6)  # fractional counts leave rounding errors

    def _log_likelihoods(self, values: Array) -> Array:
        seen, totals = values.nonzero()[0], self._sums.sum(axis=1, keepdims=True)
        scores: Array = np.log(multinomial(self._sums[:, seen], totals, self.alpha, self.features)) @ values[seen]
        return scores


class Bernoulli(NaiveBayes[Label]):
    """For yes/no facts. Any value above 0 is a yes, and a no is evidence too.

    >>> model = Bernoulli(["ham", "spam"], features=2)  # HTML only, a reply
    >>> model.learn([True, False], "spam")
    >>> model.learn([False, True], "ham")
    >>> round(model.probabilities([True, False])["spam"], 2)  # 2/3 * 2/3 against 1/3 * 1/3
    0.8
    """

    def __init__(self, classes: Iterable[Label], features: int, alpha: float = 1.0) -> None:
        super().__init__(classes, features)
        self.alpha = _positive("alpha", alpha)

    def _allowed(self, values: Array) -> Array:
        return values >= 0

    def _statistics(self, values: Array) -> Array:
        return (values > 0).astype(float)

    def _possible(self, sums: Array, samples: int) -> bool:
        return bool(sums.min() >= 0 and sums.max() <= samples)

    def _log_likelihoods(self, values: Array) -> Array:
        scores: Array = np.log(bernoulli(values > 0, self._sums, self._samples[:, None], self.alpha)).sum(axis=1)
        return scores


class Gaussian(NaiveBayes[Label]):
    """For measurements. No variance counts as less than `floor`.

    A missing value (NaN or None) is skipped, and so is a feature of which some learned class has no value yet.

    >>> model = Gaussian(["ham", "spam"], features=2)  # links, recipients
    >>> for links, label in [(0, "ham"), (2, "ham"), (4, "spam"), (6, "spam")]:
    ...     model.learn([links, 1], label)
    >>> scores = model.log_scores([4, None])
    >>> round(scores["spam"] - scores["ham"], 2)  # means 5 and 1, variances 1: (3**2 - 1**2) / 2
    4.0
    """

    def __init__(self, classes: Iterable[Label], features: int, floor: float = 1e-9) -> None:
        super().__init__(classes, features)
        self.floor = _positive("floor", floor)

    def _allowed(self, values: Array) -> Array:
        return ~(np.abs(values) > 1e150)  # its square would overflow

    def _statistics(self, values: Array) -> Array:
        moments = [(0, 0, 0) if math.isnan(x) else (1, Fraction(x), Fraction(x) ** 2) for x in values.tolist()]
        return np.array(moments, object)

    def _possible(self, sums: Array, samples: int) -> bool:
        return all(0 <= n <= samples and squares >= 0 and n * squares >= total**2 for n, total, squares in sums)

    def _log_likelihoods(self, values: Array) -> Array:
        scores, rows = np.zeros(len(self.classes)), self._samples.nonzero()[0]
        for feature, value in enumerate(values.tolist()):
            moments = self._sums[rows, feature].tolist()
            if not math.isnan(value) and all(count for count, _, _ in moments):
                scores[rows] += [log_gaussian(value, each, self.floor) for each in moments]
        return scores


def _positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be above 0, got {value}")
    return value
