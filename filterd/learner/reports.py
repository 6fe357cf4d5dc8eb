"""What a report does. A message has one live label, a report counts once, and each one can be taken back."""

import contextlib
import time
from collections.abc import Iterator
from typing import TypeVar

from msgspec import structs

from filterd import metrics
from filterd.background import giving_way
from filterd.config import Settings
from filterd.config.addresses import address_forms
from filterd.control.requests import REPORT_LIFE, Example, Forget, Imported, Learn, Selection
from filterd.errors import CapReached, Refused, Unavailable
from filterd.learner import choices
from filterd.learner.follower import Edit, Follower
from filterd.learner.precedence import adding, agree, ranked
from filterd.learner.twins import reported_excerpt
from filterd.mail.excerpt import Excerpt
from filterd.model.counts import Tokens
from filterd.model.explain import from_silence
from filterd.store import personal
from filterd.store.entry import Entry
from filterd.store.ledger import PAGE
from filterd.values import ADMIN, ANONYMOUS, CLOCK_SKEW, LABELS, UNIT, Label, Rank, Receipt, Report, Reporter, Scored

DAY = 86400

Word = TypeVar("Word", Learn, Forget)


class ReportPolicy:
    def __init__(self, follower: Follower, settings: Settings) -> None:
        self.follower, self.counts, self.settings = follower, follower.counts, settings
        self.now: float | None = None  # set only by a simulated site
        self._latest: dict[tuple[str, Reporter], float] = {}  # when the requests of the last REPORT_LIFE were made

    def report(self, request: Learn, deliveries: list[Scored]) -> Receipt:
        """`deliveries` are the history's messages with this id."""
        request = self._from_person(request)
        id, label, reporter, choice = request.id, request.label, request.reporter, None
        try:
            with self._editing(request) as (edit, old):
                if self._is_overtaken(request):
                    return Receipt(id, old.report.label if old else None, changed=False)
                excerpt = reported_excerpt(request, deliveries, old.reports if old else [], self.settings.people)
                report = self._made_now(id, label, reporter, excerpt)
                if choice := choices.choice_in(report):
                    choices.store(edit.write, choice, self.settings)
                if old and old.report.label != label:
                    _refuse_outranked(reporter, old.report)
                scored = next((each for each in deliveries if each.mail.excerpt == excerpt), None)
                scored = scored or next(iter(deliveries), None)
                changed, _ = self._learn(edit, old, report, scored)
                self._expire(edit, reporter, spared=id)
        except Refused as refusal:
            if not choice:
                raise
            with self._editing(request) as (edit, _):  # the refusal has undone the first edit
                if not self._is_overtaken(request):
                    choices.store(edit.write, choice, self.settings)
            raise type(refusal)(f"{refusal}; the report counts for their own mail alone") from None
        if changed:
            metrics.REPORTS.inc(label, scored.result.verdict if scored else "unknown")
        return Receipt(id, label, changed)

    def _made_now(self, id: str, label: Label, reporter: Reporter, excerpt: Excerpt) -> Report:
        seconds, milliseconds = divmod(int(1000 * (self.now or time.time())), 1000)
        return Report(id, label, 0, reporter, seconds, excerpt, milliseconds)

    def forget(self, request: Forget) -> Receipt:
        request = self._from_person(request)
        with self._editing(request) as (edit, old):
            if self._is_overtaken(request):
                return Receipt(request.id, old.report.label if old else None, changed=False)
            is_own = request.own_only or request.reporter not in (ADMIN, ANONYMOUS)
            choices.take_back(edit.write, request.id, request.reporter if is_own else None, self.settings)
            if not old:
                return Receipt(request.id, None, changed=False)
            if is_own:
                others = [report for report in old.reports if self._person(report.reporter) != request.reporter]
                left = ranked(others, old.reports)
            else:
                _refuse_outranked(request.reporter, old.report)
                left = []
            _leave(edit, old, left)
        return Receipt(request.id, left[0].label if left else None, changed=len(left) < len(old.reports))

    def _from_person(self, request: Word) -> Word:
        """A person has one daily cap and one voice, however many logins and addresses. Raises if they are ignored."""
        name, rank = request.reporter.name, request.reporter.rank
        ignored = {address_forms(each)[0] for each in self.settings.learning.ignore}
        if rank == Rank.USER and ignored.intersection(address_forms(name) + self.settings.people.known_as(name)):
            metrics.REFUSED.inc("ignored")
            raise Refused("the administrator has chosen to ignore this reporter")
        return structs.replace(request, reporter=self._person(request.reporter))

    def _person(self, reporter: Reporter) -> Reporter:
        is_named = reporter.rank == Rank.USER and reporter != ANONYMOUS
        return Reporter(self.settings.person(reporter.name)) if is_named else reporter

    @contextlib.contextmanager
    def _editing(self, request: Learn | Forget) -> Iterator[tuple[Edit, Entry | None]]:
        """An edit, and the message's entry, unless the reporter may have been told of a failure by now.

        The age is checked under the ledger's lock, so whatever is sent after a failure, to any host, commits later.
        """
        with self.follower.editing(REPORT_LIFE) as edit:
            if request.made < (oldest := time.monotonic() - REPORT_LIFE):
                raise Unavailable("the learner is busy; try again")
            while self._latest and self._latest[first := next(iter(self._latest))] < oldest:
                del self._latest[first]
            yield edit, edit.write.find(request.id)
            key = request.id, request.reporter
            self._latest[key] = max(request.made, self._latest.pop(key, oldest))

    def _is_overtaken(self, request: Learn | Forget) -> bool:
        """Whether the reporter's next word on the message came first, as it can once a client has given up waiting."""
        return request.made < self._latest.get((request.id, request.reporter), request.made)

    def import_(self, name: str, examples: list[Example]) -> list[Imported]:
        reporter, outcomes = Reporter(name, Rank.IMPORT), []
        with self.follower.editing() as edit:
            for example in giving_way(examples):
                report = self._made_now(example.id, example.label, reporter, example.excerpt)
                outcomes.append(Imported(*self._learn(edit, edit.write.find(example.id), report)))
            self._expire(edit, reporter)
        return outcomes

    def _learn(
        self, edit: Edit, old: Entry | None, new: Report, scored: Scored | None = None
    ) -> tuple[bool, float | None]:
        """Weigh a report and give it its place. Says whether it was learned, and the score just before that."""
        before = old.reports if old else []
        if old and agree(new, before[0]):  # it is kept, so that it outlives the first
            weight = old.report.weight
            if not weight and new.reporter != old.report.reporter:  # with this one, it may be more than taste
                weight = self._weighed(edit, new, self.counts.tokenize(old.excerpt), old)[0].weight
                before = [structs.replace(each, weight=weight) if agree(each, new) else each for each in before]
            new = structs.replace(new, weight=weight, excerpt=old.excerpt)
            _leave(edit, old, adding(new, before))
            return False, None
        assert new.excerpt
        tokens = self.counts.tokenize(new.excerpt)
        if old and adding(new, before)[0] is not new:  # it counts only once others have been taken back
            new = structs.replace(new, weight=self.counts.weigh(tokens, new.label == "spam"))
            _leave(edit, old, adding(new, before))
            return False, None
        if old:
            edit.retract(old)  # first, so that the new report is weighed as if the old had never been made
        new, score = self._weighed(edit, new, tokens, old)
        parties = [scored.envelope.sender, *scored.envelope.recipients, scored.digests] if scored else []
        parties += old.parties.split() if old else []
        edit.add(Entry.of(adding(new, before), " ".join(dict.fromkeys(filter(None, parties)))), tokens)
        return True, score

    def _weighed(self, edit: Edit, report: Report, tokens: Tokens, old: Entry | None) -> tuple[Report, float | None]:
        is_spam = report.label == "spam"
        weight, evidence = self.counts.appraise(tokens, is_spam)
        report = structs.replace(report, weight=weight)
        if report.reporter.rank == Rank.USER and not self.counts.needs[is_spam]:
            report = self._within_cap(edit, report, old)
        if is_spam and report.reporter.rank == Rank.USER and self.counts.is_ready:
            reported = evidence - from_silence(self.counts, tokens)  # silence must not outweigh reports
            if self.follower.tastes.judge(report, reported, old.reports if old else []):
                self._unweigh_earlier(edit, report)
                report = structs.replace(report, weight=0)
        return report, self.counts.calibrate(evidence)[1] if self.counts.is_ready else None

    def _unweigh_earlier(self, edit: Edit, report: Report) -> None:
        """If this report is a matter of taste, so are the same user's others of this sender that nobody bears out."""
        choice = choices.choice_in(report)
        for id in personal.latest_ids(edit.write, choice) if choice else ():
            if id != report.id and (entry := edit.write.find(id)):
                first, *others = entry.reports
                junked_by = [each.reporter for each in entry.reports if each.label == "spam"]
                if first.reporter == report.reporter and junked_by == [report.reporter]:
                    _leave(edit, entry, [structs.replace(first, weight=0), *others])

    def forget_selected(self, selection: Selection) -> int:
        """What others have said of these messages counts instead, with its old weight, so the counts are as before."""
        choices.forget_selected(self.follower.ledger, selection)
        total, through = 0, self.follower.ledger.head().seq
        while True:
            with self.follower.editing() as edit:
                entries = edit.write.selected(selection, PAGE, through)
                for entry in entries:
                    left = [report for report in entry.reports[1:] if not selection.holds(report)]
                    _leave(edit, entry, ranked(left, entry.reports))
            if not entries:
                self._forget_among_others(selection)
                return total
            total += len(entries)

    def _forget_among_others(self, selection: Selection) -> None:
        """Reports that do not count just now would otherwise come back when the one that does is forgotten."""
        after = 0
        while True:
            with self.follower.editing() as edit:
                page = edit.write.others(after)
                for seq, others in page.items():
                    if any(map(selection.holds, others)):
                        edit.write.set_others(seq, tuple(report for report in others if not selection.holds(report)))
            if not page:
                return
            after = max(page)

    def expire(self) -> None:
        """Come down to `max_reports`, as is needed after it has been lowered."""
        while sum(self.counts.reports) > self.settings.learning.max_reports:
            with self.follower.editing() as edit:
                self._expire(edit, ADMIN)

    def _expire(self, edit: Edit, reporter: Reporter, spared: str = "") -> None:
        """The larger class gives way. Users report little but spam, which would otherwise push out all the ham.

        The administrator's labels are the last of their class to go, and make room for nobody else's report.
        """
        for _ in range(min(PAGE, sum(self.counts.reports) - self.settings.learning.max_reports)):
            ham, spam = self.counts.reports
            larger, smaller = LABELS[spam > ham], LABELS[spam <= ham]
            label, rank = (larger, Rank.ADMIN) if reporter == ADMIN else (smaller, Rank.USER)
            oldest = edit.write.oldest(larger, Rank.USER, spared) or edit.write.oldest(label, rank, spared)
            if not oldest:
                metrics.REFUSED.inc("outranked")
                raise Refused("the administrator's labels fill learning.max_reports, so the message was not learned")
            edit.retract(oldest)

    def _within_cap(self, edit: Edit, report: Report, old: Entry | None) -> Report:
        used = edit.write.weight_taught(report.reporter.name, report.time - DAY, report.time + CLOCK_SKEW)
        if used + report.weight <= self.settings.learning.daily_cap * UNIT:
            return report
        if old and old.report.reporter == report.reporter:  # one can always correct oneself, but gains no weight by it
            return structs.replace(report, weight=min(report.weight, old.report.weight))
        metrics.REFUSED.inc("daily_cap")
        raise CapReached("this reporter has reached the daily cap, so the message was not learned")


def _refuse_outranked(reporter: Reporter, old: Report) -> None:
    if old.reporter.rank > reporter.rank:
        metrics.REFUSED.inc("outranked")
        raise Refused(f"the administrator has labelled this message {old.label}")


def _leave(edit: Edit, old: Entry, reports: list[Report]) -> None:
    """Leave a message with these reports, of which the first counts."""
    if reports[:1] != old.reports[:1]:
        edit.retract(old)
        if reports:
            edit.add(Entry.of(reports, old.parties))
    elif reports != old.reports:
        edit.write.set_others(old.seq, Entry.of(reports, old.parties).others)
