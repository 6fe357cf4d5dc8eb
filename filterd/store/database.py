"""What the ledger and the history need of a database, so that they share their SQL and their logic.

SQL is written with `?` for parameters and `{key}` for a 64-bit primary key. Whatever goes wrong in a driver comes out
as a FilterdError: `Unavailable` if it may pass.
"""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from filterd.errors import Damaged, FilterdError, TooNew

Row = Sequence[Any]


class Cursor(Protocol):
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Row = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Sequence[Row], /) -> object: ...
    def close(self) -> None: ...


class Schema:
    """A group of tables. Step N takes them from version N to N + 1, and a released step is never changed."""

    def __init__(self, name: str, *steps: str) -> None:
        self.name, self.steps = name, steps


class Database(ABC):
    """A pool of connections to one schema, safe among threads. It connects and migrates when first used."""

    kind: ClassVar[str]
    is_shared: ClassVar[bool]  # with other hosts
    KEY: ClassVar[str]
    BEGIN: ClassVar[str]
    LOCK_SCHEMA: ClassVar[str]
    DriverError: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, schema: Schema, name: str, advice: str) -> None:
        """`name` is for errors, and `advice` says what to do if the database is damaged."""
        self.schema, self.name, self.advice = schema, name, advice
        self._idle: list[Connection] = []

    @abstractmethod
    def _connect(self) -> Connection: ...

    @abstractmethod
    def _translate(self, error: Exception) -> FilterdError: ...

    @abstractmethod
    def scrub(self, *tables: str) -> None:
        """Leave no trace of deleted rows in the tables' files."""

    def check(self) -> None:  # noqa: B027
        """Raise if the tables or their indexes are damaged. A server sees to that itself."""

    def damaged(self, cause: object) -> Damaged:
        return Damaged(f"{self.name} is damaged ({cause}): {self.advice}")

    def announce(self, connection: Connection) -> None:  # noqa: B027
        """Have the commit wake other hosts from `wait`."""

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until another host has written."""
        time.sleep(seconds)

    @contextlib.contextmanager
    def connection(self) -> Iterator[Connection]:
        with self._translating():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._open()
            with closing_on_error(connection):  # which also rolls back
                yield connection
            self._idle.append(connection)

    @contextlib.contextmanager
    def unmigrated(self) -> Iterator[Connection]:
        """A connection that makes no tables, and finds those that there are in any format."""
        with self._translating(), contextlib.closing(self._connect()) as connection:
            yield connection

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except self.DriverError as error:
            self.close()  # if the server has restarted, the other connections are dead too
            raise self._translate(error) from None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connection() as connection:
            connection.execute(self.BEGIN)
            yield connection
            connection.execute("COMMIT")

    def query(self, sql: str, parameters: Row = ()) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self) -> Connection:
        with closing_on_error(connection := self._connect()):
            if self.version(connection) < len(self.schema.steps):
                self._migrate(connection)
        return connection

    def version(self, connection: Connection) -> int:
        """Of the format, or 0 if there are no tables yet. Raises if it is newer than this filterd."""
        try:
            return self._known_version(connection)
        except self.DriverError:  # no such table; any other cause will come up again in `_migrate`
            return 0

    def _known_version(self, connection: Connection) -> int:
        name, latest = self.schema.name, len(self.schema.steps)
        [(version,)] = connection.execute(f"SELECT coalesce(max(version), 0) FROM {name}_version").fetchall()
        if not isinstance(version, int) or version < 0:
            raise self.damaged("its format version is lost")
        if version > latest:
            raise TooNew(
                f"the {name} has format version {version}, and this filterd knows only up to {latest}: upgrade it. "
                f"If no newer filterd has written {self.name}, it is damaged: put it aside"
            )
        return version

    def _migrate(self, connection: Connection) -> None:
        name, steps = self.schema.name, self.schema.steps
        connection.execute(self.BEGIN)
        connection.execute(self.LOCK_SCHEMA)
        connection.execute(f"CREATE TABLE IF NOT EXISTS {name}_version (version INTEGER NOT NULL)")
        for step in steps[self._known_version(connection) :]:
            for statement in step.format(key=self.KEY).split(";"):
                connection.execute(statement)
        connection.execute(f"DELETE FROM {name}_version")
        connection.execute(f"INSERT INTO {name}_version VALUES (?)", [len(steps)])
        connection.execute("COMMIT")


@contextlib.contextmanager
def closing_on_error(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def placeholders(values: Sequence[object]) -> str:
    """The parameters of `IN (...)`."""
    return ", ".join("?" * len(values)) or "NULL"


def all_of(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A WHERE clause and its parameters, from tests that take one each. Those whose parameter is None are left out."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "1 = 1", list(given.values())
