"""A database on a PostgreSQL server, which several hosts can share."""

import contextlib
import math
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from filterd.background import batched
from filterd.errors import FilterdError, Unavailable, Unusable
from filterd.store.database import Connection, Cursor, Database, Row, Schema, closing_on_error

# Unless the URL says otherwise, a server that has vanished is noticed within seconds, and a standby is passed over.
DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
    "target_session_attrs": "read-write",
}
# A host that has frozen in mid-write does not hold the head row for ever. A commit is on disk before it is
# acknowledged, as it is with every value of synchronous_commit but `off`.
SESSION = """
    SET lock_timeout = '20s';
    SET idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""
ENCODINGS = ("UTF8", "SQL_ASCII")  # the second stores whatever bytes it is given
STATEMENT_TIMEOUT = 60  # seconds
BATCH = 1000  # rows of `executemany` that count as one statement


class _Connection:
    """A frozen server still answers keepalives, and obeys no timeout of its own, so a thread here hangs up on it."""

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self.driver, self._deadline, self._closed = driver, math.inf, threading.Event()
        threading.Thread(target=self._watch, args=[socket.socket(fileno=os.dup(driver.fileno()))], daemon=True).start()

    def _watch(self, duplicate: socket.socket) -> None:
        with duplicate, contextlib.suppress(OSError):
            while not self._closed.wait(STATEMENT_TIMEOUT / 20):
                if time.monotonic() > self._deadline:
                    duplicate.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        self._deadline = time.monotonic() + STATEMENT_TIMEOUT
        try:
            yield
        except psycopg.Error:
            if time.monotonic() > self._deadline:
                raise psycopg.OperationalError(f"no answer for {STATEMENT_TIMEOUT} s") from None
            raise
        finally:
            self._deadline = math.inf

    def execute(self, sql: str, parameters: Row = (), /) -> Cursor:
        with self._timed():
            return self.driver.execute(sql.replace("?", "%s"), _without_nul(parameters) or None)

    def executemany(self, sql: str, rows: Sequence[Row], /) -> None:
        for batch in batched(rows, BATCH):
            with self._timed():
                self.driver.cursor().executemany(sql.replace("?", "%s"), map(_without_nul, batch))

    def close(self) -> None:
        self._closed.set()
        self.driver.close()


def _without_nul(row: Row) -> Row:
    """PostgreSQL's text cannot hold NUL, and mail can."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row]


def _has_own_roots() -> bool:
    with contextlib.suppress(OSError, RuntimeError):  # the home folder is closed, or there is none
        return (Path.home() / ".postgresql/root.crt").exists()
    return False


def _system_roots(options: dict[str, Any]) -> dict[str, str]:
    """Unless it is told, libpq looks for certificate authorities only in the home folder, which the daemon lacks."""
    is_told = {"sslrootcert", "service"} & options.keys() or {"PGSSLROOTCERT", "PGSERVICE"} & os.environ.keys()
    if options.get("sslmode") != "verify-full" or is_told or _has_own_roots():
        return {}
    # Its own `sslrootcert=system` needs version 16, and means the folder of whichever OpenSSL it was built with.
    return {"sslrootcert": ssl.get_default_verify_paths().cafile or "system"}


class Postgres(Database):
    kind = "postgresql"
    is_shared = True
    KEY = "BIGINT PRIMARY KEY"
    BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"  # a write must see the one for whose lock it waited
    LOCK_SCHEMA = "SELECT pg_advisory_xact_lock(hashtext('filterd'))"  # hosts may all start at once
    DriverError = (psycopg.Error,)

    def __init__(self, schema: Schema, url: str) -> None:
        super().__init__(schema, f"the {schema.name} in PostgreSQL", "run `filterd restore` on a backup")
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its text may quote the password
            raise FilterdError("database: this is not a valid PostgreSQL URL") from None
        self._options: dict[str, Any] = DEFAULTS | _system_roots(given) | given | {"client_encoding": "utf8"}
        self._listener: _Connection | None = None

    def _connect(self) -> _Connection:
        connection = _Connection(psycopg.connect(autocommit=True, **self._options))
        with closing_on_error(connection):
            connection.execute(SESSION)
            if (encoding := connection.driver.info.parameter_status("server_encoding")) not in ENCODINGS:
                raise Unusable(
                    f"the PostgreSQL database has the encoding {encoding}, which cannot hold all mail: make one with "
                    "`createdb --encoding UTF8 --template template0`, and fill it with `pg_dump OLD | psql NEW`"
                )
            if connection.execute("SHOW transaction_read_only").fetchall() == [("on",)]:
                raise Unavailable("PostgreSQL: the server is read-only, as a standby is")
        return connection

    def _translate(self, error: Exception) -> FilterdError:
        first_line = str(error).partition("\n")[0]
        return Unavailable(f"PostgreSQL: {first_line}")

    def scrub(self, *tables: str) -> None:
        with self._translating(), contextlib.closing(self._connect()) as connection:
            connection.driver.execute(f"VACUUM FULL {', '.join(tables)}")  # untimed: it copies each whole table

    def announce(self, connection: Connection) -> None:
        connection.execute(f"NOTIFY filterd_{self.schema.name}")

    def wait(self, seconds: float) -> None:
        try:
            if not self._listener:
                self._listener = self._connect()
                self._listener.execute(f"LISTEN filterd_{self.schema.name}")
                return  # something may have been written while nobody listened
            list(self._listener.driver.notifies(timeout=seconds, stop_after=1))
        except (psycopg.Error, Unavailable):
            if self._listener:
                self._listener.close()
            self._listener = None
            time.sleep(seconds)
