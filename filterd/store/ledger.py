"""The ledger: the only truth about what has been learned.

An event adds a report or retracts one, and takes the next sequence number. A report's row has the numbers of both of
its events, so one query gives the net change between two positions, or the live reports as of any one. `commits` lists
the positions from which the ledger can be followed, and its lowest row is the horizon. Each has a random nonce,
because a database that is restored uses its numbers again.

Whatever adds or changes a report leaves its checksum NULL, and the commit sets it.
"""

import contextlib
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.msgpack import encode

from filterd.background import batched
from filterd.control.requests import Selection
from filterd.errors import BehindHorizon
from filterd.store.database import Connection, Database, Row, Schema, all_of, placeholders
from filterd.store.entry import ENTRIES, REPORT_COLUMNS, Entry, checksum_of, entry_of, report_of
from filterd.values import CLOCK_SKEW, LABELS, UNIT, Label, Rank, Report

SCHEMA = Schema(
    "ledger",
    """
    CREATE TABLE head (locked INTEGER NOT NULL);
    INSERT INTO head VALUES (0);
    CREATE TABLE commits (seq {key}, nonce BIGINT NOT NULL, time BIGINT NOT NULL);
    INSERT INTO commits VALUES (0, 0, 0);
    CREATE TABLE reports (
        seq {key}, retracted BIGINT, id TEXT NOT NULL, label TEXT NOT NULL, weight INTEGER NOT NULL,
        reporter TEXT NOT NULL, rank INTEGER NOT NULL, time BIGINT NOT NULL, others BYTEA
    );
    CREATE TABLE excerpts (seq {key}, parties TEXT NOT NULL, excerpt BYTEA NOT NULL);
    CREATE UNIQUE INDEX live_by_id ON reports (id) WHERE retracted IS NULL;
    CREATE INDEX live_by_label ON reports (label, seq) WHERE retracted IS NULL;
    CREATE INDEX live_by_user ON reports (reporter, time) WHERE retracted IS NULL AND rank = 1;
    CREATE INDEX retractions ON reports (retracted) WHERE retracted IS NOT NULL
    """,
    # The head's column has a new name so that an older filterd, which may still be connected, can write no more.
    """
    ALTER TABLE head RENAME COLUMN locked TO writing;
    ALTER TABLE reports ADD checksum BIGINT;
    ALTER TABLE reports ADD milliseconds INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX without_checksum ON reports (seq) WHERE checksum IS NULL;
    CREATE INDEX live_below_admin ON reports (label, seq) WHERE retracted IS NULL AND rank <= 1;
    CREATE TABLE personal (
        seq {key}, retracted BIGINT, key BIGINT NOT NULL, person TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        time BIGINT NOT NULL, label TEXT NOT NULL, id TEXT NOT NULL
    );
    CREATE INDEX personal_by_key ON personal (key);
    CREATE INDEX personal_by_id ON personal (id, person) WHERE retracted IS NULL;
    CREATE INDEX personal_by_person ON personal (person, kind, time, seq) WHERE retracted IS NULL;
    CREATE INDEX personal_by_age ON personal (kind, time) WHERE retracted IS NULL;
    CREATE INDEX personal_retractions ON personal (retracted) WHERE retracted IS NOT NULL
    """,
)
PAGE = 500  # rows read at once, and the most that one commit should change
BACKLOG = 10_000  # older reports that one commit gives a checksum, at about 0.2 ms each in PostgreSQL
TASTE_COST = UNIT // 4  # under the daily cap, of a report that weighs 0, since it still takes up room

LIVE_AT = "seq <= ? AND (retracted IS NULL OR retracted > ?)"
_HEAD = "SELECT seq, nonce FROM commits ORDER BY seq DESC LIMIT 1"


class Position(NamedTuple):
    seq: int
    nonce: int


NOWHERE = Position(-1, 0)  # of a follower that has read nothing yet


class Step(NamedTuple):
    retracted: list[Entry]
    added: list[Entry]
    end: Position


def _entry(database: Database, row: Row) -> Entry:
    if entry := entry_of(row):
        return entry
    raise database.damaged(f"report {row[1]} is not as it was written")


def _head(database: Database, rows: list[Row]) -> Position:
    if not rows or not all(isinstance(value, int) for value in rows[0]):
        raise database.damaged("its last commit is lost")
    return Position(*rows[0])


def _where(selection: Selection) -> tuple[str, list[object]]:
    tests = {
        "reporter = ?": selection.reporter,
        f"rank = {Rank.IMPORT:d} AND reporter = ?": selection.imported,
        "time >= ?": selection.since and int(selection.since),
        "time < ?": selection.until,
    }
    where, values = all_of(tests)
    return f"retracted IS NULL AND {where}", values


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database

    def head(self) -> Position:
        return _head(self.database, self.database.query(_HEAD))

    def check_tables(self) -> None:
        """Raise for damage that reading the reports would not show."""
        self.database.check()
        head = "(SELECT max(seq) FROM commits)"
        if self.database.query(f"SELECT 1 FROM reports WHERE seq > {head} OR retracted > {head} LIMIT 1"):
            raise self.database.damaged("its last commit is lost")

    def check(self) -> dict[Label, int]:
        """Raise for any damage, or count the live reports."""
        self.check_tables()
        return dict.fromkeys(LABELS, 0) | Counter(entry.report.label for entry in self.live(self.head()))

    def step(self, start: Position, head: Position) -> Step:
        """The net change from `start` to a position about a page further on, or to `head`."""
        ahead = "SELECT seq, nonce FROM commits WHERE seq >= ? AND seq < ? ORDER BY seq LIMIT 1"
        self.confirm(start)
        end = Position(*(self.database.query(ahead, [start.seq + PAGE, head.seq]) or [head])[0])
        retracted = self._entries("retracted > ? AND retracted <= ? AND seq <= ?", [start.seq, end.seq, start.seq])
        added = self._entries(f"seq > ? AND {LIVE_AT}", [start.seq, end.seq, end.seq])
        self.confirm(start)
        return Step(retracted, added, end)

    def confirm(self, position: Position) -> None:
        """Raise unless all that was read as of `position` was whole: compaction may have run meanwhile."""
        if not self.database.query("SELECT 1 FROM commits WHERE seq = ? AND nonce = ?", position):
            raise BehindHorizon("the ledger was rewritten while it was being read; try again")

    def numbers(self, at: Position) -> list[int]:
        """The sequence numbers of the reports that were live at a position, oldest first."""
        rows = self.database.query(f"SELECT seq FROM reports WHERE {LIVE_AT} ORDER BY seq", [at.seq, at.seq])
        return [seq for (seq,) in rows]

    def newest(self, at: Position, label: Label, limit: int) -> list[int]:
        """The same for the newest of one label."""
        sql = f"SELECT seq FROM reports WHERE label = ? AND {LIVE_AT} ORDER BY seq DESC LIMIT ?"
        return [seq for (seq,) in self.database.query(sql, [label, at.seq, at.seq, limit])]

    def entries(self, numbers: Sequence[int]) -> Iterator[Entry]:
        """These reports, in this order, read a page at a time."""
        for page in batched(numbers, PAGE):
            found = {entry.seq: entry for entry in self._entries(f"seq IN ({placeholders(page)})", page)}
            yield from (found[seq] for seq in page if seq in found)

    def live(self, at: Position) -> Iterator[Entry]:
        numbers, found = self.numbers(at), 0
        for entry in self.entries(numbers):
            found += 1
            yield entry
        self.confirm(at)
        if found != len(numbers):
            raise self.database.damaged("a report has lost its excerpt")

    def reports(self, selection: Selection, limit: int) -> list[Report]:
        """Newest first."""
        where, values = _where(selection)
        sql = f"SELECT {REPORT_COLUMNS} FROM reports WHERE {where} ORDER BY seq DESC LIMIT ?"
        try:
            return [report_of(row) for row in self.database.query(sql, [*values, limit])]
        except ValueError as error:  # no such rank
            raise self.database.damaged(error) from None

    def reported(self, ids: Sequence[str]) -> set[str]:
        """Those of these messages that have a live report."""
        sql = f"SELECT id FROM reports WHERE retracted IS NULL AND id IN ({placeholders(ids)})"
        return {id for (id,) in self.database.query(sql, ids)}

    def reports_of(self, ids: Sequence[str]) -> dict[str, list[Report]]:
        """All the reports of each of these messages that has any, the one that counts first."""
        where = f"retracted IS NULL AND id IN ({placeholders(ids)})"
        entries = filter(None, map(entry_of, self.database.query(f"{ENTRIES} WHERE {where}", ids)))
        return {entry.report.id: [entry.report, *entry.others] for entry in entries}

    def count(self, since: float) -> dict[Label, int]:
        """Live reports made since a time, other than by imports."""
        where, values = _where(Selection(since=since, until=time.time() + CLOCK_SKEW))
        sql = f"SELECT label, count(*) FROM reports WHERE {where} AND rank > {Rank.IMPORT:d} GROUP BY label"
        return dict.fromkeys(LABELS, 0) | dict(self.database.query(sql, values))

    def last_commit(self, before: float) -> int:
        """Its sequence number, or 0. One that is dated in the future has no known age, and counts as old."""
        sql = "SELECT coalesce(max(seq), 0) FROM commits WHERE time < ? OR time > ?"
        return int(self.database.query(sql, [before, time.time() + CLOCK_SKEW])[0][0])

    def compact(self, horizon: int) -> None:
        """Erase what was retracted up to the commit numbered `horizon`. A follower that is further back must replay."""
        with self.write() as write:
            for sql in (
                "DELETE FROM commits WHERE seq < ?",
                "DELETE FROM excerpts WHERE seq IN (SELECT seq FROM reports WHERE retracted <= ?)",
                "DELETE FROM reports WHERE retracted <= ?",
                "DELETE FROM personal WHERE retracted <= ?",
            ):
                write.connection.execute(sql, [min(horizon, write.position.seq)])

    def scrub(self) -> None:
        self.database.scrub("reports", "excerpts", "personal")

    @contextlib.contextmanager
    def write(self) -> Iterator["Write"]:
        """A transaction that has the ledger to itself. When the block has ended without an error, it is durable."""
        with self.database.transaction() as connection:
            # Numbers are taken under this lock, so they commit in order, which those of a PostgreSQL sequence do not.
            connection.execute("UPDATE head SET writing = 0")
            write = Write(self.database, connection)
            yield write
            write.set_checksums()
            if write.seq != write.position.seq:
                write.position = Position(write.seq, secrets.randbits(63))
                connection.execute("INSERT INTO commits VALUES (?, ?, ?)", [*write.position, int(time.time())])
                self.database.announce(connection)

    def _entries(self, where: str, values: Row) -> list[Entry]:
        return [_entry(self.database, row) for row in self.database.query(f"{ENTRIES} WHERE {where}", values)]


class Write:
    """One transaction. `position` is the head: before it, and once it has committed, after it."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database, self.connection = database, connection
        self.position = _head(database, connection.execute(_HEAD).fetchall())
        self.seq = self.position.seq

    def find(self, id: str) -> Entry | None:
        return next(iter(self._entries("retracted IS NULL AND id = ?", [id])), None)

    def oldest(self, label: Label, highest: Rank, spared: str) -> Entry | None:
        where = f"retracted IS NULL AND label = ? AND rank <= {highest:d} AND id <> ? ORDER BY seq LIMIT 1"
        return next(iter(self._entries(where, [label, spared])), None)

    def selected(self, selection: Selection, limit: int, through: int) -> list[Entry]:
        where, values = _where(selection)
        return self._entries(f"{where} AND seq <= ? ORDER BY seq LIMIT ?", [*values, through, limit])

    def others(self, after: int) -> dict[int, tuple[Report, ...]]:
        """The `others` of the next page of live reports that have any, by number."""
        where = "retracted IS NULL AND others IS NOT NULL AND seq > ? ORDER BY seq LIMIT ?"
        return {entry.seq: entry.others for entry in self._entries(where, [after, PAGE])}

    def set_others(self, seq: int, others: tuple[Report, ...]) -> None:
        """This is no event, since it changes no counts."""
        self.connection.execute(
            "UPDATE reports SET others = ?, checksum = NULL WHERE seq = ?", [encode(others) if others else None, seq]
        )

    def weight_taught(self, user: str, since: int, until: int) -> int:
        where = f"retracted IS NULL AND rank = {Rank.USER:d} AND reporter = ? AND time > ? AND time < ?"
        sql = (
            f"SELECT coalesce(sum(CASE weight WHEN 0 THEN {TASTE_COST} ELSE weight END), 0) FROM reports WHERE {where}"
        )
        return int(self.connection.execute(sql, [user, since, until]).fetchall()[0][0])

    def add(self, entry: Entry) -> None:
        self.seq += 1
        report, others = entry.report, encode(entry.others) if entry.others else None
        name, rank = report.reporter.name, int(report.reporter.rank)
        self.connection.execute(
            f"INSERT INTO reports (seq, {REPORT_COLUMNS}, others) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [self.seq, report.id, report.label, report.weight, name, rank, report.time, report.milliseconds, others],
        )
        self.connection.execute(
            "INSERT INTO excerpts VALUES (?, ?, ?)", [self.seq, entry.parties, encode(entry.excerpt)]
        )

    def retract(self, entry: Entry) -> None:
        self.seq += 1
        self.connection.execute("UPDATE reports SET retracted = ? WHERE seq = ?", [self.seq, entry.seq])

    def reweigh(self, weights: dict[int, int]) -> None:
        """Give reports, by number, new weights."""
        rows = [(weight, seq) for seq, weight in sorted(weights.items())]
        self.connection.executemany("UPDATE reports SET weight = ?, checksum = NULL WHERE seq = ?", rows)
        self._start_afresh()

    def replace_all(self, entries: Iterable[Entry]) -> int:
        for table in ("excerpts", "reports", "personal"):
            self.connection.execute(f"DELETE FROM {table}")
        self._start_afresh()
        before = self.seq
        for entry in entries:
            self.add(entry)
        return self.seq - before

    def set_checksums(self) -> None:
        """From the rows as the database gives them back. A migration or rebuild leaves work for several commits."""
        sql = f"{ENTRIES} WHERE checksum IS NULL ORDER BY seq DESC LIMIT {PAGE}"
        for _ in range((self.seq - self.position.seq + BACKLOG) // PAGE):
            rows = self.connection.execute(sql).fetchall()
            sums = [(checksum_of(row) if entry_of(row) else -1, row[1]) for row in rows]  # damage stays visible
            self.connection.executemany("UPDATE reports SET checksum = ? WHERE seq = ?", sums)
            if len(rows) < PAGE:
                return

    def _start_afresh(self) -> None:
        """Move the horizon up to this commit, so that every follower replays."""
        self.connection.execute("DELETE FROM commits")
        self.seq += 1

    def _entries(self, where: str, values: Row) -> list[Entry]:
        rows = self.connection.execute(f"{ENTRIES} WHERE {where}", values).fetchall()
        return [_entry(self.database, row) for row in rows]
