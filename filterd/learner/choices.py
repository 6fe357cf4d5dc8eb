"""A named user's report is also their choice about its sender, for as long as they do not take it back.

It is stored apart from the report, since it holds even if the shared model refuses that, or lets it expire.
"""

from msgspec import structs

from filterd.config import Settings
from filterd.control.requests import Selection
from filterd.policy.choices import sender_of
from filterd.store import personal
from filterd.store.ledger import Ledger, Write
from filterd.values import ANONYMOUS, PersonalEntry, Rank, Report, Reporter


def choice_in(report: Report) -> PersonalEntry | None:
    if report.reporter.rank != Rank.USER or report.reporter == ANONYMOUS or not report.excerpt:
        return None
    sender = sender_of(report.excerpt)
    return (
        PersonalEntry(report.reporter.name, "sender", sender, report.time, report.label, report.id) if sender else None
    )


def store(write: Write, choice: PersonalEntry, settings: Settings) -> None:
    """The latest word counts, under whichever of their names the person said the opposite."""
    personal.add(write, choice)
    for name in settings.people.names(choice.person)[1:]:
        personal.retract_opposite(write, structs.replace(choice, person=name))


def take_back(write: Write, id: str, reporter: Reporter | None, settings: Settings) -> None:
    """One reporter's choice from a message or, with None, everyone's."""
    for name in settings.people.known_as(reporter.name) if reporter else [None]:
        personal.retract_choices(write, id, name)


def forget_selected(ledger: Ledger, selection: Selection) -> None:
    if selection.imported is None:  # an import makes no choices
        personal.forget_choices(ledger, selection.reporter, selection.since, selection.until)
