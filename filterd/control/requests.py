"""Everything that can be asked of the Learner. `Request[T]` is answered with a T, and each one is safe to repeat."""

import time
from typing import Generic, TypeVar

from msgspec import Struct, field

from filterd.errors import FilterdError
from filterd.mail.excerpt import Excerpt, Mail
from filterd.values import Action, Fate, Label, PersonalEntry, Rank, Receipt, Report, Reporter, Scored, Verdict

Reply = TypeVar("Reply")

REPORT_LIFE = 25  # seconds after its making in which a Learn or a Forget may take effect


class Request(Struct, Generic[Reply], tag=True):
    pass


class Learn(Request[Receipt]):
    """Report a message. Without an excerpt, the id must be in the history or the ledger."""

    id: str
    label: Label
    reporter: Reporter
    excerpt: Excerpt | None = None
    scored_at: int | None = None  # the time of the history's row that the reporter was shown
    made: float = field(default_factory=time.monotonic)  # all processes of a host share this clock

    def __post_init__(self) -> None:
        self.id = _plain(self.id)


class Forget(Request[Receipt]):
    """Take back the reporter's own report. One who gives no name forgets all of the message's, unless `own_only`."""

    id: str
    reporter: Reporter
    own_only: bool = False
    made: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.id = _plain(self.id)


def _plain(id: str) -> str:
    return id.strip().lower()


def learn_or_forget(id: str, action: Action, reporter: Reporter, excerpt: Excerpt | None = None) -> Request[Receipt]:
    if action is None or action == "take-back":
        return Forget(id, reporter, own_only=action is not None)
    return Learn(id, action, reporter, excerpt)


def report_of(mail: Mail, action: Action, reporter: Reporter) -> Request[Receipt]:
    if mail.is_empty:
        raise FilterdError("the message is empty")
    return learn_or_forget(mail.id, action, reporter, mail.excerpt)


class Example(Struct):
    id: str
    label: Label
    excerpt: Excerpt


class Imported(Struct):
    changed: bool  # False if the ledger had this label already, or a report that outranks an import
    score: float | None = None  # just before it was learned; None if it was known, or the model was still cold


class Import(Request[list[Imported]]):
    """Learn up to a few hundred examples in one commit, in the order given. Shuffle them across classes."""

    name: str
    examples: list[Example]


class NoteFailure(Request[None]):
    """Log and count a message on which the reader has failed in an import."""

    cause: str
    detail: str


class Selection(Struct):
    """Which live reports. Times are seconds since the epoch."""

    reporter: str | None = None
    imported: str | None = None  # the name of an import
    since: float | None = None
    until: float | None = None

    def holds(self, report: Report) -> bool:
        name, is_import = report.reporter.name, report.reporter.rank == Rank.IMPORT
        return (
            self.reporter in (None, name)
            and (self.imported is None or (is_import and self.imported == name))
            and (self.since is None or report.time >= int(self.since))
            and (self.until is None or report.time < self.until)
        )


class ListReports(Request[list[Report]]):
    """Newest first."""

    selection: Selection
    limit: int


class ForgetReports(Request[int]):
    """Take back the selected reports, so that others' reports of those messages count. Answers with how many."""

    selection: Selection


class Remember(Request[int]):
    """Store up to a few hundred entries in one commit. Answers with how many were new."""

    entries: list[PersonalEntry]


class ListPersonal(Request[list[PersonalEntry]]):
    """Oldest first."""

    person: str


class ForgetPersonal(Request[None]):
    """Remove a person's entries with this name or, with no name, all of them."""

    person: str
    name: str = ""


class Rebuild(Request[int]):
    """Give every live report a new first weight, shuffled, and refit. Answers with how many."""


class Refit(Request[None]):
    """Bring the weights and the threshold up to date now, and not in the next minute."""


class Erased(Struct, omit_defaults=True):
    reports: int
    messages: int
    choices: int = 0


class Erase(Request[Erased]):
    address: str
    dry_run: bool


class Backup(Request[int]):
    """Copy the live reports to a new file of this name in the state folder. Answers with how many."""

    name: str


class Restore(Request[int]):
    """Replace the ledger with the backup of this name in the state folder. Answers with its number of reports."""

    name: str


class Seen(Struct):
    """A message in the history, with what its reporters have said."""

    scored: Scored
    reports: list[Report]  # the one that counts first

    @property
    def label(self) -> Label | None:
        return self.reports[0].label if self.reports else None


def reported_label(reports: list[Report]) -> Label | None:
    """What people have said of a message. An import is nobody's word, though it may count in front of theirs."""
    return next((report.label for report in reports if report.reporter.rank > Rank.IMPORT), None)


class Search(Request[list[Seen]]):
    """The history, the newest first. Each word of each text must be found in its field, in any case.

    Times are in nanoseconds since the epoch.
    """

    text: str = ""  # in any of the four below, or the whole id
    sender: str = ""  # the envelope's, or the name or address in From
    recipient: str = ""
    subject: str = ""
    message_id: str = ""
    verdict: Verdict | None = None
    fate: Fate | None = None
    since: int | None = None
    until: int | None = None
    scored_only: bool = False
    disputed: bool = False  # only mail of a trial that one filter flagged and the other did not
    unsure_first: bool = False
    below: int = 0  # only what the list has below this time, which stays the same while mail arrives
    above: int = 0  # only what it has above this time, the nearest first
    limit: int = 50
    offset: int = 0


class CountMatches(Request[int]):
    search: Search


class Find(Request[Seen]):
    """The latest message with this id in the history."""

    id: str

    def __post_init__(self) -> None:
        self.id = _plain(self.id)


class Activity(Struct):
    verdicts: dict[Verdict, int]
    reports: dict[Label, int]


class GetActivity(Request[Activity]):
    """How many messages and reports have come since this time, in seconds since the epoch."""

    since: float


class Cell(Struct):
    """The messages of a trial that got one pair of verdicts."""

    other: Label
    filterd: Label
    messages: int
    reported_ham: int
    reported_spam: int
    not_reported: int


class Comparison(Struct):
    table: list[Cell]
    left_out: int  # messages that came before the model could flag any
    flagged_by_other: int  # among all of them

    @property
    def messages(self) -> int:
        return sum(cell.messages for cell in self.table)

    @property
    def disagreements(self) -> int:
        return sum(cell.messages for cell in self.table if cell.other != cell.filterd)

    @property
    def right(self) -> dict[str, int]:
        """On how many of the disagreements the reports side with each."""
        _, flagged, passed, _ = self.table  # by filterd alone
        return {
            "filterd": flagged.reported_spam + passed.reported_ham,
            "other": flagged.reported_ham + passed.reported_spam,
        }


class Compare(Request[Comparison]):
    """filterd's verdicts and those of the filter in charge, since a time in seconds since the epoch."""

    since: float = 0


class ListCompared(Request[list[int]]):
    """The times of the messages in the history that have the other filter's verdict."""

    since: float


class GetExamples(Request[list[Example]]):
    """Those of these messages that the ledger lacks, labelled by the other filter."""

    times: list[int]


class Status(Struct):
    reports: dict[Label, int]
    needs: dict[Label, int]  # reports still wanted before anything is flagged
    ready: bool
    database: str  # "sqlite" or "postgresql"
    ledger_error: str | None  # why the ledger cannot be reached just now
    ledger_position: int
    snapshot_age: float | None  # seconds
    silence: dict[Label, int] = {}  # unreported messages that are learned


def more_of(needs: dict[Label, int]) -> str:
    """As in "3 more ham and 10 more spam", or empty if nothing is needed."""
    return " and ".join(f"{count} more {label}" for label, count in needs.items() if count > 0)


class GetStatus(Request[Status]):
    pass


class GetCounts(Request[bytes]):
    """A copy of the counts, for scoring in another process."""


class GetPersonalTable(Request[bytes]):
    """A dump of it, for scoring in another process."""
