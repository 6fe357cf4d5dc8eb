"""The typed settings, the kinds of value that they have, their loading from YAML, and the TLS contexts that they name.

A setting is a field of a class here, with its default, its bounds and its description, from which docs/settings.md is
generated. What can be checked without the network is checked on loading. `addresses` spells mail addresses and domains
for comparing, and `people` says which of them are one person. Of filterd it uses `errors` and `mail`.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from filterd.config.addresses import address_forms, domains_of
from filterd.config.feedback import Feedback
from filterd.config.people import People
from filterd.config.smtp import Delivery, Smtp
from filterd.config.treatment import ActionName, Override, Thresholds, Treatment
from filterd.config.trial import Trial
from filterd.config.types import (
    Address,
    Delay,
    Domain,
    Duration,
    MailboxPattern,
    NameServer,
    Network,
    Section,
    Size,
    doc,
)

MOST_WORKERS = 64


class Door(NamedTuple):
    """A door's registration. It is on if its setting is given and not disabled, and listens if that has a `listen`."""

    name: str
    setting: str
    protocols: tuple[str, ...] = ()  # what it is called in envelopes and metrics, if it checks mail
    fixed: tuple[str, ...] = ()  # its settings, besides `listen`, that only a restart can change
    module: str = ""  # in filterd.doors, if it has another name


DOORS = (
    Door("smtp", "smtp", ("smtp", "lmtp"), fixed=("smtp.protocol",)),
    Door("http", "http", ("http",)),
    Door("milter", "milter", ("milter",)),
    Door("delivery", "delivery", module="smtp.delivery"),
    Door("spamd", "spamd", ("spamd",)),
    Door("rspamd", "rspamd", ("rspamd",), fixed=("rspamd.password_file",)),
    Door("rspamd.controller", "rspamd.controller", module="rspamd"),
    Door("imap", "feedback.imap", fixed=("feedback.imap",)),
    Door("spool", "feedback.spool", fixed=("feedback.spool",)),
)


class Http(Section):
    """The API, the metrics and the review page."""

    listen: Annotated[Address, doc("There is no TLS. To serve other hosts, put a web server in front.")] = Address(
        "127.0.0.1:11380"
    )


class Milter(Section):
    """The milter, for Postfix and Sendmail. It is off unless you set it."""

    listen: Annotated[Address, doc("Where the mail server connects.")]


class Spamd(Section):
    """The door that speaks SpamAssassin's spamd protocol. It is off unless you set it."""

    listen: Annotated[Address, doc("Where spamc, Exim or Haraka connects.")]
    allow_tell: Annotated[
        bool, doc("Accept reports (`spamc -L`). The protocol has no authentication, so anyone who connects can report.")
    ] = False


class Controller(Section):
    """A second address for the same door. It is off unless you set it."""

    listen: Annotated[Address, doc("Where rspamc and Sieve scripts report. Rspamd has port 11334.")]


class Rspamd(Section):
    """The door that speaks [Rspamd's protocol](rspamd.md). It is off unless you set it."""

    listen: Annotated[Address, doc("Where rspamc, Exim, OpenSMTPD or Rspamd connects. Rspamd has port 11333.")]
    controller: Controller | None = None
    password_file: Annotated[Path | None, doc("A file with a password for learning. The tokens work too.")] = None
    secure_ip: Annotated[tuple[Network, ...], doc("Clients that may learn without a password.")] = ()


class Entries(Section):
    senders: Annotated[
        tuple[MailboxPattern, ...], doc("Addresses in From. Blocking also checks the envelope sender.")
    ] = ()
    domains: Annotated[tuple[Domain, ...], doc("Like `senders`, but for whole domains and their subdomains.")] = ()
    recipients: Annotated[
        tuple[MailboxPattern, ...], doc("Applies only if all of a message's recipients are listed.")
    ] = ()
    networks: Annotated[tuple[Network, ...], doc("The IP addresses of the hosts that send the mail.")] = ()


class Lists(Section):
    """The [allow and block lists](verdicts.md#lists), which overrule the model."""

    allow: Annotated[
        Entries,
        doc("This mail is always ham. A sender or domain must be [proven](verdicts.md#proof-of-the-sender)."),
    ] = Entries()
    block: Annotated[Entries, doc("This mail is always spam.")] = Entries()
    trusted_hosts: Annotated[
        tuple[Domain, ...],
        doc("The names with which your own server begins its Authentication-Results fields."),
    ] = ()
    trusted_networks: Annotated[tuple[Network, ...], doc("From is believed in mail from these clients.")] = ()


class ProofSettings(Section):
    """How filterd [checks DKIM and SPF](verdicts.md#proof-of-the-sender)."""

    resolver: Annotated[NameServer | None, doc("The DNS server to ask. The default is those in /etc/resolv.conf.")] = (
        None
    )
    timeout: Annotated[Duration, doc("The longest that a message waits for its proof.")] = Duration("5s")
    gateways: Annotated[
        tuple[Network, ...], doc("Hosts that pass on other people's mail to you, such as a backup MX. SPF skips them.")
    ] = ()

    def __post_init__(self) -> None:
        if self.timeout > 15:  # with the time for reading, within what a stop allows
            raise ValueError("timeout: must be at most 15s")


class Outgoing(Section):
    """What counts as [a run of spam](verdicts.md#outgoing-mail) from an account that has logged in."""

    spam_limit: Annotated[int, doc("This many spam messages within `window` are a run.", ge=1, le=1000)] = 5
    window: Annotated[Duration, doc("How long a spam message counts.")] = Duration("1h")
    action: Annotated[
        Literal["alert", "defer"], doc("With `defer`, all of the account's mail gets a 451 reply while the run lasts.")
    ] = "alert"


class Limits(Section):
    """A client that exceeds one of these is refused. [Limits](limits.md) has the replies and the details."""

    message_size: Annotated[Size, doc("The largest message.")] = Size("64MB")
    recipients: Annotated[int, doc("Recipients of one message.", ge=100)] = 1000  # RFC 5321 4.5.3.1.8
    connections: Annotated[int, doc("Open connections in each worker.", ge=1)] = 2000
    connections_per_client: Annotated[
        int, doc("Open SMTP or HTTP connections from one address. This host itself is exempt.", ge=1)
    ] = 100
    buffered: Annotated[Size, doc("Mail held in memory at once, in each worker.")] = Size("256MB")
    idle_time: Annotated[Duration, doc("How long a client may stay silent.")] = Duration("5m")  # RFC 5321 4.5.3.2.7
    message_time: Annotated[Duration, doc("How long a client may take over one whole message.")] = Duration("30m")


class Learning(Section):
    """Which reports filterd accepts, and how many it keeps."""

    max_reports: Annotated[
        int,
        doc(
            "The most reports to keep. Beyond this many, [old ones expire](feedback.md#control).", ge=100, le=1_000_000
        ),
    ] = 200_000
    daily_cap: Annotated[
        float,
        doc(
            "How much one user may teach in 24 hours, as the total [weight](model.md#learning) of their reports.", gt=0
        ),
    ] = 10.0
    ignore: Annotated[tuple[str, ...], doc("Reporters whose reports are refused.")] = ()
    personal_max_age: Annotated[
        Duration, doc("A person's choices and correspondents expire when they are this old.")
    ] = Duration("365d")
    silence: Annotated[
        Delay,
        doc("How long after delivery [unreported mail](feedback.md#learning-from-silence) is learned. 0 is never."),
    ] = Delay("3d")
    mixed_features: Annotated[bool, doc("Also weigh facts such as a message's size and number of links.")] = False
    snapshot_interval: Annotated[Duration, doc("How often the model is saved, to make starting quick.")] = Duration(
        "5m"
    )


class History(Section):
    """Excerpts of recent mail, kept so that a report can name an id and the review page has something to show."""

    enabled: Annotated[bool, doc("Whether to keep it. Turning it off deletes this host's history file.")] = True
    max_age: Annotated[Duration, doc("Older messages are deleted.")] = Duration("14d")
    max_messages: Annotated[int, doc("Beyond this many, the oldest are deleted.", ge=1, le=10**10)] = 200_000


class Settings(Section, dict=True):
    state: Annotated[Path, doc("The folder for the ledger, snapshot, history and tokens.")] = Path("/var/lib/filterd")
    workers: Annotated[int, doc("The number of processes that score mail.", ge=1, le=MOST_WORKERS)] = 1
    database: Annotated[
        str | None, doc("A `postgresql://` URL, for hosts that share one model. The default is SQLite, in `state`.")
    ] = None
    action: Annotated[
        ActionName,
        doc("What filterd [does with a verdict](verdicts.md#actions)."),
    ] = "headers"
    thresholds: Thresholds = Thresholds()
    overrides: tuple[Override, ...] = ()
    people: People = People()
    trial: Trial = Trial()
    smtp: Smtp = Smtp()
    http: Http = Http()
    milter: Milter | None = None
    delivery: Delivery | None = None
    spamd: Spamd | None = None
    rspamd: Rspamd | None = None
    lists: Lists = Lists()
    proof: ProofSettings = ProofSettings()
    outgoing: Outgoing = Outgoing()
    limits: Limits = Limits()
    learning: Learning = Learning()
    feedback: Feedback = Feedback()
    history: History = History()

    def person(self, name: str) -> str:
        """The one name of the person who has this login or address."""
        return self.people.person(name)

    def treatment(self, recipients: Sequence[str] = ()) -> Treatment:
        """The action and the thresholds for one copy of a message: the mildest of its recipients'."""
        if not (self.overrides and recipients):
            return Treatment(self.action, self.thresholds)
        return functools.reduce(Treatment.mildest, set(map(self._treatment_of, recipients)))

    def _treatment_of(self, recipient: str) -> Treatment:
        person, treatment = self.person(recipient), self.treatment()
        # From the least specific to the most. An alias in another domain has that domain's settings over the person's.
        for name in [*reversed(domains_of(address_forms(recipient)[0], person)), person]:
            treatment = functools.reduce(Treatment.overridden, self._overrides_by_name.get(name, ()), treatment)
        return treatment

    @functools.cached_property
    def _overrides_by_name(self) -> dict[str, list[Override]]:
        found: dict[str, list[Override]] = {}
        for override in self.overrides:
            for name in (*override.domains, *map(self.person, override.recipients)):
                found.setdefault(name, []).append(override)
        return found

    def lookup(self, name: str) -> Any:
        """The setting with a name such as "milter.listen", or None if a section above it is left out."""
        value: Any = self
        for part in name.split("."):
            value = value and getattr(value, part)
        return value

    @property
    def doors(self) -> dict[str, Any]:
        """The settings of each door that is on."""
        given = {door.name: self.lookup(door.setting) for door in DOORS}
        return {name: value for name, value in given.items() if value and getattr(value, "enabled", True)}

    @property
    def addresses(self) -> dict[str, Address]:
        """Where each door that is on listens."""
        return {name: section.listen for name, section in self.doors.items() if hasattr(section, "listen")}

    def __post_init__(self) -> None:
        if self.database and not self.database.startswith(("postgresql://", "postgres://")):
            raise ValueError("database: expected a URL that starts with postgresql://")
        # libpq would take the rest of such a password for the host's name, and quote it in its errors.
        if self.database and not re.fullmatch(r"\w+://([^@/]*@)?[^@?]*(\?.*)?", self.database):
            raise ValueError("database: in a name or a password, write @ as %40 and / as %2F")
        if self.limits.buffered < 2 * self.limits.message_size:
            raise ValueError("limits.buffered: must be at least twice limits.message_size")
