"""Where the ledger and the history are, by the settings, and what to do when the ledger is damaged or lost."""

import contextlib
from pathlib import Path

from filterd.config import Settings
from filterd.errors import Damaged, FilterdError, TooNew, Unavailable
from filterd.store import backup, files, history, ledger, snapshot, state
from filterd.store.database import Database, Schema
from filterd.store.sqlite import DURABLE, QUICK, SCRATCH, Sqlite

LEDGER, HISTORY, SNAPSHOT, PERSONAL_SNAPSHOT = "ledger.db", "history.db", "snapshot", "snapshot-personal"
RESTORE = "stop filterd, then run `filterd restore` on a backup"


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
    return ledger.Ledger(Sqlite(ledger.SCHEMA, settings.state / LEDGER, DURABLE, RESTORE))


def open_history(settings: Settings) -> history.History | None:
    """A shared one is opened even when it is turned off, so that what it holds still expires and can be erased."""
    local = Sqlite(history.SCHEMA, settings.state / HISTORY, QUICK, "stop filterd and delete it")
    if settings.database or not settings.history.enabled:
        local.delete()  # nothing would ever expire the private text in it
    if settings.database:
        return history.History(_postgres(history.SCHEMA, settings.database))
    return history.History(local) if settings.history.enabled else None


def refuse_lost_ledger(settings: Settings) -> None:
    """Call this if the ledger has never been written. A snapshot may show that it had been, and is then kept."""
    path = settings.state / SNAPSHOT
    try:
        header, _ = snapshot.read(path)
    except FilterdError:
        return
    if header.position.seq > 0 and not open_former_ledger(settings):
        raise Damaged(
            f"the ledger is empty or missing, though {path} was made from one with reports. Check `database` and "
            f"the disk, or {RESTORE}. To start again with no reports, delete {path}"
        )


def replace_ledger(settings: Settings, source: ledger.Ledger) -> int:
    """While no Learner runs. A file is made anew, so that no damage in the old one matters."""
    target = open_ledger(settings)
    with contextlib.closing(target.database) as old:
        if not isinstance(old, Sqlite):
            return backup.copy(source, target)
        try:
            target.head()
        except TooNew:
            raise
        except Unavailable:
            pass  # nothing in it is needed
    with state.writing_to(settings.state), files.replacing(old.path) as file:
        with contextlib.closing(Sqlite(ledger.SCHEMA, Path(file.name), SCRATCH, backup.UNCHANGED)) as new:
            reports = backup.copy(source, ledger.Ledger(new))
        old.delete_log()  # or it would be played into the new file
    (settings.state / SNAPSHOT).unlink(missing_ok=True)
    return reports
