"""Which messages are near copies of reported spam, as the members of a campaign are."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from filterd.model.tokens import SLOTS, Bag

LEAST_OVERLAP = 0.25  # of a message's pairs of words; unrelated mail shares far less


def accusers(messages: Sequence[Bag], spam: Collection[Sequence[Bag]], ham: Sequence[Bag]) -> NDArray[np.int64]:
    """For each message, how many people have reported a spam that shares much of its wording.

    `spam` has each person's reports. Wording that is in any of the ham is left out.
    """
    sizes = np.array([len(each.pairs) for each in messages])
    pairs, owners = np.concatenate([each.pairs for each in messages]), np.arange(len(messages)).repeat(sizes)
    marks = np.zeros(SLOTS, bool)
    for bags, is_telling in [*((reports, True) for reports in spam), (ham, False)]:
        for each in bags:
            marks[each.pairs] = is_telling
    pairs, owners = pairs[marks[pairs]], owners[marks[pairs]]
    marks[:] = False

    def resemble(report: Bag) -> NDArray[np.bool]:
        marks[report.pairs] = True
        shared = np.bincount(owners[marks.take(pairs)], minlength=len(messages))
        marks[report.pairs] = False
        is_like: NDArray[np.bool] = shared > LEAST_OVERLAP * sizes
        return is_like

    return sum((np.any(list(map(resemble, reports)), axis=0) for reports in spam), np.zeros(len(messages), int))
