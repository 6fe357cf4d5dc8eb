"""Campaigns: near copies of what two people have reported as spam. However many went unreported, those reports win.

One person's report may be a slip, or their taste. So may two, among hundreds of copies of a good notice, so the two
must come close together.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from filterd.model.example import Example
from filterd.model.tokens import SLOTS

LEAST_OVERLAP = 0.25  # of a message's pairs of words; unrelated mail shares far less
LOOSE_OVERLAP = 0.1  # enough to set an unreported message aside, since a few left in would vouch for all the rest
MOST_REPORTS = 300  # the newest reports of spam, with which all unreported mail is compared
MOST_BETWEEN = 20  # copies that fall silent between two reports which are close together. Slips are far rarer.


def campaigns(unreported: Sequence[Example], ham: Sequence[Example], spam: Sequence[Example]) -> set[str]:
    """The ids of the reports and the unreported messages that are in a campaign. `spam` comes oldest first."""
    reports = [each for each in spam if each.reporter][-MOST_REPORTS:]
    if len({each.reporter for each in reports}) < 2:
        return set()
    unreported = sorted(unreported, key=lambda each: each.time)
    with_reports, with_unreported = np.hsplit(_overlaps(reports, [*reports, *unreported], ham), [len(reports)])
    people, holds = np.array([each.reporter for each in reports]), np.zeros(len(reports), bool)
    places = np.searchsorted([each.time for each in unreported], [each.time for each in reports])
    stand_for = np.array([each.stands_for for each in unreported])
    for row, report in enumerate(reports):
        seconding = (with_reports[row] > LEAST_OVERLAP) & (people != report.reporter)
        copies_before = np.append(0, np.cumsum(stand_for * (with_unreported[row] > LEAST_OVERLAP)))[places]
        holds[row] = any(abs(copies_before[seconding] - copies_before[row]) <= MOST_BETWEEN)
    members = [
        *compress(reports, holds | (with_reports[holds] > LEAST_OVERLAP).any(axis=0)),
        *compress(unreported, with_unreported[holds].max(axis=0, initial=0) > LOOSE_OVERLAP),
    ]
    return {each.id for each in members}


def _overlaps(reports: Sequence[Example], messages: Sequence[Example], ham: Sequence[Example]) -> NDArray[np.float32]:
    """For each report, the share of each message's wording that it has too. Wording that is in any ham is left out."""
    overlaps = np.zeros((len(reports), len(messages)), np.float32)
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
