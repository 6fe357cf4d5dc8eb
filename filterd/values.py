"""The values that pass between the doors, the Scorer and the Learner."""

import re
from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec import Struct

from filterd.mail.excerpt import Excerpt, Mail

Label = Literal["ham", "spam"]
Action = Label | Literal["take-back"] | None  # what a reporter asks for; None is to forget
Verdict = Literal["ham", "unsure", "spam", "unscored"]
Fate = Literal["delivered", "deferred", "refused", "scanned"]  # the last where filterd cannot know
Kind = Literal["sender", "correspondent", "sent"]  # of a PersonalEntry
Replier = Literal["filterd", "relay", ""]  # who decided a fate; "relay" is the mail server, also at a milter

LABELS: tuple[Label, Label] = ("ham", "spam")  # indexed by is_spam
CLOCK_SKEW = 300  # seconds; a stored time that is further ahead was written while some clock was wrong
UNIT = 1024  # the weight of a full report


def field_of(excerpt: Excerpt, name: bytes) -> bytes:
    """The value of the first header field that has this lower-case name, or nothing."""
    return (b"\n" + excerpt.header).partition(b"\n%b: " % name)[2].partition(b"\n")[0]


class Envelope(Struct, frozen=True, gc=False):
    """What a door knows about a message besides its bytes. Addresses have no angle brackets."""

    door: str  # one of its `protocols` in config.DOORS
    client: str = ""  # the IP address of the host that the mail came from
    sender: str = ""
    recipients: tuple[str, ...] = ()
    first_hop: bool = False  # no server of this site has seen the message, so every field in it may be forged
    is_traced: bool = False  # the topmost Received field is surely this site's own
    is_proven: bool = False  # not from the door: filterd has checked, and DKIM or SPF is aligned with From


class Result(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    verdict: Verdict
    probability: float
    evidence: float
    score: float
    listed: str = ""  # the allow or block list entry that overruled the model
    personal: str = ""  # what is known of the one recipient, such as "junked this sender twice"
    new_script: str = ""  # the site has had no ham in this script of the text, so the message is not refused


class Scored(Struct, frozen=True, omit_defaults=True, gc=False):
    """A message with its verdict. The history stores these values, so a field is never renamed."""

    time: int  # nanoseconds since the epoch
    envelope: Envelope
    mail: Mail
    result: Result
    digests: str = ""  # of the addresses for which the history had no room
    more_recipients: int = 0  # how many recipients are among them
    other: Label | None = None  # in a trial, the verdict of the filter that is in charge
    untrained: bool = False  # in a trial, the model could flag nothing yet
    fate: Fate = "scanned"
    reply: str = ""  # the SMTP reply that told the client of that fate
    by: Replier = ""
    tries: int = 1  # with the earlier ones that were deferred or refused

    @property
    def author_name(self) -> str:
        """What the From field has besides the address."""
        text, address = field_of(self.mail.excerpt, b"from"), self.mail.author.encode()
        at = text.lower().rfind(address)
        name = (text if at < 0 else text[:at] + text[at + len(address) :]).decode().strip(" <>")
        return re.sub(r'^\((.*)\)$|\\(.)|"|<> ', r"\1\2", name)  # a comment's brackets, or quoting


UNREAD = Mail("", Excerpt(b"", b""))
UNSCORED = Result("", "unscored", 0.5, 0.0, 0.0)


class Outcome(NamedTuple):
    """What became of the message that was scored at `time`. It follows that message to the history."""

    time: int
    fate: Fate
    reply: str
    by: Replier = "filterd"


def fate_of(reply: str) -> Fate:
    fates: dict[str, Fate] = {"2": "delivered", "4": "deferred", "5": "refused"}
    return fates.get(reply[:1], "scanned")


class Clue(Struct, frozen=True, gc=False):
    """One word's, field's or fact's share of the evidence: above 0 for spam."""

    text: str
    where: str  # "header", "text", "message" or "personal"
    evidence: float


class Explanation(Result, frozen=True, kw_only=True, gc=False):
    header: str
    text: str
    hidden: str
    clues: list[Clue]
    from_silence: float  # the part of the evidence that is owed to unreported mail


class Rank(IntEnum):
    """A report can replace or forget only one of its own rank or below.

    An import ranks lowest: it shows where mail lay at the time, not what someone decided on looking at it.
    """

    IMPORT = 0
    USER = 1
    ADMIN = 2


class Reporter(Struct, frozen=True, gc=False):
    name: str  # for an import, the name of the import
    rank: Rank = Rank.USER


ADMIN = Reporter("admin", Rank.ADMIN)
ANONYMOUS = Reporter("anonymous")


def user(name: str) -> Reporter:
    """The reporter behind a name from outside. Case does not make a new person, with a daily cap of their own."""
    name = "".join(filter(str.isprintable, name[:254])).strip().lower()  # an address's length, RFC 5321 4.5.3.1.3
    return Reporter(name) if name else ANONYMOUS


def reporter_of(name: str, rank: Rank) -> Reporter:
    """Who reports, by the rank of their token. A report in someone's name is a user's, whichever token carries it."""
    return ADMIN if rank == Rank.ADMIN and not name else user(name)


class Receipt(Struct, frozen=True, gc=False):
    """The acknowledgement of a report: it is in the ledger and in the counts."""

    id: str
    label: Label | None  # the one that counts now, if any
    changed: bool


class Report(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one reporter has said of one message."""

    id: str
    label: Label
    weight: int  # up to UNIT
    reporter: Reporter
    time: int  # seconds since the epoch
    excerpt: Excerpt | None = None  # what the reporter saw; stored only if its ledger entry has another
    milliseconds: int = 0  # past `time`, by which a refit tells how much mail came between two reports


class PersonalEntry(Struct, frozen=True, array_like=True, gc=False):
    """Something that bears on one person's mail alone."""

    person: str
    kind: Kind
    name: str  # a sender that they junked or rescued, an address that they wrote to, or a hash of their Message-ID
    time: int  # seconds since the epoch
    label: Label = "ham"
    id: str = ""  # of the message that they reported
