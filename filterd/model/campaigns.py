"""Campaigns: near copies of what two people have reported as spam. However many went unreported, those reports win.

One person's report may be a slip, or their taste. So may two, among hundreds of copies of a good notice. Two reports
of mail that otherwise looks like ham must therefore come close together.
"""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from filterd.model.example import Example
from filterd.model.tokens import SLOTS

LEAST_OVERLAP = 0.25  # of a message's pairs of words; unrelated mail shares far less
LOOSE_OVERLAP = 0.1  # enough to set an unreported message aside, since a few left in would vouch for all the rest
MOST_REPORTS = 300  # the newest reports of spam, with which all unreported mail is compared
MOST_BETWEEN = 20  # copies that fall silent between two reports which are close together. Slips are far rarer.


class Campaigns:
    def __init__(self, unreported: Sequence[Example], ham: Sequence[Example], spam: Sequence[Example]) -> None:
        """`spam` comes oldest first."""
        self.reports = [each for each in spam if each.reporter][-MOST_REPORTS:]
        self.unreported = unreported
        overlaps = _overlaps(self.reports, [*self.reports, *unreported], ham)
        among_reports, self.overlaps = np.hsplit(overlaps, [len(self.reports)])
        self.alike = among_reports > LEAST_OVERLAP
        people = np.array([each.reporter for each in self.reports])
        self.agreeing = self.alike & (people[:, None] != people)

    def seconded(self) -> list[Example]:
        """The reports of which someone else has reported a near copy."""
        return list(compress(self.reports, self.agreeing.any(axis=1)))

    def members(self, plausible: Collection[str]) -> set[str]:
        """The ids in all campaigns. `plausible` are the seconded reports whose mail does not look like ham."""
        reported, silent = (np.array([each.time for each in group]) for group in (self.reports, self.unreported))
        holds = np.zeros(len(self.reports), bool)
        for row, report in enumerate(self.reports):
            copies = np.sort(silent[self.overlaps[row] > LEAST_OVERLAP])
            between = abs(copies.searchsorted(reported[self.agreeing[row]]) - copies.searchsorted(report.time))
            holds[row] = report.id in plausible or (between <= MOST_BETWEEN).any()
        reports = compress(self.reports, holds | self.alike[holds].any(axis=0))
        unreported = compress(self.unreported, self.overlaps[holds].max(axis=0, initial=0) > LOOSE_OVERLAP)
        return {each.id for each in (*reports, *unreported)}


def _overlaps(reports: Sequence[Example], messages: Sequence[Example], ham: Sequence[Example]) -> NDArray[np.float32]:
    """For each report, the share of each message's wording that it has too. Wording that is in any ham is left out."""
    overlaps = np.zeros((len(reports), len(messages)), np.float32)
    if not reports:
        return overlaps
    sizes = np.array([len(each.bag.pairs) for each in messages])
    pairs, owners = np.concatenate([each.bag.pairs for each in messages]), np.arange(len(messages)).repeat(sizes)
    marks = np.zeros(SLOTS, bool)
    for each in (*reports, *ham):
        marks[each.bag.pairs] = each.is_spam
    pairs, owners = pairs[marks[pairs]], owners[marks[pairs]]
    marks[:] = False
    for row, report in zip(overlaps, reports, strict=True):
        marks[report.bag.pairs] = True
        row[:] = np.bincount(owners[marks.take(pairs)], minlength=len(messages)) / np.maximum(sizes, 1)
        marks[report.bag.pairs] = False
    return overlaps
