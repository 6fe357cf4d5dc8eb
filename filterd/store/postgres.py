"""A database on a PostgreSQL server, which several hosts can share."""

import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict

from filterd.errors import FilterdError, Unavailable
from filterd.store.database import Connection, Cursor, Database, Row, Schema

# A server that has vanished is noticed within seconds, unless the URL says otherwise.
PATIENCE = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# A host that has frozen in mid-write does not hold the head row for ever.
SESSION = "SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '60s'"
# Seconds for one statement. A server that has frozen still answers keepalives, and obeys no timeout of its own.
STATEMENT_PATIENCE = 60
BATCH = 1000  # rows of `executemany` that count as one statement


class _Driver(psycopg.Connection[Any]):
    is_patient = False

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        if timeout is not None or self.is_patient:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, STATEMENT_PATIENCE)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"no answer for {STATEMENT_PATIENCE} s") from None


class _Connection:
    def __init__(self, driver: _Driver) -> None:
        self.driver = driver

    def execute(self, sql: str, parameters: Row = (), /) -> Cursor:
        return self.driver.execute(sql.replace("?", "%s"), _without_nul(parameters) or None)

    def executemany(self, sql: str, rows: Sequence[Row], /) -> None:
        for start in range(0, len(rows), BATCH):
            self.driver.cursor().executemany(sql.replace("?", "%s"), map(_without_nul, rows[start : start + BATCH]))

    def close(self) -> None:
        self.driver.close()


def _without_nul(row: Row) -> Row:
    """PostgreSQL's text cannot hold NUL, and mail can."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row]


class Postgres(Database):
    kind = "postgresql"
    is_shared = True
    KEY = "BIGINT PRIMARY KEY"
    BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"  # a write must see the one for whose lock it waited
    LOCK_SCHEMA = "SELECT pg_advisory_xact_lock(hashtext('filterd'))"  # hosts may all start at once
    DriverError = psycopg.Error

    def __init__(self, schema: Schema, url: str) -> None:
        super().__init__(schema)
        try:
            self._options: dict[str, Any] = PATIENCE | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        except psycopg.Error:  # its text may quote the password
            raise FilterdError("database: this is not a valid PostgreSQL URL") from None
        self._listener: _Driver | None = None

    def _connect(self) -> Connection:
        return _Connection(self._driver())

    def _driver(self) -> _Driver:
        driver = _Driver.connect(autocommit=True, **self._options)
        driver.execute(SESSION)
        return driver

    def _translate(self, error: Exception) -> FilterdError:
        first_line = str(error).partition("\n")[0]
        return Unavailable(f"PostgreSQL: {first_line}")

    def scrub(self, *tables: str) -> None:
        try:
            with self._driver() as driver:
                driver.is_patient = True  # it copies the whole of each table
                driver.execute(f"VACUUM FULL {', '.join(tables)}")
        except psycopg.Error as error:
            raise self._translate(error) from None

    def announce(self, connection: Connection) -> None:
        connection.execute(f"NOTIFY filterd_{self.schema.name}")

    def wait(self, seconds: float) -> None:
        try:
            if not self._listener:
                self._listener = self._driver()
                self._listener.execute(f"LISTEN filterd_{self.schema.name}")
                return  # something may have been written while nobody listened
            list(self._listener.notifies(timeout=seconds, stop_after=1))
        except psycopg.Error:
            if self._listener:
                self._listener.close()
            self._listener = None
            time.sleep(seconds)
