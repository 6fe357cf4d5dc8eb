"""The model's measured constants, and the curve that gives a message its weight.

They were chosen together, so change none without running bench/accuracy.py. docs/accuracy.md says on which mail.
"""

from typing import NamedTuple

from filterd.model.bayes import sigmoid
from filterd.values import UNIT


class View(NamedTuple):
    share: float  # of the evidence
    alpha: float  # the smoothing of both classes together, as a count
    slack: int  # tokens added to the message's own, so that a few prove little


VIEWS = (  # in the order of `tokens`
    View(0.33, 350, 40),
    View(0.58, 400, 1),
    View(0.11, 300, 1),
    View(0.27, 200, 1),
    View(0.17, 360, 1),
    View(0.17, 360, 10),
)
TEMPER = 0.7  # tokens are far from independent, so their sum is divided by their number to this power

EMPTY_TOTAL = 5 * UNIT  # added to a class's total, which may be 0
READY = 10  # messages of each class before anything is flagged
HIDDEN_RATIO = 5  # a hidden passage that is this many times shorter than the text, as a preheader is, is not scored
REMEMBERED = 20  # the weight from which a report's text is recognised; more for each correction ranks worse
RECALLED_SPAM, RECALLED_HAM = 0.05, 0.55  # from the threshold: just inside the verdicts `spam` and `ham`
LEAST_TRUST = 0.05  # in a report against strong evidence. Two such reports that agree then bear each other out.
IMPORT_TRUST = 0.5  # in an import, since a sorted folder holds fewer slips than reports of missed spam do


def weight(agreement: float, least_trust: float = LEAST_TRUST) -> int:
    """The weight of a report, given the evidence for its label. It is greatest near the boundary.

    A report that the evidence already agrees with is old news. One that contradicts strong evidence is often a slip.

    >>> [weight(agreement) for agreement in (-5, -1, 0, 1, 2, 5)]
    [51, 372, 893, 509, 36, 0]
    """
    trust = max(sigmoid(2.8 * (0.8 + agreement)), least_trust)
    return round(UNIT * news(agreement - 1.0) * trust)


def silent_weight(agreement: float, certainty: float) -> int:
    """The weight of mail that nobody reported."""
    return round(UNIT * 0.4 * certainty**2 * (0.01 + news(agreement - 1.5)))


def news(excess: float) -> float:
    return sigmoid(-3.3 * excess)


def maturity(fewer: int) -> float:
    """What the evidence is scaled by, given the messages of the smaller class. With few, the model is too sure."""
    return 0.75 * (fewer + 1.5) / (fewer + 5)
