"""The model's measured constants, and the small curves that they shape.

They were fitted together, so change none without running bench/accuracy.py. docs/accuracy.md says on which mail.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from filterd.model.bayes import Array, sigmoid
from filterd.values import UNIT


class View(NamedTuple):
    share: float  # of the evidence
    alpha: float  # the smoothing of both classes together, as a count
    slack: int  # tokens added to the message's own, so that a few prove little

    def scales(self, tokens: Array) -> Array:
        """What one log ratio counts for, among so many tokens."""
        scales: Array = self.share / (tokens + self.slack) ** TEMPER
        return scales


VIEWS = (  # in the order of `tokens`
    View(0.23, 290, 40),
    View(0.35, 330, 1),
    View(0.10, 250, 1),
    View(0.20, 170, 1),
    View(0.14, 300, 1),
)
TEMPER = 0.625  # tokens are far from independent, so their sum is divided by their number to this power

EMPTY_TOTAL = 5 * UNIT  # added to a class's total, which may be 0
READY = 10  # reports of each class before anything is flagged
REMEMBERED = 20  # the weight from which a report's text is recognised; more for each correction ranks worse
RECALLED_SPAM, RECALLED_HAM = 0.05, 0.55  # from the threshold: just inside the verdicts `spam` and `ham`


def weight(agreement: float) -> int:
    """The weight of a report, given the evidence for its label. It is greatest near the boundary.

    A report that the evidence already agrees with is old news. One that contradicts strong evidence is often a slip.

    >>> [weight(agreement) for agreement in (-5, -1, 0, 1, 2, 5)]
    [102, 279, 831, 384, 23, 0]
    """
    news, trust = sigmoid(3.3 * (0.85 - agreement)), max(sigmoid(2.8 * (0.65 + agreement)), 0.1)
    return round(UNIT * news * trust)


def maturity(weights: int) -> float:
    """A young model is surer than it should be, so its evidence is scaled by this, which rises towards 1."""
    return math.pow((weights + UNIT) / (weights + 400 * UNIT), 0.17)


def threshold(reports: Sequence[int], weights: Sequence[int]) -> float:
    """The evidence from which a message is spam, given the number and the total weight of ham and of spam reports.

    >>> [round(threshold([n, n], [n * 50, n * 200]), 2) for n in (10, 100, 1000, 10_000)]
    [0.83, 0.3, 0.15, 0.13]
    """
    (ham, spam), (ham_weight, spam_weight) = reports, weights
    by_number, by_weight = (spam + 1) / (ham + 1), (spam_weight + UNIT) / (ham_weight + UNIT)
    # While little ham is known, new kinds of it are still to come.
    young = 18 / (ham + 30)
    # With far more spam than ham, ordinary words have been seen in spam alone, and all mail leans that way.
    lopsided = 0.7 * math.log(max(min(by_number, by_weight), 1)) * 500 / (ham + 500)
    # The ratio of the classes' mean weights tells whether ham comes as near the boundary as spam does.
    near = min(max(by_number / by_weight - 0.12, 0), 0.4)
    return young + lopsided + near
