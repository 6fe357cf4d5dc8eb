"""Whether a user's report of spam is a matter of taste. If so it weighs 0, and changes nobody else's verdicts.

No single sign settles that, since spam can forge a wanted sender, pose as a newsletter, or read like ham. So it takes
two signs, or one from a user whose last reports had them too. Other users can always bear a report out.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from filterd.policy.choices import is_newsletter, sender_of
from filterd.store.entry import Entry
from filterd.values import Label, Rank, Report, Reporter

KEPT = 2  # messages that show a sender to be wanted. One may be spam that lay in an imported inbox.
PLAIN_HAM = -0.5  # the evidence below which little missed spam lies, and most wanted mail
RECENT, PICKY = 5, 3  # if that many of a user's recent reports had a sign, the next is taste even without one
MOST_USERS = 10_000  # whose recent reports are remembered


class Opinion(NamedTuple):
    sender: str
    label: Label
    reporter: Reporter


class Junked(NamedTuple):
    sender: str
    had_sign: bool


def opinions(entry: Entry) -> list[Opinion]:
    sender = sender_of(entry.excerpt)
    return [Opinion(sender, each.label, each.reporter) for each in (entry.report, *entry.others) if sender]


class Tastes:
    def __init__(self) -> None:
        self._recent: dict[Reporter, deque[Junked]] = {}
        self.survey([], [])

    def survey(self, reported: Iterable[Opinion], delivered: Iterable[str]) -> None:
        """Note what the site thinks of each sender, by the newest reports and the senders of mail in the inboxes."""
        kept, junked_by = Counter[str](), defaultdict[str, set[Reporter]](set)
        for sender, label, reporter in reported:
            if label == "spam":
                junked_by[sender].add(reporter)
            else:
                kept[sender] += 1 if reporter.rank == Rank.IMPORT else KEPT
        self._kept, self._junked_by, self._delivered = kept, junked_by, Counter(filter(None, delivered))

    def judge(self, report: Report, evidence: float, earlier: Iterable[Report]) -> bool:
        """`evidence` is what reports alone say of the message, and `earlier` are those of this very message."""
        assert report.excerpt
        sender, is_bulk = sender_of(report.excerpt), is_newsletter(report.excerpt)
        agreeing = {each.reporter for each in earlier if each.label == "spam"} | self._junked_by.get(sender, set())
        if len(agreeing - {report.reporter}) > self._kept[sender]:
            return False
        recent = self._recent_of(report.reporter)
        is_wanted = self._kept[sender] >= KEPT or (is_bulk and self._delivered[sender] >= KEPT)
        is_repeated = bool(sender) and evidence < 0 and any(each.sender == sender for each in recent)
        has_two_signs = is_repeated or is_wanted + is_bulk + (evidence < 0) >= 2
        has_sign = has_two_signs or is_bulk or evidence < PLAIN_HAM
        is_habit = sum(each.had_sign for each in recent) >= (1 if has_sign else PICKY)
        recent.append(Junked(sender, has_sign))
        return has_two_signs or is_habit

    def _recent_of(self, reporter: Reporter) -> deque[Junked]:
        self._recent[reporter] = recent = self._recent.pop(reporter, deque(maxlen=RECENT))
        if len(self._recent) > MOST_USERS:
            del self._recent[next(iter(self._recent))]
        return recent
