"""Which excerpt is learned from a report: that of the message which the reporter saw.

An id leaves out white space and most fields, so a sender can make twins: messages with one id that read differently.
"""

from msgspec import structs

from filterd.config.people import People
from filterd.control.requests import Learn
from filterd.errors import NotFound
from filterd.mail.excerpt import Excerpt
from filterd.values import Report, Scored


def same_body(one: Excerpt | None, other: Excerpt | None) -> bool:
    """Whether they differ in their fields at most, as two deliveries of a message do."""
    return bool(one and other and structs.replace(one, header=other.header) == other)


def reported_excerpt(request: Learn, deliveries: list[Scored], reports: list[Report], people: People) -> Excerpt:
    """`deliveries` and `reports` are what the history and the ledger have under the id, the latest first."""
    known = [scored.mail.excerpt for scored in deliveries] + [report.excerpt for report in reports if report.excerpt]
    if request.excerpt:
        return _as_scored(request.excerpt, known)
    name = request.reporter.name
    shown = [scored.mail.excerpt for scored in deliveries if scored.time == request.scored_at]
    own = [report.excerpt for report in reports if report.excerpt and report.reporter == request.reporter]
    received = [scored.mail.excerpt for scored in deliveries if name in map(people.person, scored.envelope.recipients)]
    if not (candidates := shown or own or received or known):
        raise NotFound("no recent message has this id: report the message itself")
    if not all(same_body(candidate, candidates[0]) for candidate in candidates):
        raise NotFound("messages with different texts have this id: report the message itself")
    return candidates[0]


def _as_scored(copy: Excerpt, known: list[Excerpt]) -> Excerpt:
    """The fullest known excerpt to which the copy only adds fields, as delivery does. Failing that, the copy."""
    fields = set(copy.header.splitlines())
    originals = [each for each in known if same_body(each, copy) and fields.issuperset(each.header.splitlines())]
    return max(originals, key=lambda each: len(set(each.header.splitlines())), default=copy)
