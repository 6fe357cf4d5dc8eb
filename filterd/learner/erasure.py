"""Removing one person's mail: what they sent, received or reported, and whatever else names their address."""

import re

from filterd.learner.follower import Follower
from filterd.requests import Erased
from filterd.store.history import History
from filterd.store.ledger import PAGE, Entry
from filterd.values import Scored


class Person:
    def __init__(self, address: str) -> None:
        self.address = address.lower()
        local, _, domain = map(re.escape, self.address.rpartition("@"))
        # The whole address, with any +detail, and not the end or the start of a longer one.
        self.pattern = re.compile(rf"(?<![\w.+-]){local}(?:\+[\w.+=-]{{0,64}})?@{domain}(?![\w-]|\.\w)")
        self.domain = self.address.rpartition("@")[2]

    def named_in(self, *texts: str | bytes) -> bool:
        lowered = ((text if isinstance(text, str) else text.decode()).lower() for text in texts)
        return any(self.domain in text and self.pattern.search(text) for text in lowered)

    def had(self, scored: Scored) -> bool:
        envelope, mail = scored.envelope, scored.mail
        return self.named_in(envelope.sender, *envelope.recipients, mail.author, mail.excerpt.header, mail.excerpt.text)

    def is_in(self, entry: Entry) -> bool:
        reporters = (report.reporter.name for report in (entry.report, *entry.replaced))
        return self.named_in(entry.parties, *reporters, entry.excerpt.header, entry.excerpt.text)


def erase(person: Person, follower: Follower, history: History | None, *, dry_run: bool) -> Erased:
    ledger = follower.ledger
    seen = {scored.time: scored.mail.id for scored in history or () if person.had(scored)}
    seen_ids = set(seen.values())
    ids = [
        entry.report.id for entry in ledger.live(ledger.head()) if entry.report.id in seen_ids or person.is_in(entry)
    ]
    if not dry_run:
        for start in range(0, len(ids), PAGE):
            with follower.editing() as edit:
                for entry in filter(None, map(edit.write.find, ids[start : start + PAGE])):
                    edit.retract(entry)
        follower.follow()
        ledger.compact(follower.position.seq)
        follower.snapshot_path.unlink(missing_ok=True)  # gone even if the new one cannot be written
        follower.save()
        ledger.scrub()
        if history:
            history.delete(list(seen))
            history.scrub()
    return Erased(len(ids), len(seen))
