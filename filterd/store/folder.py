"""Where the ledger and the history are, by the settings; and backups, each of which is a ledger in a SQLite file."""

import contextlib
from pathlib import Path

from filterd.config import Settings
from filterd.errors import FilterdError
from filterd.store import history, ledger
from filterd.store.database import Database, Schema
from filterd.store.sqlite import Sqlite

LEDGER, HISTORY, SNAPSHOT = "ledger.db", "history.db", "snapshot"


def _postgres(schema: Schema, url: str) -> Database:
    try:
        from filterd.store.postgres import Postgres
    except ImportError:
        raise FilterdError("database: PostgreSQL needs the extra `postgres`: pip install '.[postgres]'") from None
    return Postgres(schema, url)


def open_ledger(settings: Settings) -> ledger.Ledger:
    if settings.database:
        return ledger.Ledger(_postgres(ledger.SCHEMA, settings.database))
    advice = "move it away with its -wal file, then run `filterd restore` on a backup"
    return ledger.Ledger(Sqlite(ledger.SCHEMA, settings.state / LEDGER, durable=True, advice=advice))


def open_history(settings: Settings) -> history.History | None:
    local = Sqlite(history.SCHEMA, settings.state / HISTORY, durable=False, advice="stop filterd and delete it")
    if settings.database or not settings.history.enabled:
        local.delete()  # nothing would ever expire the private text in it
    if not settings.history.enabled:
        return None
    return history.History(_postgres(history.SCHEMA, settings.database) if settings.database else local)


def _backup_file(path: Path) -> contextlib.closing[Sqlite]:
    return contextlib.closing(Sqlite(ledger.SCHEMA, path, durable=True, advice="nothing was changed"))


def _copy(source: ledger.Ledger, target: ledger.Ledger) -> int:
    """The reports that are live at one moment, whole or not at all."""
    head = source.head()
    with target.write() as write:
        return write.replace_all(source.live(head))


def back_up(source: ledger.Ledger, path: Path) -> int:
    with _backup_file(path) as file:
        return _copy(source, ledger.Ledger(file))


def restore(target: ledger.Ledger, path: Path) -> int:
    with _backup_file(path) as file:
        backup = ledger.Ledger(file)
        # Any other database would open as an empty ledger, and its restoring would erase every report.
        if backup.head().seq == 0:
            raise FilterdError("this is not a backup of filterd; nothing was changed")
        if file.query("PRAGMA quick_check") != [("ok",)]:
            raise FilterdError("the backup is damaged; nothing was changed")
        return _copy(backup, target)
