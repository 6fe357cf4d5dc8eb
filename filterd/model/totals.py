"""What follows from a model's totals alone. It is worked out once after each report, and not for each message."""

from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from filterd.model import tuning


class Totals(Struct, frozen=True, gc=False):
    """Each pair is ham and spam."""

    reports: tuple[int, int]  # that are live
    needs: tuple[int, int]  # the reports that are still wanted before anything is flagged
    is_ready: bool
    maturity: float
    threshold: float  # the evidence from which a message is spam by default
    alphas: NDArray[np.float32]  # a pair for each view


@lru_cache(1)
def standing(totals: bytes) -> Totals:
    """`totals` are pairs of 64-bit integers: the number of reports, their weight, and the sum of each view's counts."""
    (ham, spam), weights, *views = np.frombuffer(totals, "<i8").reshape(-1, 2).tolist()
    needs = max(tuning.READY - ham, 0), max(tuning.READY - spam, 0)
    alphas = np.array([_alphas(view.alpha, *sums) for view, sums in zip(tuning.VIEWS, views, strict=True)], np.float32)
    threshold = tuning.threshold((ham, spam), weights)
    return Totals((ham, spam), needs, not any(needs), tuning.maturity(sum(weights)), threshold, alphas)


def _alphas(alpha: float, ham: int, spam: int) -> tuple[float, float]:
    """A class's alpha is in proportion to its total.

    An unseen token is then as likely in ham as in spam, however lopsided the reports are, and only the lifts differ.
    """
    of_ham = alpha * (ham + tuning.EMPTY_TOTAL) / (ham + spam + 2 * tuning.EMPTY_TOTAL)
    return of_ham, alpha - of_ham
