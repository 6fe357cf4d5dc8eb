"""Where the site's own mail puts the boundary and the threshold, and from evidence to a probability and a score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.model.bayes import sigmoid
from filterd.model.tuning import READY

LOG_ODDS = 10.0  # for a unit of evidence
SPAM_SCORE = 5.0
POINTS = 5.0  # for a unit of evidence
LEAST_THRESHOLD = 0.1  # mail of which nothing is known has a table's evidence of 0, and is never flagged


class Calibration(NamedTuple):
    """Both are in a table's evidence. The defaults serve until there is enough mail to measure."""

    boundary: float = 0.0  # where ham and spam are equally likely
    threshold: float = 1.0


def middle(ham: Sequence[float], spam: Sequence[float], unknown: Sequence[float]) -> tuple[float, float]:
    """Halfway between typical ham and typical spam, and typical spam. Each unknown message joins the nearer of them."""
    others, halfway = np.array(unknown), (np.median(ham) + np.median(spam)) / 2
    for _ in range(4):
        low, high = np.median([*ham, *others[others < halfway]]), np.median([*spam, *others[others >= halfway]])
        halfway = (low + high) / 2
    return float(halfway), float(high)


def calibration(
    ham: Sequence[float], spam: Sequence[float], unknown: Sequence[float], chosen: Sequence[float] = ()
) -> Calibration:
    """From the evidence that each message gets from all the others. `chosen` is ham that the model itself picked.

    The aim is to flag 3 ham in 1,000, but too little ham lies that far out to measure it. So the threshold is the
    worst 1 in 100, plus a margin that grows with the scale of the evidence and with the doubt of a small sample.
    """
    if len(known := [*ham, *chosen]) < READY or not spam:
        return Calibration()
    halfway, typical_spam = middle(known, spam, unknown)
    # Every inbox holds some spam, and "ham" that looks like typical spam would push the threshold beyond it.
    limit = halfway + 0.6 * (typical_spam - halfway)
    believed, given = ([each for each in sample if each < limit] for sample in (known, ham))
    if len(believed) < READY:
        return Calibration(0.0, max(*known, Calibration().threshold) + LEAST_THRESHOLD)
    margin = 0.3 * max(typical_spam, 0)
    # Chosen ham lacks the worst, so it may raise the quantile, and never lowers it.
    least = float(np.quantile(given, 0.99)) + margin if len(given) >= READY else min(margin, 0.5) + LEAST_THRESHOLD
    doubt = 4.5 / math.sqrt(len(believed))
    threshold = max(float(np.quantile(believed, 0.99)) + margin, least) + doubt
    # However unlike spam the known ham is, a new kind of it starts near 0.
    return Calibration(halfway / 2, max(threshold, halfway, margin / 2, 0.75 * doubt, LEAST_THRESHOLD))


def calibrate(evidence: float, threshold: float) -> tuple[float, float]:
    """The probability of spam, and the score on SpamAssassin's scale, which is 5 at the threshold."""
    return sigmoid(LOG_ODDS * evidence), SPAM_SCORE + POINTS * (evidence - threshold)
