"""From evidence to a probability, and to a score on SpamAssassin's scale. Both rise with the evidence."""

from filterd.model.bayes import sigmoid
from filterd.model.counts import Counts

LOG_ODDS = 10.0  # for a unit of evidence; it keeps the calibration error under 0.02, with `full` and `mistakes`
SPAM_SCORE = 5.0
POINTS = 5.0  # for a unit of evidence


def calibrate(evidence: float, counts: Counts) -> tuple[float, float]:
    """The probability of spam, and the score, which is 5 at the model's threshold."""
    return sigmoid(LOG_ODDS * evidence), SPAM_SCORE + POINTS * (evidence - counts.standing.threshold)
