"""Makes one row of the history from a message and its earlier tries. The latest try stays, and counts the others.

A scored message is the same if its id, its envelope and its Message-ID are. Mail that was turned away before it was
sent is known only by its sender and its recipient.
"""

from collections import defaultdict
from collections.abc import Sequence

from filterd.background import batched
from filterd.store.database import Connection, placeholders
from filterd.store.search import words_of
from filterd.values import Scored

PAGE = 500
LONGEST_KEY = 500  # characters; an index of PostgreSQL's takes 2,700 bytes


def key_of(scored: Scored) -> str:
    """What the history has in place of an id for mail that was never scored."""
    return scored.mail.id or _key(scored.envelope.sender, *scored.envelope.recipients[:1])


def merge(connection: Connection, new: Sequence[Scored]) -> None:
    """Delete the earlier tries of these rows, which have just been inserted."""
    retries: defaultdict[str, list[Scored]] = defaultdict(list)
    for scored in sorted(new, key=lambda scored: -scored.time):
        for recipient in ("", *scored.envelope.recipients):
            retries[_key(scored.envelope.sender, recipient)].append(scored)
        if scored.mail.id:
            retries[scored.mail.id].append(scored)
    merged = []
    for page in batched(list(retries), PAGE):
        failed = f"(fate IN ('deferred', 'refused') OR verdict = 'unscored') AND id IN ({placeholders(page)})"
        for time, key, fate, words, tries in connection.execute(
            f"SELECT time, id, fate, words, tries FROM messages WHERE {failed}", page
        ).fetchall():
            later = (each for each in retries[key] if each.time > time and _repeats(each, key, fate, words))
            if retry := next(later, None):
                merged.append((time, tries, retry.time))
    for time, tries, retry_time in sorted(merged):
        connection.execute("UPDATE messages SET tries = tries + ? WHERE time = ?", [tries, retry_time])
        for table in ("messages", "details"):
            connection.execute(f"DELETE FROM {table} WHERE time = ?", [time])


def _repeats(scored: Scored, key: str, fate: str, words: str) -> bool:
    if key == scored.mail.id:
        return words == words_of(scored)
    # Mail that gets further than an attempt may be another message, unless that attempt was asked to come again.
    return fate == "deferred" or (key == key_of(scored) and scored.fate == fate != "delivered")


def _key(sender: str, recipient: str = "") -> str:
    return f"<{sender}> {recipient}"[:LONGEST_KEY].lower().replace("\0", " ")
