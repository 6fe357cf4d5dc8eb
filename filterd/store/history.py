"""The history: recent messages with their excerpts and verdicts, keyed by the nanosecond of their scoring.

What is searched lies in a narrow table of its own, so that a search of all of it reads no excerpt.
"""

import re
import time
from collections.abc import Iterator, Sequence

import msgspec

from filterd.requests import Search
from filterd.store.database import Database, Row, Schema, marks
from filterd.values import Scored, Verdict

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
COMMON = "ea.cdotmlinrfsb0123456789 pu@hg-wy"  # in addresses, subjects and ids, roughly the commonest first
ID = re.compile("[0-9a-f]{32}")

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Scored).decode


def _words(scored: Scored) -> str:
    """The searchable fields in one text. A control character between them lets a pattern name one of them."""
    envelope, mail = scored.envelope, scored.mail
    recipients = " ".join(envelope.recipients)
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
    for shape, typed in shapes.items():
        if text := typed.strip().casefold()[:1000]:
            # LIKE is slow wherever its first character occurs, so rows are sifted by a tail that starts rarely.
            rarest = max(range(max(1, len(text) - 3)), key=lambda at: (COMMON + text[at]).index(text[at]))
            values += [f"%{_literal(text[rarest:])}%"] if rarest and shape == "%{}%" else []
            values.append(shape.format(_literal(text)))
    tests = " AND ".join(["words LIKE ? ESCAPE '!'"] * len(values)) or "1 = 1"
    if ID.fullmatch(id := search.text.strip().lower()):  # it may be an id, or a piece of a Message-ID
        return f"(id = ? OR {tests})", [id, *values]
    return tests, values


class History:
    def __init__(self, database: Database) -> None:
        self.database = database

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

    def find(self, id: str) -> Scored | None:
        latest = "SELECT scored FROM details WHERE time = (SELECT max(time) FROM messages WHERE id = ?)"
        return next((decode(data) for (data,) in self.database.query(latest, [id])), None)

    def search(self, search: Search) -> list[Scored]:
        where, values = _where(search)
        select = f"SELECT time FROM messages WHERE verdict {{}} ? AND {where} ORDER BY time DESC LIMIT ? OFFSET ?"
        if search.verdict:
            times = self._column(select.format("="), [search.verdict, *values, search.limit, search.offset])
        else:
            unsure = self._column(select.format("="), ["unsure", *values, search.offset + search.limit, 0])
            times, skipped = unsure[search.offset :], max(0, search.offset - len(unsure))
            times += self._column(select.format("<>"), ["unsure", *values, search.limit - len(times), skipped])
        found = dict(self.database.query(f"SELECT time, scored FROM details WHERE time IN ({marks(times)})", times))
        return [decode(found[when]) for when in times if when in found]

    def count(self, since: float) -> dict[Verdict, int]:
        verdicts: list[Verdict] = ["ham", "unsure", "spam"]
        sums = ", ".join(["count(*) FILTER (WHERE verdict = ?)"] * len(verdicts))  # a third of the time of GROUP BY
        [counts] = self.database.query(f"SELECT {sums} FROM messages WHERE time >= ?", [*verdicts, int(since * 1e9)])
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
        surplus = self._column("SELECT time FROM messages ORDER BY time DESC LIMIT 1 OFFSET ?", [max_messages])
        end = max([0, time.time_ns() - int(max_age * 1e9), *surplus])
        # In steps, since a lowered limit or a long stop can leave gigabytes to delete.
        step = "SELECT time FROM messages WHERE time <= ? ORDER BY time LIMIT 1 OFFSET ?"
        while times := self._column(step, [end, 10 * PAGE]):
            self._delete("time <= ?", [times])
        self._delete("time <= ?", [[end]])

    def scrub(self) -> None:
        self.database.scrub("messages", "details")

    def _column(self, sql: str, values: Row) -> list[int]:
        return [value for (value,) in self.database.query(sql, values)]

    def _delete(self, where: str, rows: Sequence[Row]) -> None:
        with self.database.transaction() as connection:
            for table in ("messages", "details"):
                connection.executemany(f"DELETE FROM {table} WHERE {where}", rows)
