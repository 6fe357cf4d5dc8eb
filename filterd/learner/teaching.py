"""What a report does. A message has one live label, a report counts once, and each one can be taken back."""

import time

from msgspec import structs

from filterd import metrics
from filterd.background import giving_way
from filterd.config import Learning
from filterd.errors import CapReached, NotFound, Refused
from filterd.learner.follower import Edit, Follower
from filterd.mail.excerpt import Excerpt
from filterd.model.calibration import calibrate
from filterd.requests import Example, Imported, Selection
from filterd.store.ledger import PAGE, Entry
from filterd.values import UNIT, Label, Rank, Receipt, Report, Reporter, user

DAY = 86400
MOST_OTHERS = 16  # reporters remembered for one message, besides the one whose report counts
# Seconds that a report waits for its turn. Its door gives up after 30, and it must not then overrule a later one.
PATIENCE = 25


class Teaching:
    def __init__(self, follower: Follower, settings: Learning) -> None:
        self.follower, self.counts, self.settings = follower, follower.counts, settings

    def report(self, id: str, label: Label, reporter: Reporter, excerpt: Excerpt | None, parties: str) -> Receipt:
        self._refuse_ignored(reporter)
        with self.follower.editing(PATIENCE) as edit:
            old = edit.write.find(id)
            if old and old.report.label == label:
                _agree(edit, old, reporter)
                return Receipt(id, label, changed=False)
            if old:
                _refuse_outranked(reporter, old.report)
                edit.retract(old)  # first, so that the new report is weighed as if the old had never been made
                excerpt = old.excerpt
            elif not excerpt:
                raise NotFound("no recent message has this id: report the message itself")
            tokens = self.counts.tokenize(excerpt)
            report = Report(id, label, self.counts.weigh(tokens, label == "spam"), reporter, int(time.time()))
            if reporter.rank == Rank.USER and not self.counts.needs[label == "spam"]:
                report = self._within_cap(edit, report, old)
            edit.add(_succeeding(old, report) if old else Entry(report, excerpt, parties), tokens)
            self._expire(edit)
        return Receipt(id, label, changed=True)

    def forget(self, id: str, reporter: Reporter) -> Receipt:
        """A named user takes back only their own report. Otherwise the message is forgotten, whoever reported it."""
        self._refuse_ignored(reporter)
        with self.follower.editing(PATIENCE) as edit:
            if not (old := edit.write.find(id)):
                return Receipt(id, None, changed=False)
            _refuse_outranked(reporter, old.report)
            is_named = reporter.rank == Rank.USER and reporter != user("")
            left = [report for report in old.reports if is_named and report.reporter != reporter]
            _leave(edit, old, left)
        return Receipt(id, left[0].label if left else None, changed=len(left) < len(old.reports))

    def import_(self, name: str, examples: list[Example]) -> list[Imported]:
        reporter, outcomes = Reporter(name, Rank.IMPORT), []
        with self.follower.editing() as edit:
            for example in giving_way(examples):
                old = edit.write.find(example.id)
                if old and (old.report.label == example.label or _is_decided(old)):
                    outcomes.append(Imported(changed=False))
                    continue
                if old:
                    edit.retract(old)
                tokens = self.counts.tokenize(old.excerpt if old else example.excerpt)
                weight, evidence = self.counts.appraise(tokens, example.label == "spam")
                outcomes.append(Imported(True, calibrate(evidence, self.counts)[1] if self.counts.is_ready else None))
                report = Report(example.id, example.label, weight, reporter, int(time.time()))
                edit.add(_succeeding(old, report) if old else Entry(report, example.excerpt), tokens)
            self._expire(edit)
        return outcomes

    def forget_selected(self, selection: Selection) -> int:
        """What others have said of these messages counts instead, with its old weight, so the counts are as before."""
        total, through = 0, self.follower.ledger.head().seq
        while True:
            with self.follower.editing() as edit:
                entries = edit.write.selected(selection, PAGE, through)
                for entry in entries:
                    _leave(edit, entry, [report for report in entry.others if not selection.holds(report)])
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
        while sum(self.counts.reports) > self.settings.max_reports:
            with self.follower.editing() as edit:
                self._expire(edit)

    def _expire(self, edit: Edit) -> None:
        """The larger class gives way. Users report little but spam, which would otherwise push out all the ham."""
        for _ in range(min(PAGE, sum(self.counts.reports) - self.settings.max_reports)):
            ham, spam = self.counts.reports
            edit.retract(edit.write.oldest("spam" if spam > ham else "ham"))

    def _refuse_ignored(self, reporter: Reporter) -> None:
        if reporter.rank == Rank.USER and reporter.name in map(str.lower, self.settings.ignore):
            metrics.REFUSED.inc("ignored")
            raise Refused("the administrator has chosen to ignore this reporter")

    def _within_cap(self, edit: Edit, report: Report, old: Entry | None) -> Report:
        taught = edit.write.weight_taught(report.reporter.name, since=report.time - DAY)
        if taught + report.weight <= self.settings.daily_cap * UNIT:
            return report
        if old and old.report.reporter == report.reporter:  # one can always correct oneself, but gains no weight by it
            return structs.replace(report, weight=min(report.weight, old.report.weight))
        metrics.REFUSED.inc("daily_cap")
        raise CapReached("this reporter has reached the daily cap, so the message was not learned")


def _refuse_outranked(reporter: Reporter, old: Report) -> None:
    if old.reporter.rank > reporter.rank:
        metrics.REFUSED.inc("outranked")
        raise Refused(f"the administrator has labelled this message {old.label}")


def _is_decided(entry: Entry) -> bool:
    """Whether a person has reported the message, and not only an import."""
    return any(report.reporter.rank > Rank.IMPORT for report in entry.reports)


def _succeeding(old: Entry, report: Report) -> Entry:
    """The entry that takes the place of `old`, and remembers what others had said."""
    others = [earlier for earlier in old.reports if earlier.reporter != report.reporter]
    return structs.replace(old, report=report, others=tuple(others[:MOST_OTHERS]))


def _agree(edit: Edit, old: Entry, reporter: Reporter) -> None:
    """A second report with the same label teaches nothing, but is kept, so that it outlives the first."""
    report = structs.replace(old.report, reporter=reporter, time=int(time.time()))
    if reporter.rank == Rank.ADMIN and old.report.reporter.rank < Rank.ADMIN:  # the label is now protected
        edit.retract(old)
        edit.add(_succeeding(old, report))
    elif reporter != old.report.reporter:
        others = [earlier for earlier in old.others if earlier.reporter != reporter]
        _leave(edit, old, [old.report, report, *others][: 1 + MOST_OTHERS])


def _leave(edit: Edit, old: Entry, reports: list[Report]) -> None:
    """Leave a message with these reports, of which the first counts."""
    others = tuple(reports[1:])
    if reports[:1] != [old.report]:
        edit.retract(old)
        if reports:
            edit.add(structs.replace(old, report=reports[0], others=others))
    elif others != old.others:
        edit.write.set_others(old.seq, others)
