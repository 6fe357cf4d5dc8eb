"""The ledger's personal entries: whom each person has junked, rescued or written to.

They are numbered, retracted and compacted as reports are, and change in the same transactions. The entries of one
person, kind and name share a key, and the latest ones give that key its value.
"""

import itertools
from collections.abc import Iterable, Iterator
from operator import itemgetter

import msgspec
from msgspec.structs import astuple

from filterd.background import batched
from filterd.policy.personal_table import key_of
from filterd.store.database import Row, all_of
from filterd.store.ledger import LIVE_AT, PAGE, Ledger, Position, Write
from filterd.values import Kind, PersonalEntry

MOST: dict[Kind, int] = {"sender": 1_300_000, "correspondent": 600_000, "sent": 400_000}  # which the table can hold
MOST_PER_PERSON = 5000  # of each kind, so that nobody can push out everyone else's
RENEWAL = 86400  # seconds before an entry that comes again is written again
COLUMNS = "person, kind, name, time, label, id"


def _key(entry: PersonalEntry) -> int:
    return key_of(entry.person, entry.kind, entry.name)


def add(write: Write, entry: PersonalEntry) -> bool:
    """Put an entry in the place of the same one, or of the person's other word on that message. Says if it is news."""
    same = "key = ? AND id = ?", [_key(entry), entry.id]
    sql = f"SELECT label, time FROM personal WHERE retracted IS NULL AND {same[0]}"
    label, time = next(iter(write.connection.execute(sql, same[1]).fetchall()), (None, 0))
    if label == entry.label and entry.time < time + RENEWAL:
        return False
    _retract(write, *same)
    append(write, [entry])
    surplus = f"person = ? AND kind = ? ORDER BY time DESC, seq DESC LIMIT {PAGE} OFFSET {MOST_PER_PERSON}"
    _retract(write, surplus, [entry.person, entry.kind])
    return label != entry.label


def latest_ids(write: Write, like: PersonalEntry) -> list[str]:
    """Of the last few messages of which the person has said the same about this name."""
    sql = "SELECT id FROM personal WHERE retracted IS NULL AND key = ? AND label = ? ORDER BY seq DESC LIMIT 5"
    rows = write.connection.execute(sql, [_key(like), like.label]).fetchall()
    return [id for (id,) in rows]


def append(write: Write, entries: Iterable[PersonalEntry]) -> None:
    for page in batched(entries, PAGE):
        rows = [(seq, _key(entry), *astuple(entry)) for seq, entry in enumerate(page, write.seq + 1)]
        write.connection.executemany(
            f"INSERT INTO personal (seq, key, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows
        )
        write.seq += len(page)


def _retract(write: Write, where: str, values: Row) -> None:
    """The live entries that meet a condition."""
    rows = write.connection.execute(f"SELECT seq FROM personal WHERE retracted IS NULL AND {where}", values).fetchall()
    events = [(event, seq) for event, (seq,) in enumerate(rows, write.seq + 1)]
    write.connection.executemany("UPDATE personal SET retracted = ? WHERE seq = ?", events)
    write.seq += len(rows)


def retract_opposite(write: Write, entry: PersonalEntry) -> None:
    _retract(write, "key = ? AND label <> ?", [_key(entry), entry.label])


def retract_choices(write: Write, id: str, person: str | None) -> None:
    """Those that came from one message: a person's or, with None, everyone's."""
    where, values = all_of({"id = ?": id, "person = ?": person})
    _retract(write, f"kind = 'sender' AND {where}", values)


def forget_choices(ledger: Ledger, person: str | None, since: float | None, until: float | None) -> None:
    tests = {"kind = ?": "sender", "person = ?": person, "time >= ?": since and int(since), "time < ?": until}
    _retract_all(ledger, *all_of(tests))


def forget_person(ledger: Ledger, person: str, name: str) -> None:
    """Their entries with this name or, with no name, all of them."""
    _retract_all(ledger, "person = ? AND ? IN ('', name)", [person, name])


def _retract_all(ledger: Ledger, where: str, values: Row) -> None:
    """As `_retract`, a page to a commit, so that reports are taken meanwhile."""
    rows = ledger.database.query(f"SELECT seq FROM personal WHERE retracted IS NULL AND {where}", values)
    retract_numbered(ledger, [seq for (seq,) in rows])


def retract_numbered(ledger: Ledger, numbers: list[int]) -> None:
    for page in batched(numbers, PAGE):
        with ledger.write() as write:
            _retract(write, f"seq IN ({', '.join(map(str, page))})", [])


def expire(ledger: Ledger, before: float) -> None:
    """Retract what is older than a time, and then the oldest of each kind that has too many."""
    for kind, most in MOST.items():
        _retract_all(ledger, "kind = ? AND time < ?", [kind, int(before)])
        _retract_all(ledger, f"kind = ? ORDER BY time DESC LIMIT {2**31} OFFSET {most}", [kind])


def of_person(ledger: Ledger, person: str) -> list[PersonalEntry]:
    """Oldest first."""
    return list(_entries(ledger, "retracted IS NULL AND person = ? ORDER BY seq", [person]).values())


def live(ledger: Ledger, at: Position) -> Iterator[tuple[int, PersonalEntry]]:
    """With their numbers, oldest first."""
    after = 0
    while page := _entries(ledger, f"seq > ? AND {LIVE_AT} ORDER BY seq LIMIT {PAGE}", [after, at.seq, at.seq]):
        yield from page.items()
        after = max(page)
    ledger.confirm(at)


def check(ledger: Ledger) -> None:
    """Raise for damage that would stop a backup or a start."""
    for _ in itertools.chain(live(ledger, ledger.head()), all_values(ledger)):
        pass


def changed_values(ledger: Ledger, since: Position) -> dict[int, int]:
    """The present value of each key that has changed since a position. Raises BehindHorizon if that is not known."""
    ledger.confirm(since)
    changed = "SELECT key FROM personal WHERE seq > ? UNION SELECT key FROM personal WHERE retracted > ?"
    values = dict(_values(ledger, changed, [since.seq, since.seq]))
    ledger.confirm(since)
    return values


def all_values(ledger: Ledger) -> Iterator[tuple[int, int]]:
    """Each key with its present value, a page at a time."""
    after, keys = -1, f"SELECT key FROM personal WHERE key > ? ORDER BY key LIMIT {10 * PAGE}"
    while page := list(_values(ledger, keys, [after])):
        yield from page
        after = page[-1][0]


def _values(ledger: Ledger, keys: str, values: Row) -> Iterator[tuple[int, int]]:
    sql = f"SELECT key, label, retracted FROM personal WHERE key IN ({keys}) ORDER BY key, seq"
    for key, rows in itertools.groupby(ledger.database.query(sql, values), itemgetter(0)):
        if not isinstance(key, int) or key >> 56:
            raise ledger.database.damaged("a personal entry is not as it was written")
        value = 0
        for _, label, retracted in rows:
            if retracted is None:
                value = max(value, 0) + 1 if label == "spam" else min(value, 0) - 1
        yield key, value


def _entries(ledger: Ledger, where: str, values: Row) -> dict[int, PersonalEntry]:
    rows = ledger.database.query(f"SELECT seq, {COLUMNS} FROM personal WHERE {where}", values)
    try:
        return {row[0]: msgspec.convert(row[1:], PersonalEntry) for row in rows}
    except msgspec.ValidationError:
        raise ledger.database.damaged("a personal entry is not as it was written") from None
