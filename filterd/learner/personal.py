"""Keeps the personal table equal to the ledger's personal entries, and those within their bounds.

The table changes only after a commit, and takes each key's value afresh, so there is never anything to undo.
"""

import threading
import time
from pathlib import Path

import numpy as np

from filterd import log
from filterd.errors import BehindHorizon, FilterdError
from filterd.policy.personal_table import PersonalTable, cell_of
from filterd.store import files, personal, snapshot
from filterd.store.ledger import NOWHERE, Ledger
from filterd.values import PersonalEntry

FORMAT = "personal 1"  # of the snapshot


class PersonalFollower:
    def __init__(self, ledger: Ledger, table: PersonalTable, snapshot_path: Path) -> None:
        """With the snapshot, choices hold even after a start at which the database is down."""
        self.ledger, self.table, self.snapshot_path = ledger, table, snapshot_path
        self._lock = threading.Lock()
        self._position = self._saved = NOWHERE
        try:
            header, dump = snapshot.read(snapshot_path)
        except FilterdError:
            return
        if header.tokenizer == FORMAT:
            table.load(dump)
            self._position = self._saved = header.position

    def follow(self) -> None:
        with self._lock:
            if (head := self.ledger.head()) == self._position:
                return
            try:
                for key, value in personal.changed_values(self.ledger, self._position).items():
                    self.table.set(key, value)
            except BehindHorizon:
                cells = (cell_of(key, value) for key, value in personal.all_values(self.ledger) if value)
                self.table.load(np.fromiter(cells, "<u8").data.cast("B"))
            self._position = head

    def remember(self, entries: list[PersonalEntry], max_age: float) -> int:
        now = int(time.time())
        with self.ledger.write() as write:
            return sum(personal.add(write, entry) for entry in entries if entry.time > now - max_age)

    def tidy(self, max_age: float) -> None:
        personal.expire(self.ledger, time.time() - max_age)
        self.follow()
        self.save()

    def save(self) -> None:
        """Bring the snapshot up to date. A failure loses nothing."""
        position = self._position  # taken first: the table may be further on, which following again does not harm
        if position == self._saved or self.table.is_empty:
            return
        try:
            with files.replacing(self.snapshot_path) as file:
                snapshot.write(file, snapshot.Header(FORMAT, position), memoryview(self.table.dump()))
            self._saved = position
        except OSError as error:
            log.event("snapshot_failed", cause=error.strerror, effect="the next start will take longer")
