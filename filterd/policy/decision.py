"""From a verdict and what a door knows to the one Decision: whether mail is refused, and how its header changes."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from filterd.config import Settings
from filterd.config.treatment import Treatment
from filterd.mail.stamp import stamp
from filterd.policy.other_filters import is_verdict_field, other_verdict
from filterd.values import Envelope, Fate, Label, Scored

MOST_STARS = 50  # as SpamAssassin
# Postfix reads the header again for each removal. Honest mail has a few from each of 50 hops at most (hopcount_limit).
MOST_REMOVALS = 250
REPLIES = {
    "spam": "550 5.7.1 Refused as spam. If that is wrong, write to the postmaster and quote {id}",
    "forged": "550 5.7.1 Too many spam verdict fields in the header",
    "run": "451 4.7.1 This account has sent a run of spam, so its mail must wait. Ask the postmaster",
}


class Arrival(Struct, frozen=True):
    """What a door knows besides the envelope. The history does not keep it."""

    # What shows that the site's own server has accepted the message, if anything. It is asked only before a refusal.
    sign_of_queueing: Callable[[], str] | None = None
    # How many fields of each name came with the message, if the mail server has to remove them one by one.
    verdict_fields: Mapping[str, int] = {}
    # The address of the host that handed the message to this site, if not the envelope's client. Empty if unknown.
    origin: str | None = None
    login: str = ""  # of the account that has submitted it, which makes it outgoing mail


class Decision(Struct, frozen=True):
    """What a door does with a message: refuse it with `reply`, or else pass it on with `fields`."""

    scored: Scored
    threshold: float  # the score from which mail is spam
    own_only: bool  # another filter is in charge, so the X-Spam fields are neither added nor removed
    removals: Mapping[str, int] = {}  # those of the arrival's fields that must go
    refusal: Literal["spam", "forged", "run"] | None = None
    withheld: str = ""  # why spam that would be refused is passed on
    login: str = ""  # as the arrival's; outgoing mail is passed on unchanged
    replaces_rspamd: bool = False  # so users' rules for Junk may test its field

    @property
    def action(self) -> Literal["accept", "reject"]:
        return "reject" if self.refusal else "accept"

    @property
    def fate_if_refused(self) -> Fate:
        return "deferred" if self.refusal == "run" else "refused"

    @property
    def reply(self) -> str:
        return REPLIES[self.refusal].format(id=self.scored.result.id) if self.refusal else ""

    @property
    def fields(self) -> list[tuple[str, str]]:
        """The verdict fields, top first, as names and values."""
        result = self.scored.result
        if self.login:
            return []
        if result.verdict == "unscored":
            return [("X-Filterd", "unscored")]
        own = ("X-Filterd", f"{result.verdict}; probability={result.probability:.4f}; id={result.id}")
        if self.own_only:
            return [own]
        is_spam = result.verdict == "spam"
        status = f"{'Yes' if is_spam else 'No'}, score={result.score:.1f} required={self.threshold:.1f}"
        fields = [("X-Spam-Status", status), ("X-Spam-Level", "*" * min(int(result.score), MOST_STARS)), own]
        flags = [("X-Spam-Flag", "YES"), ("X-Spam", "Yes")] if self.replaces_rspamd else [("X-Spam-Flag", "YES")]
        return flags + fields if is_spam else fields

    def header(self, line_end: str = "\r\n") -> bytes:
        return "".join(f"{name}: {value}{line_end}" for name, value in self.fields).encode()

    def stamp(self, raw: bytes, line_end: str = "\r\n") -> list[bytes | memoryview]:
        """The pieces of the message with these fields, and without the verdict fields that it came with."""
        return [raw] if self.login else stamp(raw, self.header(line_end), self.own_only)


def decide(settings: Settings, scored: Scored, arrival: Arrival) -> Decision:
    treatment = settings.treatment(scored.envelope.recipients)
    own_only = treatment.action == "observe"
    removals = {name: count for name, count in arrival.verdict_fields.items() if is_verdict_field(name, own_only)}
    refusal: Literal["spam", "forged"] | None = "forged" if sum(removals.values()) > MOST_REMOVALS else None
    withheld = ""
    if _deserves_refusal(treatment, scored):
        # To refuse mail that is already queued would send a bounce to a forged sender.
        withheld = arrival.sign_of_queueing() if arrival.sign_of_queueing else ""
        refusal = refusal if withheld else "spam"
    return Decision(
        scored,
        treatment.thresholds.spam,
        own_only,
        removals,
        refusal,
        withheld,
        replaces_rspamd=settings.trial.filter == "rspamd",
    )


def decide_copy(settings: Settings, scored: Scored) -> Decision:
    """For one recipient's copy, at delivery. It is too late to refuse it."""
    action, thresholds = settings.treatment(scored.envelope.recipients)
    return Decision(scored, thresholds.spam, action == "observe", replaces_rspamd=settings.trial.filter == "rspamd")


def decide_outgoing(settings: Settings, scored: Scored, login: str, is_in_run: bool) -> Decision:
    defers = is_in_run and settings.outgoing.action == "defer"
    return Decision(scored, settings.thresholds.spam, True, refusal="run" if defers else None, login=login)


def verdict_in_charge(settings: Settings, raw: bytes, envelope: Envelope) -> Label | None:
    """In a trial, what the site's other filter has said. At the first hop, only the sender can have said anything."""
    if envelope.first_hop or settings.treatment(envelope.recipients).action != "observe":
        return None
    return other_verdict(raw, settings.trial.filter, settings.trial.field)


def _deserves_refusal(treatment: Treatment, scored: Scored) -> bool:
    """Mail to postmaster and abuse always passes (RFC 5321 4.5.1, RFC 2142): it is how mistakes get reported."""
    return (
        treatment.action == "reject"
        and scored.result.verdict == "spam"
        and scored.result.score >= treatment.thresholds.reject
        # A choice raises a score to the spam threshold, and the one recipient may be an alias for many.
        and not (scored.result.personal and round(scored.result.score - 0.1, 1) < treatment.thresholds.spam)
        and not scored.result.new_script
        and not any(to.lower().partition("@")[0] in ("postmaster", "abuse") for to in scored.envelope.recipients)
    )
