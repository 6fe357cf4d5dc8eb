"""The model's measured constants, and the small curves that they shape.

They were fitted together, so change none without running bench/accuracy.py. docs/accuracy.md says on which mail.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from filterd.model.bayes import sigmoid


class View(NamedTuple):
    share: float  # of the evidence
    alpha: float  # the smoothing of both classes together, as a count
    slack: int  # tokens added to the message's own, so that a few prove little


VIEWS = (  # in the order of `tokens`
    View(0.23, 290, 40),
    View(0.35, 460, 1),
    View(0.10, 250, 1),
    View(0.20, 170, 1),
    View(0.14, 400, 1),
)
TEMPER = 0.625  # tokens are far from independent, so their sum is divided by their number to this power

UNIT = 1024  # the weight of a full report
EMPTY_TOTAL = 5 * UNIT  # added to a class's total, which may be 0
READY = 10  # reports of each class before anything is flagged
REMEMBERED = 100  # the weight from which a report's text is recognised: just under that of the most doubted report
RECALLED_SPAM, RECALLED_HAM = 0.05, 0.55  # from the threshold: just inside the verdicts `spam` and `ham`

LONG_TEXT = 4500  # bytes from which a text is searched for its worst passage
LEAST_GAIN = 4  # under this, a passage does not outweigh its allowance


def weight(agreement: float) -> int:
    """The weight of a report, given the evidence for its label. It is greatest near the boundary.

    A report that the evidence already agrees with is old news. One that contradicts strong evidence is often a slip.

    >>> [weight(agreement) for agreement in (-5, -1, 0, 1, 2, 5)]
    [102, 279, 831, 384, 23, 1]
    """
    news, trust = sigmoid(3.3 * (0.85 - agreement)), max(sigmoid(2.8 * (0.65 + agreement)), 0.1)
    return max(round(UNIT * news * trust), 1)


def allowance(gain: float) -> float:
    """The worst of many passages looks worse than it is, above all if its words' log ratios have a small sum."""
    return 0.5 + 6 / gain


def maturity(weights: int) -> float:
    """A young model is surer than it should be, so its evidence is scaled by this, which rises towards 1."""
    return math.pow((weights + UNIT) / (weights + 400 * UNIT), 0.2)


def threshold(reports: Sequence[int], weights: Sequence[int]) -> float:
    """The evidence from which a message is spam, given the number and the total weight of ham and of spam reports.

    It is strict while little ham is known. It also keeps away from ham to the degree that ham, more than spam, has come
    near the boundary, which the mean weight of a class's reports tells.
    """
    (ham, spam), (ham_weight, spam_weight) = reports, weights
    nearness = (ham_weight + UNIT) / (ham + 1) / ((spam_weight + UNIT) / (spam + 1))
    return 12 / (ham + 10) + min(max(nearness - 0.12, 0), 0.38)
