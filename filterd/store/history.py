"""The history: recent messages with their excerpts and verdicts, keyed by the nanosecond of their scoring.

What is searched lies in a narrow table of its own, so that a search of all of it reads no excerpt. A message is
recorded as soon as it is scored, so that a report can find it. Its fate follows, and is kept in the narrow table alone.

A clock that was wrong leaves rows that are dated in the future. They are listed last, and are the first to give way.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence

import msgspec

from filterd.control.requests import Search, Selection
from filterd.store import sample
from filterd.store.database import Database, Row, Schema, placeholders
from filterd.store.omitted import digest, shortened
from filterd.values import CLOCK_SKEW, Fate, Outcome, Scored, Verdict

SCHEMA = Schema(
    "history",
    """
    CREATE TABLE messages (time {key}, id TEXT NOT NULL, verdict TEXT NOT NULL, words TEXT NOT NULL);
    CREATE TABLE details (time {key}, scored BYTEA NOT NULL);
    CREATE INDEX messages_by_id ON messages (id);
    CREATE INDEX unsure_messages ON messages (time) WHERE verdict = 'unsure'
    """,
    """
    ALTER TABLE messages ADD fate TEXT NOT NULL DEFAULT 'scanned';
    ALTER TABLE messages ADD reply TEXT NOT NULL DEFAULT '';
    ALTER TABLE messages ADD withdrawn INTEGER NOT NULL DEFAULT 0
    """,
)
PAGE = 500
LARGE = 16_000  # bytes of a row that is shortened; an excerpt has at most 10,000
LONGEST_REPLY = 512  # characters, as one line of a reply (RFC 5321 4.5.3.1.5)
MOST_DELIVERIES = 1000  # that are read of one id
DAY = 86400
END = 2**63 - 1  # the last time that a key can hold
ID = re.compile("[0-9a-f]{32}")
SELECT = "SELECT scored, fate, reply FROM messages JOIN details USING (time)"

_encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Scored).decode
_decode_either = msgspec.msgpack.Decoder(Scored | Outcome).decode


def encode(item: Scored | Outcome) -> bytes:
    if isinstance(item, Outcome):  # a relay may reply with bytes that are not text
        reply = item.reply[:LONGEST_REPLY].encode(errors="replace").decode().replace("\0", "?")
        return _encode((item.time, item.fate, reply))
    data = _encode(item)
    return data if len(data) <= LARGE else _encode(shortened(item))


def count_messages(encoded: Sequence[bytes]) -> int:
    return sum(isinstance(_decode_either(data), Scored) for data in encoded)


def _scored(data: bytes, fate: Fate, reply: str) -> Scored:
    return msgspec.structs.replace(decode(data), fate=fate, reply=reply)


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
        """Store what `encode` has made. An outcome comes after its message, in the same batch or a later one."""
        messages: dict[int, list[object]] = {}
        details, late = [], []
        for data in encoded:
            item = _decode_either(data)
            if isinstance(item, Scored):
                row = [item.time, item.mail.id, item.result.verdict, _words(item), item.fate, item.reply]
                messages.setdefault(item.time, row)
                details.append((item.time, data))
            elif item.time in messages:
                messages[item.time][-2:] = item.fate, item.reply
            else:
                late.append((item.fate, item.reply, item.time))
        with self.database.transaction() as connection:
            columns = "time, id, verdict, words, fate, reply"
            insert = f"INSERT INTO messages ({columns}) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            connection.executemany(insert, list(messages.values()))
            connection.executemany("INSERT INTO details VALUES (?, ?) ON CONFLICT DO NOTHING", details)
            connection.executemany("UPDATE messages SET fate = ?, reply = ? WHERE time = ?", late)

    def find(self, id: str) -> list[Scored]:
        """The deliveries with this id, the latest first."""
        return self._select("id = ? ORDER BY time DESC LIMIT ?", [id, MOST_DELIVERIES])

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
        found = {scored.time: scored for scored in self._select(f"time IN ({placeholders(times)})", times)}
        return [found[when] for when in times if when in found]

    def count(self, since: float) -> dict[Verdict, int]:
        verdicts: list[Verdict] = ["ham", "unsure", "spam"]
        sums = ", ".join(["count(*) FILTER (WHERE verdict = ?)"] * len(verdicts))  # a third of the time of GROUP BY
        sql = f"SELECT {sums} FROM messages WHERE time BETWEEN ? AND ?"
        [counts] = self.database.query(sql, [*verdicts, int(since * 1e9), _future()])
        return dict(zip(verdicts, counts, strict=True))

    def __iter__(self) -> Iterator[Scored]:
        after = 0
        while page := self._select("time > ? ORDER BY time LIMIT ?", [after, PAGE]):
            after = page[-1].time
            yield from page

    def at(self, times: Sequence[int]) -> Iterator[Scored]:
        for start in range(0, len(times), PAGE):
            page = times[start : start + PAGE]
            yield from self._select(f"time IN ({placeholders(page)})", page)

    def withdraw(self, selection: Selection, id: str = "") -> None:
        """Keep a message, or the mail that the selected reporter got in the selected time, out of every sample."""
        where, values = ("id = ?", [id]) if id else _where(Search(recipient=selection.reporter or ""))
        span = int((selection.since or 0) * 1e9), int(selection.until * 1e9) if selection.until else END
        with self.database.transaction() as connection:
            sql = f"UPDATE messages SET withdrawn = 1 WHERE time >= ? AND time < ? AND {where}"
            connection.execute(sql, [*span, *values])

    def delete(self, times: Sequence[int]) -> None:
        self._delete("time = ?", [[when] for when in times])

    def expire(self, max_age: float, max_messages: int, *, spare_sample: bool = False) -> None:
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
        if spare_sample and max_messages >= 10 * sample.SIZE:
            while times := sample.surplus(self.database, max_messages, future, 10 * PAGE):
                self.delete(times)
        else:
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

    def _select(self, where: str, values: Row) -> list[Scored]:
        return [_scored(*row) for row in self.database.query(f"{SELECT} WHERE {where}", values)]

    def _column(self, sql: str, values: Row) -> list[int]:
        return [value for (value,) in self.database.query(sql, values)]

    def _delete(self, where: str, rows: Sequence[Row]) -> None:
        with self.database.transaction() as connection:
            for table in ("messages", "details"):
                connection.executemany(f"DELETE FROM {table} WHERE {where}", rows)
