"""The figures of a run. Spam is the positive class. Each function needs a run with both ham and spam."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from filterd.evaluation.stream import Run

Floats = NDArray[np.float64]
BINS = 10


class Measures(Struct, frozen=True):
    """Counts of messages, and then shares from 0 to 1, apart from the one that is named a percentage."""

    ham_passed: int
    ham_flagged: int
    spam_missed: int
    spam_caught: int
    spam_before_ready: int  # missed because the model still had too few reports to flag anything
    accuracy: float
    precision: float
    recall: float
    f1: float
    one_minus_roca_percent: float
    caught_at_one_in_1000: float  # of the spam, at the threshold that loses 0.1% of the ham
    calibration_error: float


def measure(run: Run) -> Measures:
    passed, flagged, missed, caught = np.bincount(2 * run.is_spam + run.flagged, minlength=4).tolist()
    predicted, observed, sizes = reliability(run)
    ham = np.sort(run.evidence[~run.is_spam])[::-1]
    return Measures(
        passed,
        flagged,
        missed,
        caught,
        spam_before_ready=int(np.sum(run.is_spam & ~run.ready)),
        accuracy=(passed + caught) / len(run.is_spam),
        precision=caught / max(caught + flagged, 1),
        recall=caught / (caught + missed),
        f1=2 * caught / (2 * caught + flagged + missed),
        one_minus_roca_percent=one_minus_roca_percent(run),
        caught_at_one_in_1000=float(np.mean(run.evidence[run.is_spam] > ham[len(ham) // 1000])),
        calibration_error=float(np.average(abs(predicted - observed), weights=sizes)),
    )


def roc(run: Run) -> tuple[Floats, Floats]:
    """The shares of ham flagged and of spam caught, from (0, 0) to (1, 1), as the threshold falls."""
    levels, ranks = np.unique(-run.evidence, return_inverse=True)
    flagged, caught = (
        np.append(0, np.bincount(ranks[members], minlength=len(levels)).cumsum() / members.sum())
        for members in (~run.is_spam, run.is_spam)
    )
    return flagged, caught


def one_minus_roca_percent(run: Run) -> float:
    """The percentage of (ham, spam) pairs that are ranked the wrong way round. A tie counts half."""
    flagged, caught = roc(run)
    return 100 * float(np.trapezoid(1 - caught, flagged))


def reliability(run: Run) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """For each tenth of the probability's range that has messages: their mean, their share of spam, their number."""
    _, bins, sizes = np.unique(
        np.minimum(run.probability * BINS // 1, BINS - 1), return_inverse=True, return_counts=True
    )
    return np.bincount(bins, run.probability) / sizes, np.bincount(bins, run.is_spam) / sizes, sizes
