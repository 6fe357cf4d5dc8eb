"""Which mail is silent, and whose silence says something: that of the people who are seen to report."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from filterd.config import Settings
from filterd.model.counts import Counts
from filterd.model.example import Example
from filterd.model.scripts import scripts
from filterd.model.tokens import Bag
from filterd.policy.choices import sender_of
from filterd.store import sample
from filterd.store.entry import Entry
from filterd.store.history import History
from filterd.values import ADMIN, ANONYMOUS, Rank, Scored

STEPS = 4  # in which the newest silent mail is taken in during one `learning.silence`
LONGEST_STEP = 3600  # seconds
PRIOR_MAIL = 20  # messages added to a person's own, so that one report of one message does not make them keen


class Delivery(NamedTuple):
    """What is kept of a message in the sample. It holds no text but the addresses."""

    id: str
    time: float  # when it fell silent
    bag: Bag
    scripts: set[str]
    recipients: frozenset[str]
    reached_inbox: bool
    is_suspect: bool
    sender: str
    stands_for: float = 1.0


class Attention(NamedTuple):
    """A person's report, as a sign that someone looks at the mail of these recipients."""

    time: float
    reporter: str  # empty for the administrator, and for a nameless user
    recipients: frozenset[str]


def attention(entry: Entry, settings: Settings) -> Attention | None:
    if (reporter := entry.report.reporter).rank == Rank.IMPORT:
        return None
    name = "" if reporter in (ADMIN, ANONYMOUS) else settings.person(reporter.name)
    return Attention(
        entry.report.time + entry.report.milliseconds / 1000,
        name,
        frozenset(map(settings.person, entry.parties.split())),
    )


def draw(history: History, settings: Settings, now: float) -> dict[int, str]:
    """The sample's times and ids. It moves on in steps of the clock, so that all hosts have the same."""
    if not (silence := settings.learning.silence):
        return {}
    step = min(silence / STEPS, LONGEST_STEP)
    now -= now % step
    return sample.draw(history.database, int((now + step - settings.history.max_age) * 1e9), int((now - silence) * 1e9))


def delivery(scored: Scored, counts: Counts, settings: Settings) -> Delivery | None:
    """None if a client that only asked for the verdict was told to refuse the message."""
    result, excerpt = scored.result, scored.mail.excerpt
    action, thresholds = settings.treatment(scored.envelope.recipients)
    if scored.fate == "scanned" and action == "reject" and result.score >= thresholds.reject:
        return None
    verdict_in_charge = scored.other or (None if action == "observe" else result.verdict)
    recipients = frozenset(map(settings.person, scored.envelope.recipients) if scored.envelope.recipients else [""])
    bag = counts.tokenize(excerpt).bag
    return Delivery(
        scored.mail.id,
        scored.time / 1e9 + settings.learning.silence,
        bag,
        scripts(excerpt.text),
        recipients,
        verdict_in_charge in ("ham", "unsure"),
        scored.other == "spam",
        sender_of(excerpt),
    )


def voices(signs: dict[int, Attention], drawn: Collection[Delivery]) -> dict[int, str]:
    """Who speaks in each report. Where filterd cannot tell people apart, or there is one, each report is a voice."""
    has_people = len({name for each in drawn for name in each.recipients}) > 1
    return {seq: sign.reporter if has_people and sign.reporter else str(seq) for seq, sign in signs.items()}


def unreported(drawn: Collection[Delivery], reported: Collection[str], signs: Iterable[Attention]) -> list[Example]:
    """One example for each message of the sample that is not among the reported ids."""
    keen, examples = _keen(drawn, signs), dict[str, Example]()
    for each in drawn:
        if each.id not in reported:
            example = examples.setdefault(
                each.id, Example(each.id, each.bag, time=each.time, stands_for=each.stands_for, scripts=each.scripts)
            )
            example.is_suspect |= each.is_suspect
            example.is_witnessed |= each.reached_inbox and not keen.isdisjoint(each.recipients)
    return list(examples.values())


def _keen(drawn: Collection[Delivery], signs: Iterable[Attention]) -> set[str]:
    """The recipients who report at least half as much of their mail as those who get the best-watched tenth of it."""
    mail, reports = Counter(name for each in drawn for name in each.recipients), Counter[str]()
    for sign in signs:
        # A login need not be an address. And a client that names no recipients is one reader, whoever reports.
        reports.update(
            [sign.reporter] if sign.reporter and sign.reporter in mail else mail.keys() & sign.recipients or [""]
        )
    rates = {name: reports[name] / (count + PRIOR_MAIL) for name, count in mail.items()}
    least = np.quantile(np.repeat(list(rates.values()), list(mail.values())), 0.9) / 2 if rates else 0
    return {name for name, rate in rates.items() if rate and rate >= least}
