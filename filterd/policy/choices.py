"""A person's choices: whose mail they have junked or rescued, and what that does to the score of their own copy."""

import re
from typing import NamedTuple

from filterd.config.addresses import address_forms
from filterd.config.treatment import Thresholds
from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.fields import address
from filterd.policy.correspondents import correspondent_clue
from filterd.policy.personal_table import PersonalTable
from filterd.policy.proof import Proof
from filterd.values import field_of


class PersonalClue(NamedTuple):
    text: str
    score: float  # of the person's copy


def sender_of(excerpt: Excerpt, author: str = "") -> str:
    r"""Whom a choice about this message is about: the address in From, which is `author` if that is known.

    A list that puts its own address in From, to pass DMARC, leaves only the name to tell its authors apart.

    >>> sender_of(Excerpt(b"from: Shop <news+41@example.com>", b""))
    'news@example.com'
    >>> sender_of(Excerpt('from: "Éva via Tea" <tea@example.org>\nlist-id: <tea.example.org>'.encode(), b""))
    'éva via tea <tea@example.org>'
    """
    written = field_of(excerpt, b"from").lower()
    if not (author := author or address(written)):
        return ""
    is_relayed = b" via " in written and field_of(excerpt, b"list-id")
    if is_relayed or f"mailto:{author}".encode() in field_of(excerpt, b"list-post").lower():
        name = re.sub(r"<.*|[\"']", "", written.decode().lower()).strip()
        return f"{name} <{address_forms(author)[0]}>"
    return address_forms(author)[-1]


def is_newsletter(excerpt: Excerpt) -> bool:
    """Whether one can unsubscribe from it, and cannot post to it (RFC 2369). Ezmlm's lists say `Mailing-List`."""
    is_discussion = b"mailto:" in field_of(excerpt, b"list-post") or field_of(excerpt, b"mailing-list")
    return bool(field_of(excerpt, b"list-unsubscribe")) and not is_discussion


def personal_clue(
    table: PersonalTable,
    names: list[str],
    mail: Mail,
    score: float,
    thresholds: Thresholds,
    proof: Proof,
    is_ready: bool,
) -> PersonalClue | None:
    """For the person with these names. It raises a score no further than to the spam threshold."""
    sender = sender_of(mail.excerpt, mail.author)
    said = [table.get(name, "sender", sender) for name in names]
    times = min(said) if min(said) < 0 else sum(said)
    if times > 0 and sender not in names:  # spam often has its recipient's own address in From
        # One report may be a slip, or be of a forgery. That costs little with a newsletter, and much with a colleague.
        is_meant = times > 1 or is_newsletter(mail.excerpt)
        step = thresholds.spam - thresholds.unsure if is_ready else 0  # with few reports of ham, all mail is unsure
        raised = thresholds.spam if is_meant else min(score + step, thresholds.spam)
        return PersonalClue(f"junked this sender {in_words(times)}", max(score, raised))
    text = f"rescued this sender {in_words(-times)}" if times < 0 else ""
    if not text and score >= thresholds.unsure:  # ham needs no help, and most mail is a correspondent's
        text = correspondent_clue(table, names, mail)
    return PersonalClue(text, min(score, thresholds.unsure - 1, 0)) if text and proof.holds() else None


def in_words(times: int) -> str:
    return {1: "once", 2: "twice"}.get(times, f"{times} times")
