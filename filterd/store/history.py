"""The history: recent messages with their excerpts and verdicts, keyed by the nanosecond of their scoring.

What is searched lies in a narrow table of its own, so that a search of all of it reads no excerpt.

A clock that was wrong leaves rows that are dated in the future. They are listed last, and are the first to give way.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence

import msgspec

from filterd.control.requests import Search
from filterd.store.database import Database, Row, Schema, marks
from filterd.store.omitted import digest, shortened
from filterd.values import CLOCK_SKEW, Scored, Verdict

SCHEMA = Schema(
    "history",
    """
    CREATE TABLE messages (time {key}, id TEXT NOT NULL, verdict TEXT NOT NULL, words TEXT NOT NULL);
    CREATE TABLE details (time {key}, scored BYTEA NOT NULL);
    CREATE INDEX messages_by_id ON messages (id);
    CREATE INDEX unsure_messages ON messages (time) WHERE verdict = 'unsure'
    """,
)
PAGE = 500
LARGE = 16_000  # bytes of a row that is shortened; an excerpt has at most 10,000
MOST_DELIVERIES = 1000  # that are read of one id
DAY = 86400
END = 2**63 - 1  # the last time that a key can hold
ID = re.compile("[0-9a-f]{32}")

_encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Scored).decode


def encode(scored: Scored) -> bytes:
    data = _encode(scored)
    return data if len(data) <= LARGE else _encode(shortened(scored))


def _future() -> int:
    return time.time_ns() + CLOCK_SKEW * 10**9


def _words(scored: Scored) -> str:
    """The searchable fields in one text. A control character between them lets a pattern name one of them."""
    envelope, mail = scored.envelope, scored.mail
    recipients = " ".join(envelope.recipients) + scored.digests
    words = f"{envelope.sender} {mail.author}\1{recipients}\2{mail.subject}\3{mail.message_id}"
    return words.casefold().replace("\0", " ")  # SQLite's LIKE stops at a NUL


def _literal(text: str) -> str:
    return re.sub(r"[%_!]", r"!\g<0>", text)


def _where(search: Search) -> tuple[str, list[object]]:
    """The search's texts as SQL."""
    shapes = {
        "%{}%": search.text,
        "%{}%\1%": search.sender,
        "%\1%{}%\2%": search.recipient,
        "%\2%{}%\3%": search.subject,
        "%\3%{}%": search.message_id,
    }
    values: list[object] = []
    parts = []
    for shape, typed in shapes.items():
        if text := typed.strip().casefold()[:1000]:
            spellings = [_literal(text), digest(typed.strip())] if "@" in text[1:] else [_literal(text)]
            values += map(shape.format, spellings)
            parts.append(" OR ".join(["words LIKE ? ESCAPE '!'"] * len(spellings)))
    tests = " AND ".join(f"({part})" for part in parts) or "1 = 1"
    if ID.fullmatch(id := search.text.strip().lower()):  # it may be an id, or a piece of a Message-ID
        return f"(id = ? OR {tests})", [id, *values]
    return tests, values


class History:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._offset = time.time() - time.monotonic()  # changes when the clock is set
        self._started, self._jumped = time.monotonic(), -math.inf

    def record(self, encoded: Sequence[bytes]) -> None:
        """Store Scored values that `encode` has made."""
        decoded = [decode(data) for data in encoded]
        with self.database.transaction() as connection:
            connection.executemany(
                "INSERT INTO messages VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [(scored.time, scored.mail.id, scored.result.verdict, _words(scored)) for scored in decoded],
            )
            connection.executemany(
                "INSERT INTO details VALUES (?, ?) ON CONFLICT DO NOTHING",
                [(scored.time, data) for scored, data in zip(decoded, encoded, strict=True)],
            )

    def find(self, id: str) -> list[Scored]:
        """The deliveries with this id, the latest first."""
        sql = "SELECT scored FROM messages JOIN details USING (time) WHERE id = ? ORDER BY time DESC LIMIT ?"
        return [decode(data) for (data,) in self.database.query(sql, [id, MOST_DELIVERIES])]

    def search(self, search: Search) -> list[Scored]:
        where, values = _where(search)
        if search.verdict:
            where, values = f"verdict = ? AND {where}", [search.verdict, *values]
        times: list[int] = []
        future, end = _future(), search.offset + search.limit
        for group in ("verdict = 'unsure' AND time <= ?", "verdict <> 'unsure' AND time <= ?", "time > ?"):
            select = f"SELECT time FROM messages WHERE {group} AND {where} ORDER BY time DESC LIMIT ?"
            times += self._column(select, [future, *values, end - len(times)])
        times = times[search.offset :]
        found = dict(self.database.query(f"SELECT time, scored FROM details WHERE time IN ({marks(times)})", times))
        return [decode(found[when]) for when in times if when in found]

    def count(self, since: float) -> dict[Verdict, int]:
        verdicts: list[Verdict] = ["ham", "unsure", "spam"]
        sums = ", ".join(["count(*) FILTER (WHERE verdict = ?)"] * len(verdicts))  # a third of the time of GROUP BY
        sql = f"SELECT {sums} FROM messages WHERE time BETWEEN ? AND ?"
        [counts] = self.database.query(sql, [*verdicts, int(since * 1e9), _future()])
        return dict(zip(verdicts, counts, strict=True))

    def __iter__(self) -> Iterator[Scored]:
        after = 0
        while page := self.database.query(
            "SELECT time, scored FROM details WHERE time > ? ORDER BY time LIMIT ?", [after, PAGE]
        ):
            after = page[-1][0]
            yield from (decode(data) for _, data in page)

    def delete(self, times: Sequence[int]) -> None:
        self._delete("time = ?", [[when] for when in times])

    def expire(self, max_age: float, max_messages: int) -> None:
        """A clock that has just jumped may be the wrong one, so it is not believed about ages until it has settled."""
        now, future, settling = time.monotonic(), _future(), min(max_age, DAY)
        if abs((offset := time.time() - now) - self._offset) > CLOCK_SKEW:
            self._jumped = now
        self._offset = offset
        if now - self._jumped > settling:
            self._delete_between(0, max(0, time.time_ns() - int(max_age * 1e9)))
            if now - self._started > settling:
                self._delete_between(future, END)
        if self._column("SELECT time FROM messages WHERE time > ? LIMIT 1", [future]):
            [present] = self._column("SELECT count(*) FROM messages WHERE time <= ?", [future])
            self._keep_newest(max(0, max_messages - present), future, END)
        self._keep_newest(max_messages, 0, future)

    def _keep_newest(self, count: int, after: int, through: int) -> None:
        surplus = "SELECT time FROM messages WHERE time > ? AND time <= ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        for last in self._column(surplus, [after, through, count]):
            self._delete_between(after, last)

    def _delete_between(self, after: int, through: int) -> None:
        """In steps, since a lowered limit or a long stop can leave gigabytes to delete."""
        span = "time > ? AND time <= ?"
        step = f"SELECT time FROM messages WHERE {span} ORDER BY time LIMIT 1 OFFSET ?"
        while times := self._column(step, [after, through, 10 * PAGE]):
            self._delete(span, [[after, *times]])
        self._delete(span, [[after, through]])

    def scrub(self) -> None:
        self.database.scrub("messages", "details")

    def _column(self, sql: str, values: Row) -> list[int]:
        return [value for (value,) in self.database.query(sql, values)]

    def _delete(self, where: str, rows: Sequence[Row]) -> None:
        with self.database.transaction() as connection:
            for table in ("messages", "details"):
                connection.executemany(f"DELETE FROM {table} WHERE {where}", rows)
