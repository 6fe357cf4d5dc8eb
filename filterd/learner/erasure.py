"""Removing one person's mail: what they sent, received or reported, and whatever else names an address of theirs."""

import contextlib
import re

from filterd.background import batched
from filterd.config import Settings
from filterd.config.addresses import address_forms, ascii_domain, spellings
from filterd.control.requests import Erased
from filterd.learner.follower import Follower
from filterd.learner.refit import Refitter
from filterd.store import files, location, personal, state
from filterd.store.entry import Entry
from filterd.store.history import History
from filterd.store.ledger import PAGE, Ledger
from filterd.store.omitted import digest
from filterd.values import ANONYMOUS, Rank, Scored


class Person:
    def __init__(self, *names: str) -> None:
        """`names` are addresses and logins."""
        self.names, self.digests = set(names), [digest(name) for name in names if "@" in name]
        parts = [name.lower().rpartition("@") for name in names if "@" in name]
        spelled = [(local, each) for local, _, domain in parts for each in spellings(ascii_domain(domain))]
        self.domains = {domain for _, domain in spelled}
        # The whole address, with any +detail, and not the end or the start of a longer one.
        whole = "|".join(rf"{re.escape(local)}(?:\+[\w.+=-]{{0,64}})?@{re.escape(domain)}" for local, domain in spelled)
        self.pattern = re.compile(rf"(?<![\w.+-])(?:{whole})(?![\w-]|\.\w)")

    def is_called(self, name: str) -> bool:
        return name in self.names or self.named_in(name)

    def named_in(self, *texts: str | bytes) -> bool:
        lowered = ((text if isinstance(text, str) else text.decode()).lower() for text in texts)
        return any(domain in text and self.pattern.search(text) for text in lowered for domain in self.domains)

    def had(self, scored: Scored) -> bool:
        envelope, mail = scored.envelope, scored.mail
        fields = mail.author, mail.subject, mail.message_id, scored.reply, *mail.authentication
        texts = mail.excerpt.header, mail.excerpt.text, mail.excerpt.hidden
        return self._is_among(scored.digests) or self.named_in(envelope.sender, *envelope.recipients, *fields, *texts)

    def is_in(self, entry: Entry) -> bool:
        users = (each.reporter for each in entry.reports if each.reporter.rank == Rank.USER)
        excerpts = {report.excerpt for report in entry.reports if report.excerpt}
        texts = (text for excerpt in excerpts for text in (excerpt.header, excerpt.text, excerpt.hidden))
        is_reporter = any(self.is_called(user.name) for user in users if user != ANONYMOUS)
        return is_reporter or self._is_among(entry.parties) or self.named_in(entry.parties, *texts)

    def _is_among(self, digests: str) -> bool:
        return any(each in digests for each in self.digests)


def erase(address: str, settings: Settings, refitter: Refitter, history: History | None, *, dry_run: bool) -> Erased:
    follower, person = refitter.follower, Person(*_names(address, settings, history))
    seen = {scored.time: scored.mail.id for scored in history or () if person.had(scored)}
    ids = _reported(person, follower.ledger, set(seen.values()))
    choices = _personal(person, follower.ledger)
    if not dry_run:
        files.delete_abandoned(settings.state, state.TRANSFER)
        personal.retract_numbered(follower.ledger, choices)
        _retract(ids, follower)
        if former := location.open_former_ledger(settings):
            with contextlib.closing(former.database):
                personal.retract_numbered(former, _personal(person, former))
                _remove(_reported(person, former, {*seen.values(), *ids}), former)
        if history:  # after the reports, to which it would lead again if the erasure were cut short
            history.delete(list(seen))
        follower.follow()
        refitter.run()
        follower.ledger.compact(follower.position.seq)
        follower.replace_snapshot()
        follower.ledger.scrub()
        if history:
            history.scrub()
    return Erased(len(ids), len(seen), len(choices))


def _names(address: str, settings: Settings, history: History | None) -> list[str]:
    """An outsider does not share the login of a namesake, and `relay+ann@` is not all of `relay@`."""
    written = address_forms(address)[0]
    known, with_login = settings.people.known_as(address), settings.people.names(address)
    if written not in known:
        return [address]
    if with_login == known:
        return known
    taken = (scored.envelope for scored in history or () if scored.fate in ("delivered", "scanned"))
    own_domains = {ascii_domain(to.rpartition("@")[2]) for envelope in taken for to in envelope.recipients}
    return with_login if not own_domains or written.rpartition("@")[2] in own_domains else known


def _reported(person: Person, ledger: Ledger, known: set[str]) -> list[str]:
    return [entry.report.id for entry in ledger.live(ledger.head()) if entry.report.id in known or person.is_in(entry)]


def _personal(person: Person, ledger: Ledger) -> list[int]:
    """The numbers of their own entries, and of other people's about them."""
    entries = personal.live(ledger, ledger.head())
    return [seq for seq, entry in entries if person.is_called(entry.person) or person.named_in(entry.name)]


def _retract(ids: list[str], follower: Follower) -> None:
    for page in batched(ids, PAGE):
        with follower.editing() as edit:
            for entry in filter(None, map(edit.write.find, page)):
                edit.retract(entry)


def _remove(ids: list[str], ledger: Ledger) -> None:
    """From a ledger that nobody follows."""
    with ledger.write() as write:
        for entry in filter(None, map(write.find, ids)):
            write.retract(entry)
    ledger.compact(write.position.seq)
    ledger.scrub()
