"""A database in one owner-only file."""

import os
import sqlite3
from pathlib import Path

from filterd.errors import FilterdError, Unavailable
from filterd.store.database import Connection, Database, Schema

DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

# How a file is written.
_LOGGED = f"PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = {16 << 20}"
DURABLE = f"{_LOGGED}; PRAGMA synchronous = FULL"
# A power cut may take the last commits. Large pages take a quarter off a search of the whole history.
QUICK = f"PRAGMA page_size = 16384; {_LOGGED}; PRAGMA synchronous = NORMAL"
# A commit is in the file itself. A log is moved there only on closing, which on a full disk fails without a word.
SCRATCH = "PRAGMA journal_mode = MEMORY"


class Sqlite(Database):
    kind = "sqlite"
    is_shared = False
    KEY = "INTEGER PRIMARY KEY"
    BEGIN = "BEGIN IMMEDIATE"
    LOCK_SCHEMA = "SELECT 1"  # BEGIN IMMEDIATE has locked the whole file
    DriverError = sqlite3.Error

    def __init__(self, schema: Schema, path: Path, mode: str, advice: str) -> None:
        """`advice` says what to do if the file is damaged."""
        super().__init__(schema)
        self.path, self.mode, self.advice = path, mode, advice

    def _connect(self) -> Connection:
        try:
            # Made here, since SQLite gives the log the mode of this file. Never opened if it exists: closing any
            # descriptor of a file drops the POSIX locks that SQLite holds on it.
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise Unavailable(f"{self.path}: {error.strerror}") from None
        connection = sqlite3.connect(self.path, timeout=20, isolation_level=None, check_same_thread=False)
        connection.executescript(f"{self.mode}; PRAGMA case_sensitive_like = ON")  # as LIKE is in PostgreSQL
        return connection

    def _translate(self, error: Exception) -> FilterdError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGED:
            return FilterdError(f"{self.path} is damaged ({error}): {self.advice}")
        return Unavailable(f"{self.path}: {error}")

    def scrub(self, *tables: str) -> None:
        # secure_delete is not enough: moving rows between pages leaves copies in the pages' unused parts.
        self.query("VACUUM")
        [(busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise Unavailable(f"{self.path} is being read, so its log cannot be emptied yet; try again")

    def delete(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
