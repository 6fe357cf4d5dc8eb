"""Where the ledger and the history are, by the settings; and backups, each of which is a ledger in a SQLite file."""

import contextlib
from pathlib import Path

from filterd import state
from filterd.config import Settings
from filterd.errors import FilterdError
from filterd.store import history, ledger
from filterd.store.database import Database, Schema
from filterd.store.sqlite import DURABLE, QUICK, SCRATCH, Sqlite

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
    return _local_ledger(settings)


def open_former_ledger(settings: Settings) -> ledger.Ledger | None:
    """The file that a site has left behind on moving to PostgreSQL."""
    return _local_ledger(settings) if settings.database and (settings.state / LEDGER).exists() else None


def _local_ledger(settings: Settings) -> ledger.Ledger:
    advice = "move it away with its -wal file, then run `filterd restore` on a backup"
    return ledger.Ledger(Sqlite(ledger.SCHEMA, settings.state / LEDGER, DURABLE, advice))


def open_history(settings: Settings) -> history.History | None:
    """A shared one is opened even when it is turned off, so that what it holds still expires and can be erased."""
    local = Sqlite(history.SCHEMA, settings.state / HISTORY, QUICK, "stop filterd and delete it")
    if settings.database or not settings.history.enabled:
        local.delete()  # nothing would ever expire the private text in it
    if settings.database:
        return history.History(_postgres(history.SCHEMA, settings.database))
    return history.History(local) if settings.history.enabled else None


def delete_transfers(folder: Path, before: float) -> None:
    """The copies of the ledger that an interrupted backup or restore has left, if last written before a time."""
    for path in folder.glob(f"{state.TRANSFER}*"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                path.unlink()


def _backup_file(path: Path) -> contextlib.closing[Sqlite]:
    return contextlib.closing(Sqlite(ledger.SCHEMA, path, SCRATCH, "nothing was changed"))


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
