"""From evidence to a probability and a score."""

import math

from filterd.model.counts import Counts


def calibrate(evidence: float, counts: Counts) -> tuple[float, float]:
    """Return the probability of spam, and the score on SpamAssassin's scale."""
    return 0.5 + math.tanh(1.5 * evidence) / 2, 5 + 5 * (evidence - 0.4)
