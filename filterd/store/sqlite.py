"""A database in one owner-only file."""

import contextlib
import os
import sqlite3
from pathlib import Path

from filterd.errors import FilterdError, Unavailable
from filterd.store.database import Connection, Database, Schema

# The SQL is fixed, so if it does not fit the tables, they have changed. Text that is not UTF-8 gives no code at all.
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_MISMATCH, 0)
COLUMNS = """
    SELECT tables.name, lower(columns.name), lower(columns.type), columns.pk
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
"""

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
    DriverError = (sqlite3.Error, UnicodeDecodeError)  # the second if an error quotes a damaged name

    def __init__(self, schema: Schema, path: Path, mode: str, advice: str) -> None:
        super().__init__(schema, str(path), advice)
        self.path, self.mode = path, mode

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
            return self.damaged(ascii(str(error))[1:-1][:100])  # it may quote mail
        return Unavailable(f"{self.path}: {error}")

    def check(self) -> None:
        with self.connection() as connection, contextlib.closing(sqlite3.connect(":memory:")) as model:
            if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise self.damaged("it fails SQLite's integrity check")
            self._migrate(model)
            if not set(model.execute(COLUMNS)) <= set(connection.execute(COLUMNS).fetchall()):
                raise self.damaged("a table has changed")

    def scrub(self, *tables: str) -> None:
        # secure_delete is not enough: moving rows between pages leaves copies in the pages' unused parts.
        self.query("VACUUM")
        [(busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise Unavailable(f"{self.path} is being read, so its log cannot be emptied yet; try again")

    def delete(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)
        self.delete_log()

    def delete_log(self) -> None:
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)


def forbids_writing(header: bytes) -> bool:
    """By the file's write version, of which the integrity check says nothing (sqlite.org/fileformat2.html, 1.3)."""
    return header[18:19] > b"\2"


class ReadOnly(Sqlite):
    """Changes no file and makes none: an older format is migrated in a copy. Not for a process that writes the file."""

    def _connect(self) -> Connection:
        with self.path.open("rb") as file:
            if forbids_writing(file.read(100)):
                raise self.damaged("its header forbids writing")
        # Read-only alone would still make the log and its index. After a crash both are there, and the log has rows.
        way = "readonly_shm" if Path(f"{self.path}-shm").exists() else "immutable"
        connection = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro&{way}=1", uri=True)
        if self.version(connection) == len(self.schema.steps):
            return connection
        with contextlib.closing(connection):
            connection.backup(copy := sqlite3.connect(""))
        return copy
