"""Removing one person's mail: what they sent, received or reported, and whatever else names their address."""

import contextlib
import re

from filterd.background import batched
from filterd.config import Settings
from filterd.config.addresses import ascii_domain, spellings
from filterd.control.requests import Erased
from filterd.learner.follower import Follower
from filterd.learner.refit import Refitter
from filterd.store import files, location, personal, state
from filterd.store.entry import Entry
from filterd.store.history import History
from filterd.store.ledger import PAGE, Ledger
from filterd.store.omitted import digest
from filterd.values import Scored


class Person:
    def __init__(self, address: str) -> None:
        local, _, domain = address.lower().rpartition("@")
        self.domains = spellings(ascii_domain(domain))
        self.address, self.digest = address, digest(address)
        local, domain = re.escape(local), "|".join(map(re.escape, self.domains))
        # The whole address, with any +detail, and not the end or the start of a longer one.
        self.pattern = re.compile(rf"(?<![\w.+-]){local}(?:\+[\w.+=-]{{0,64}})?@(?:{domain})(?![\w-]|\.\w)")

    def named_in(self, *texts: str | bytes) -> bool:
        lowered = ((text if isinstance(text, str) else text.decode()).lower() for text in texts)
        return any(domain in text and self.pattern.search(text) for text in lowered for domain in self.domains)

    def had(self, scored: Scored) -> bool:
        envelope, mail = scored.envelope, scored.mail
        fields = mail.author, mail.subject, mail.message_id, scored.reply, *mail.authentication
        texts = mail.excerpt.header, mail.excerpt.text, mail.excerpt.hidden
        return self.digest in scored.digests or self.named_in(envelope.sender, *envelope.recipients, *fields, *texts)

    def is_in(self, entry: Entry) -> bool:
        reporters = (report.reporter.name for report in entry.reports)
        excerpts = {report.excerpt for report in entry.reports if report.excerpt}
        texts = (text for excerpt in excerpts for text in (excerpt.header, excerpt.text, excerpt.hidden))
        return self.digest in entry.parties or self.named_in(entry.parties, *reporters, *texts)


def erase(person: Person, settings: Settings, refitter: Refitter, history: History | None, *, dry_run: bool) -> Erased:
    follower = refitter.follower
    seen = {scored.time: scored.mail.id for scored in history or () if person.had(scored)}
    ids = _reported(person, follower.ledger, set(seen.values()))
    choices = _personal(person, follower.ledger, settings)
    if not dry_run:
        files.delete_abandoned(settings.state, state.TRANSFER)
        personal.retract_numbered(follower.ledger, choices)
        _retract(ids, follower)
        if former := location.open_former_ledger(settings):
            with contextlib.closing(former.database):
                personal.retract_numbered(former, _personal(person, former, settings))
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


def _reported(person: Person, ledger: Ledger, known: set[str]) -> list[str]:
    return [entry.report.id for entry in ledger.live(ledger.head()) if entry.report.id in known or person.is_in(entry)]


def _personal(person: Person, ledger: Ledger, settings: Settings) -> list[int]:
    """The numbers of their own entries, and of other people's about them."""
    names, entries = settings.people.names(person.address), personal.live(ledger, ledger.head())
    return [seq for seq, entry in entries if entry.person in names or person.named_in(entry.person, entry.name)]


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
