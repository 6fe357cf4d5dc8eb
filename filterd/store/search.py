"""What a search of the history looks at, and its conditions as SQL. Stored and typed text are folded alike."""

import re
import unicodedata

from filterd.config.addresses import address_forms
from filterd.control.requests import Search
from filterd.mail.text import normalize, sample
from filterd.store.database import all_of
from filterd.store.omitted import digest
from filterd.values import Scored

ID = re.compile("[0-9a-f]{32}")
TERM = re.compile(r'[^\s<>"(),;]+')  # so that `"Lee, Ann" <ann@example.org>;` can be pasted
MOST_TERMS = 40
LONGEST_TEXT = 1000  # bytes, as many as are kept of a Subject
# A model that can flag nothing disagrees on all spam. Once there is anything better, a trial leaves that mail out.
COMPARABLE = "(untrained = 0 OR NOT EXISTS (SELECT 1 FROM messages WHERE other IS NOT NULL AND untrained = 0))"


def words_of(scored: Scored) -> str:
    """The searchable fields in one text. A control character between them lets a pattern name one of them."""
    envelope, mail = scored.envelope, scored.mail
    senders = f"{envelope.sender} {mail.author} {scored.author_name}"
    recipients = " ".join(envelope.recipients) + scored.digests
    words = f"{senders}\1{recipients}\2{mail.subject}\3{mail.message_id}"
    return _folded(words).replace("\0", " ")  # SQLite's LIKE stops at a NUL


def conditions(search: Search) -> tuple[str, list[object]]:
    """All but the place in the list: a WHERE clause, and its parameters."""
    shapes = {
        "%{}%": search.text,
        "%{}%\1%": search.sender,
        "%\1%{}%\2%": search.recipient,
        "%\2%{}%\3%": search.subject,
        "%\3%{}%": search.message_id,
    }
    filters, values = all_of(
        {"verdict = ?": search.verdict, "fate = ?": search.fate, "time >= ?": search.since, "time < ?": search.until}
    )
    tests = [filters]
    if search.scored_only:
        tests.append("verdict <> 'unscored'")
    if search.disputed:
        tests.append(f"(other = 'spam') <> (verdict = 'spam') AND {COMPARABLE}")
    for shape, text in shapes.items():
        for term in _terms(text):
            like = "words LIKE ? ESCAPE '!'"
            ways = [(like, shape.format(re.sub(r"[%_!]", r"!\g<0>", each))) for each in _spellings(term)]
            if text is search.text and ID.fullmatch(term):  # it may be an id, or a piece of a Message-ID
                ways.append(("id = ?", term))
            tests.append(f"({' OR '.join(test for test, _ in ways)})")
            values += [value for _, value in ways]
    return " AND ".join(tests), values


def _terms(text: str) -> list[str]:
    plain = sample(normalize(text), LONGEST_TEXT).decode()
    return TERM.findall(plain.lower())[:MOST_TERMS] or plain.split()[:MOST_TERMS]


def _spellings(term: str) -> set[str]:
    """An address may be stored with its domain in ASCII, or as a digest."""
    return {_folded(term), *([address_forms(term)[0], digest(term)] if "@" in term else [])}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
