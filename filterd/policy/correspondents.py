"""Correspondents: those whom a person writes to, and whoever replies to that person's mail.

Of outgoing mail only the recipients and a hash of the Message-ID are kept.
"""

import hashlib
import re
from collections.abc import Sequence

from filterd.config import Settings
from filterd.config.addresses import LONGEST_ADDRESS, address_forms
from filterd.mail.excerpt import Mail
from filterd.policy.personal_table import PersonalTable
from filterd.policy.report_addresses import STAND_IN, label_of
from filterd.policy.sent import addressees
from filterd.values import PersonalEntry, Scored, user

MOST_RECIPIENTS = 50  # more make a mailing, whose readers the sender need not know
PARENTS = re.compile(rb"\n(?:in-reply-to|references): (.*)")
MESSAGE_ID = re.compile(r"<([^<>\s]+)>")


def entries_of(settings: Settings, login: str, raw: bytes, scored: Scored) -> list[PersonalEntry]:
    """What to remember of a message that this user has sent. A stored one has no envelope, so its header says to whom.

    One that scores as spam may be an answer to spam, or an intruder's. Only the replies to it will count.
    An account that is known only as "[its client's address]" is no recipient, so nothing would ever look it up.
    """
    if login.startswith("[") or (named := addressees(raw)) is None:
        return []
    person, time = settings.person(user(login).name), scored.time // 10**9
    entries = [PersonalEntry(person, "sent", key, time) for key in _keys(scored.mail.message_id)[:1]]
    recipients: Sequence[str] = scored.envelope.recipients or named
    if scored.result.verdict != "spam" and len(recipients) <= MOST_RECIPIENTS:
        entries += [
            PersonalEntry(person, "correspondent", address_forms(to)[-1], time)
            for to in recipients
            if "@" in to and len(to) <= LONGEST_ADDRESS and to.isprintable() and settings.person(to) != person
            if to.lower() not in (STAND_IN, scored.mail.author) and not label_of(to, settings.feedback)
        ]
    return entries


def correspondent_clue(table: PersonalTable, names: list[str], mail: Mail) -> str:
    """Why the person with these names wants this mail, if its From is true."""
    parents = b" ".join(PARENTS.findall(b"\n" + mail.excerpt.header)).decode()
    if any(table.get(name, "sent", key) for key in _keys(parents) for name in names):
        return "a reply to their mail"
    if any(table.get(name, "correspondent", address_forms(mail.author)[-1]) for name in names):
        return "has written to this sender"
    return ""


def _keys(ids: str) -> list[str]:
    return [hashlib.blake2b(id.encode(), digest_size=12).hexdigest() for id in MESSAGE_ID.findall(ids)]
