"""Replay labelled mail at a simulated site, whose twenty users report some wrong verdicts, late, and nothing else.

The first fifth of the mail is the site's past, and only the rest is measured. The habits of the users are assumptions.
"""

import math
import random
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from filterd.config import Settings
from filterd.evaluation.stream import DELAY, Model, Run, run_of
from filterd.mail.excerpt import Mail

MIXED = [0.9] * 4 + [0.3] * 6 + [0.0] * 10
SLIPS = 0.01  # times a user's share: the good mail that they report as spam


class Site(NamedTuple):
    meaning: str
    imported: tuple[bool, ...]  # the classes of the past that are imported; with none, the past arrives as mail
    users: list[float]  # for each, the share of wrong verdicts that they report


SITES = {
    "sorted": Site("ham and spam are imported, and half of the users report", (False, True), MIXED),
    "lazy": Site("the same import, and all report now and then", (False, True), [0.15] * 20),
    "silent": Site("the same import, and nobody reports", (False, True), [0.0] * 20),
    "empty-junk": Site("as sorted, but only ham is imported", (False,), MIXED),
    "day-one": Site("as sorted, but nothing is imported", (), MIXED),
}


def without_daily_cap(settings: Settings) -> Settings:
    """Months of a site's reports are made here in less than a day."""
    return structs.replace(settings, learning=structs.replace(settings.learning, daily_cap=math.inf))


def live(mail: Iterable[tuple[bool, Mail]], length: int, model: Model, site: Site, seed: int = 1) -> Run:
    chance, stream, past, rows = random.Random(seed), iter(mail), length // 5, []
    if site.imported:
        model.import_([each for each in islice(stream, past) if each[0] in site.imported])
    late: deque[tuple[int, Mail, bool, str]] = deque()
    for at, (is_spam, message) in enumerate(stream, past if site.imported else 0):
        while late and late[0][0] <= at:
            model.learn(*late.popleft()[1:])
        number, draw = chance.randrange(len(site.users)), chance.random()
        user, share = f"user{number}@example.com", site.users[number]
        judgement = model.judge(message, user)
        if judgement.flagged != is_spam and draw < share:
            late.append((at + DELAY, message, is_spam, user))
        elif not judgement.flagged and not is_spam and draw < SLIPS * share:
            late.append((at + DELAY, message, True, user))
        if at >= past:
            rows.append((is_spam, judgement))
    return run_of(rows)
