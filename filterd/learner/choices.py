"""A named user's report is also their choice about its sender, for as long as they do not take it back.

It is stored apart from the report, since it holds even if the shared model refuses that, or lets it expire.
"""

from filterd.config import Settings
from filterd.control.requests import Selection
from filterd.policy.choices import sender_of
from filterd.store import personal
from filterd.store.ledger import Ledger, Write
from filterd.values import ANONYMOUS, PersonalEntry, Rank, Report, Reporter


def choice_in(report: Report, settings: Settings) -> PersonalEntry | None:
    if report.reporter.rank != Rank.USER or report.reporter == ANONYMOUS or not report.excerpt:
        return None
    person, sender = settings.person(report.reporter.name), sender_of(report.excerpt)
    # Spam often has its recipient's own address in From.
    if not sender or (report.label == "spam" and person in settings.people.names(sender)):
        return None
    return PersonalEntry(person, "sender", sender, report.time, report.label, report.id)


def take_back(write: Write, id: str, reporter: Reporter | None, settings: Settings) -> None:
    """One reporter's choice from a message or, with None, everyone's."""
    personal.retract_choices(write, id, settings.person(reporter.name) if reporter else None)


def forget_selected(ledger: Ledger, selection: Selection, settings: Settings) -> None:
    if selection.imported is None:  # an import makes no choices
        person = selection.reporter and settings.person(selection.reporter)
        personal.forget_choices(ledger, person, selection.since, selection.until)
