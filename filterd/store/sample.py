"""The sample of the history from which silence is learned: delivered mail, drawn by lot, the newer the likelier.

A message's lot is the lowest bits of its time. No sender can choose it, and every host draws the same sample.
"""

from filterd.store.database import Database

SIZE = 2000  # it bounds the cost of a refit at any volume
LOT = "((time & 8191) + 1)"
SILENT = "time > ? AND time <= ? AND fate IN ('delivered', 'scanned') AND verdict <> 'unscored' AND withdrawn = 0"


def draw(database: Database, after: int, through: int) -> dict[int, str]:
    """The times and ids of up to SIZE of the messages that were scored between two times, oldest first."""
    [(newest,)] = database.query(f"SELECT coalesce(max(time), 0) FROM messages WHERE {SILENT}", [after, through])
    order = f"{LOT} * ((? - time) / 1000000 + 1), time"  # by the age in milliseconds
    sql = f"SELECT time, id FROM messages WHERE {SILENT} ORDER BY {order} LIMIT {SIZE}"
    return dict(sorted(database.query(sql, [after, through, newest])))


def surplus(database: Database, most: int, through: int, limit: int) -> list[int]:
    """The times of some messages that must go for `most` to be left: the oldest, but for SIZE that are drawn by lot.

    A busy site's history would otherwise hold no mail that is old enough to be silent.
    """
    scored = "SELECT time FROM messages WHERE verdict <> 'unscored'"
    newest_old = f"{scored} AND time <= ? ORDER BY time DESC LIMIT 1 OFFSET ?"
    sql = f"{scored} AND time <= ({newest_old}) ORDER BY {LOT}, time DESC LIMIT ? OFFSET {SIZE}"
    return [time for (time,) in database.query(sql, [through, most - SIZE, limit])]
