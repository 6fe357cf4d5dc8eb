"""The history: recent messages with their excerpts and verdicts, keyed by the nanosecond of their scoring.

What is searched lies in a narrow table of its own, so that a search of all of it reads no excerpt. A message is
recorded as soon as it is scored, so that a report can find it. Its fate follows, and is kept in the narrow table alone.

Mail that was never scored has the verdict `unscored` and a bound of its own, so it cannot push out other mail.

A clock that was wrong leaves rows that are dated in the future. They are listed last, and are the first to give way.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from filterd.background import batched
from filterd.control.requests import Search, Selection
from filterd.store import retries, sample
from filterd.store.database import Database, Row, Schema, placeholders
from filterd.store.omitted import shortened
from filterd.store.search import COMPARABLE, conditions, words_of
from filterd.values import CLOCK_SKEW, Fate, Outcome, Replier, Scored, Verdict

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
    ALTER TABLE messages ADD withdrawn INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE messages ADD replier TEXT NOT NULL DEFAULT '';
    ALTER TABLE messages ADD tries INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE messages ADD format INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE messages ADD other TEXT;
    ALTER TABLE messages ADD untrained INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX first_format_messages ON messages (time) WHERE format = 1;
    CREATE INDEX failed_messages ON messages (id) WHERE fate IN ('deferred', 'refused') OR verdict = 'unscored';
    CREATE INDEX unscored_messages ON messages (time) WHERE verdict = 'unscored';
    CREATE INDEX comparable_messages ON messages (time) WHERE other IS NOT NULL AND untrained = 0;
    CREATE TABLE expired (minute BIGINT NOT NULL, verdict TEXT NOT NULL, number INTEGER NOT NULL)
    """,
)
PAGE = 500
LARGE = 16_000  # bytes of a row that is shortened; an excerpt has at most 10,000
LONGEST_REPLY = 512  # characters, as one line of a reply (RFC 5321 4.5.3.1.5)
MOST_DELIVERIES = 1000  # that are read of one id
DAY = 86400
END = 2**63 - 1  # the last time that a key can hold
MINUTE = 60 * 10**9
SCORED, UNSCORED = "verdict <> 'unscored'", "verdict = 'unscored'"
FEWEST_UNSCORED = 100  # that there is room for; otherwise it is a tenth of `max_messages`
SELECT = "SELECT scored, fate, reply, replier, tries FROM messages JOIN details USING (time)"
BETWEEN = "SELECT time FROM messages WHERE time > ? AND time <= ?"
INSERT = """
    INSERT INTO messages (time, id, verdict, words, other, untrained, tries, fate, reply, replier, format)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 2) ON CONFLICT DO NOTHING
"""

_encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Scored).decode
_decode_either = msgspec.msgpack.Decoder(Scored | Outcome).decode


def encode(item: Scored | Outcome) -> bytes:
    if isinstance(item, Outcome):
        return _encode((item.time, item.fate, _storable(item.reply), item.by))
    if item.reply:
        item = msgspec.structs.replace(item, reply=_storable(item.reply))
    data = _encode(item)
    return data if len(data) <= LARGE else _encode(shortened(item))


def _storable(reply: str) -> str:
    """A relay may reply with bytes that are not text."""
    return reply[:LONGEST_REPLY].encode(errors="replace").decode().replace("\0", "?")


def count_messages(encoded: Sequence[bytes]) -> int:
    return sum(isinstance(_decode_either(data), Scored) for data in encoded)


def _scored(data: bytes, fate: Fate, reply: str, by: Replier, tries: int) -> Scored:
    return msgspec.structs.replace(decode(data), fate=fate, reply=reply, by=by, tries=tries)


def nanoseconds(seconds: float) -> int:
    """The nearest time that a key can hold."""
    return max(0, min(int(seconds * 1e9), END))


def _future() -> int:
    return time.time_ns() + CLOCK_SKEW * 10**9


def _spans(search: Search) -> list[tuple[str, int, int]]:
    """The parts of the list that are asked for, in order: a condition, and the times that it lies between."""
    future = _future()
    present, ahead = ("1 = 1", 0, future), ("1 = 1", future, END)
    if below := search.below:
        return [("1 = 1", 0, below - 1), ahead] if below <= future else [("1 = 1", future, below - 1)]
    if above := search.above:
        return [("1 = 1", above, future)] if above <= future else [("1 = 1", above, END), present]
    if search.unsure_first:
        return [("verdict = 'unsure'", 0, future), ("verdict <> 'unsure'", 0, future), ahead]
    return [present, ahead]


class History:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._offset = time.time() - time.monotonic()  # changes when the clock is set
        self._started, self._jumped = time.monotonic(), -math.inf

    def record(self, encoded: Sequence[bytes]) -> None:
        """Store what `encode` has made. An outcome comes after its message, in the same batch or a later one."""
        messages: dict[int, list[object]] = {}
        new, details, late = [], [], []
        for data in encoded:
            item = _decode_either(data)
            if isinstance(item, Scored):
                row = [item.time, retries.key_of(item), item.result.verdict, words_of(item), item.other]
                messages.setdefault(item.time, [*row, int(item.untrained), item.tries, item.fate, item.reply, item.by])
                new.append(item)
                details.append((item.time, data))
            elif item.time in messages:
                messages[item.time][-3:] = item.fate, item.reply, item.by
            else:
                late.append((item.fate, item.reply, item.by, item.time))
        with self.database.transaction() as connection:
            connection.executemany(INSERT, list(messages.values()))
            connection.executemany("INSERT INTO details VALUES (?, ?) ON CONFLICT DO NOTHING", details)
            connection.executemany("UPDATE messages SET fate = ?, reply = ?, replier = ? WHERE time = ?", late)
            retries.merge(connection, new)

    def find(self, id: str) -> list[Scored]:
        """The deliveries with this id, the latest first."""
        return self._select(f"id = ? AND {SCORED} ORDER BY time DESC LIMIT ?", [id, MOST_DELIVERIES])

    def search(self, search: Search) -> list[Scored]:
        self._upgrade_words()
        where, values = conditions(search)
        times: list[int] = []
        order, end = "ASC" if search.above else "DESC", search.offset + search.limit
        for part, after, through in _spans(search):
            select = f"{BETWEEN} AND {part} AND {where} ORDER BY time {order} LIMIT ?"
            times += self._column(select, [after, through, *values, end - len(times)])
        times = times[search.offset :]
        found = {scored.time: scored for scored in self._select(f"time IN ({placeholders(times)})", times)}
        return [found[when] for when in times if when in found]

    def count_matches(self, search: Search) -> int:
        where, values = conditions(search)
        return self._column(f"SELECT count(*) FROM messages WHERE {where}", values)[0]

    def _upgrade_words(self) -> None:
        """The first format's words lack the name in From, which only Python can read from the excerpt."""
        while page := self._select("format = 1 ORDER BY time DESC LIMIT ?", [PAGE]):
            with self.database.transaction() as connection:
                rows = [(words_of(scored), scored.time) for scored in page]
                connection.executemany("UPDATE messages SET words = ?, format = 2 WHERE time = ?", rows)

    def count(self, since: float) -> dict[Verdict, int]:
        """Of the last day, it also counts the messages for which there was no more room."""
        verdicts: list[Verdict] = ["ham", "unsure", "spam"]
        sums = ", ".join(["count(*) FILTER (WHERE verdict = ?)"] * len(verdicts))  # a third of the time of GROUP BY
        sql = f"SELECT {sums} FROM messages WHERE time BETWEEN ? AND ?"
        [counts] = self.database.query(sql, [*verdicts, nanoseconds(since), _future()])
        sql = "SELECT verdict, sum(number) FROM expired WHERE minute >= ? GROUP BY verdict"
        expired = dict(self.database.query(sql, [int(since // 60)]))
        return {verdict: kept + expired.get(verdict, 0) for verdict, kept in zip(verdicts, counts, strict=True)}

    def compared(self, since: float) -> Iterator[list[Row]]:
        """Pages of a trial's messages, the oldest first: time, id, both verdicts, and whether they are comparable."""
        select = f"SELECT time, id, verdict, other, {COMPARABLE} FROM messages WHERE other IS NOT NULL"
        after = nanoseconds(since)
        while page := self.database.query(f"{select} AND time > ? ORDER BY time LIMIT ?", [after, PAGE]):
            after = page[-1][0]
            yield page

    def __iter__(self) -> Iterator[Scored]:
        after = 0
        while page := self._select("time > ? ORDER BY time LIMIT ?", [after, PAGE]):
            after = page[-1].time
            yield from page

    def at(self, times: Sequence[int]) -> Iterator[Scored]:
        for page in batched(times, PAGE):
            yield from self._select(f"time IN ({placeholders(page)})", page)

    def withdraw(self, selection: Selection, id: str = "") -> None:
        """Keep a message, or the mail that the selected reporter got in the selected time, out of every sample."""
        where, values = ("id = ?", [id]) if id else conditions(Search(recipient=selection.reporter or ""))
        span = nanoseconds(selection.since or 0), nanoseconds(selection.until) if selection.until else END
        with self.database.transaction() as connection:
            sql = f"UPDATE messages SET withdrawn = 1 WHERE time >= ? AND time < ? AND {where}"
            connection.execute(sql, [*span, *values])

    def delete(self, times: Sequence[int]) -> None:
        with self.database.transaction() as connection:
            for table in ("messages", "details"):
                connection.executemany(f"DELETE FROM {table} WHERE time = ?", [[when] for when in times])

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
        for kind, most in ((SCORED, max_messages), (UNSCORED, max(FEWEST_UNSCORED, max_messages // 10))):
            if self._column("SELECT time FROM messages WHERE time > ? LIMIT 1", [future]):
                [present] = self._column(f"SELECT count(*) FROM messages WHERE {kind} AND time <= ?", [future])
                self._keep_newest(kind, max(0, most - present), future, END)
            if kind == SCORED and spare_sample and most >= 10 * sample.SIZE:
                while times := sample.surplus(self.database, most, future, 10 * PAGE):
                    self._evict(times)
            else:
                self._keep_newest(kind, most, 0, future)
        self._upgrade_words()

    def _keep_newest(self, kind: str, count: int, after: int, through: int) -> None:
        surplus = f"{BETWEEN} AND {kind} ORDER BY time DESC LIMIT 1 OFFSET ?"
        for last in self._column(surplus, [after, through, count]):
            self._delete_between(after, last, kind)

    def _delete_between(self, after: int, through: int, kind: str = "1 = 1") -> None:
        """In steps, since a lowered limit or a long stop can leave gigabytes to delete."""
        while times := self._column(f"{BETWEEN} AND {kind} ORDER BY time LIMIT ?", [after, through, 10 * PAGE]):
            self._evict(times)

    def _evict(self, times: Sequence[int]) -> None:
        """Delete rows, and leave a tally of those from the last day."""
        first, last = (time.time_ns() - DAY * 10**9) // MINUTE, _future() // MINUTE
        where = f"WHERE time IN ({placeholders(times)})"
        with self.database.transaction() as connection:
            gone = connection.execute(f"DELETE FROM messages {where} RETURNING time, verdict", times).fetchall()
            connection.execute(f"DELETE FROM details {where}", times)
            tally = Counter((when // MINUTE, verdict) for when, verdict in gone)
            connection.executemany("INSERT INTO expired VALUES (?, ?, ?)", [(*key, n) for key, n in tally.items()])
            connection.execute("DELETE FROM expired WHERE minute < ? OR minute > ?", [first, last])

    def scrub(self) -> None:
        self.database.scrub("messages", "details")

    def _select(self, where: str, values: Row) -> list[Scored]:
        return [_scored(*row) for row in self.database.query(f"{SELECT} WHERE {where}", values)]

    def _column(self, sql: str, values: Row) -> list[int]:
        return [value for (value,) in self.database.query(sql, values)]
