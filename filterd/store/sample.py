"""The sample of the history from which silence is learned: delivered mail, drawn by lot, the newer the likelier.

A message's lot is the lowest bits of its time. No sender can choose it, and every host draws the same sample.
"""

import math
from collections.abc import Collection

from filterd.store.database import Database

SIZE = 2000  # it bounds the cost of a refit at any volume
LOTS = 8192
LOT = f"((time & {LOTS - 1}) + 1)"
SILENT = "time > ? AND time <= ? AND fate IN ('delivered', 'scanned') AND verdict <> 'unscored' AND withdrawn = 0"


def draw(database: Database, after: int, through: int) -> dict[int, str]:
    """The times and ids of up to SIZE of the messages that were scored between two times, oldest first."""
    [(newest,)] = database.query(f"SELECT coalesce(max(time), 0) FROM messages WHERE {SILENT}", [after, through])
    order = f"{LOT} * ((? - time) / 1000000 + 1), time"  # by the age in milliseconds
    sql = f"SELECT time, id FROM messages WHERE {SILENT} ORDER BY {order} LIMIT {SIZE}"
    return dict(sorted(database.query(sql, [after, through, newest])))


def stand_for(drawn: Collection[int]) -> dict[int, float]:
    """How many messages of its age there are for each one that was drawn, by its time."""
    newest = max(drawn, default=0)
    ages = {time: (newest - time) // 10**6 + 1 for time in drawn}
    cutoff = max((time % LOTS + 1) * age for time, age in ages.items()) if len(drawn) >= SIZE else math.inf
    return {time: max(LOTS * age / cutoff, 1) for time, age in ages.items()}


def surplus(database: Database, most: int, through: int, limit: int) -> list[int]:
    """The times of some messages that must go for `most` to be left: the oldest, but for SIZE that are drawn by lot.

    A busy site's history would otherwise hold no mail that is old enough to be silent.
    """
    scored = "SELECT time FROM messages WHERE verdict <> 'unscored'"
    newest_old = f"{scored} AND time <= ? ORDER BY time DESC LIMIT 1 OFFSET ?"
    sql = f"{scored} AND time <= ({newest_old}) ORDER BY {LOT}, time DESC LIMIT ? OFFSET {SIZE}"
    return [time for (time,) in database.query(sql, [through, most - SIZE, limit])]
