"""The ledger and the model: as the daemon has them or, while it is stopped, as its start would find them.

The stores' own connections make files and tables, so the ledger is read here through one that cannot.
"""

import contextlib
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING

from filterd import control
from filterd.config import Settings
from filterd.doctor import reach
from filterd.doctor.findings import Fault, Findings, ok, problem, warning
from filterd.errors import Unavailable
from filterd.model.tuning import READY
from filterd.requests import GetStatus, more_of
from filterd.store import folder, ledger
from filterd.values import LABELS, Label

if TYPE_CHECKING:
    import psycopg

ADVICE = {
    "sqlite": "Mend the disk. If the file is damaged, move it away and run `filterd restore` on a backup.",
    "postgresql": "Check the server, `database` and its password file. Meanwhile reports get a temporary failure.",
}


def check(settings: Settings) -> Findings:
    kind = "postgresql" if settings.database else "sqlite"
    try:
        reports = _from_daemon(settings) if reach.is_running(settings) else _from_ledger(settings)
    except Unavailable as error:
        yield problem(str(error), ADVICE[kind])
        return
    yield ok(f"the ledger ({kind}) has {reports['ham']:,} ham and {reports['spam']:,} spam reports")
    if needs := more_of({label: READY - count for label, count in reports.items()}):
        yield warning(f"nothing is flagged until it has {needs}", "Run `filterd learn --ham PATH --spam PATH`.")
    else:
        yield ok("the model is ready")


def _from_daemon(settings: Settings) -> dict[Label, int]:
    with contextlib.closing(control.Client(settings.state)) as learner:
        try:
            status = learner.ask(GetStatus())
        except Unavailable:
            raise Fault("the learner does not answer", "Unless it is replaying the ledger, restart filterd.") from None
    if status.ledger_error:
        raise Unavailable(status.ledger_error)
    return status.reports


def _from_ledger(settings: Settings) -> dict[Label, int]:
    database = folder.open_ledger(settings).database  # which checks the URL and the driver, and does not connect
    try:
        found = _postgres(settings.database) if settings.database else _sqlite(settings.state / folder.LEDGER)
    except database.DriverError as error:
        raise Unavailable(f"cannot read the ledger: {str(error).splitlines()[0]}") from None
    return dict.fromkeys(LABELS, 0) | found


def _sqlite(path: Path) -> dict[Label, int]:
    if not path.exists():
        return {}
    # Read-only alone would still make the log and its index. After a crash both are there, and the log has reports.
    way = "readonly_shm" if Path(f"{path}-shm").exists() else "immutable"
    with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&{way}=1", uri=True)) as connection:
        if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
            raise Unavailable(f"{path} is damaged")
        return _reports(connection) if connection.execute("SELECT 1 FROM sqlite_master").fetchall() else {}


def _postgres(url: str) -> dict[Label, int]:
    import psycopg

    with psycopg.connect(url, connect_timeout=reach.PATIENCE, client_encoding="utf8") as connection:
        connection.read_only = True
        sql = "SELECT to_regclass('ledger_version'), has_schema_privilege(current_schema(), 'CREATE')"
        [(exists, may_create)] = connection.execute(sql).fetchall()
        if not (exists or may_create):
            raise Fault(f"the role {connection.info.user} may not create tables", "Make it the database's owner.")
        return _reports(connection) if exists else {}


def _reports(connection: "sqlite3.Connection | psycopg.Connection") -> dict[Label, int]:
    [(version,)] = connection.execute("SELECT version FROM ledger_version").fetchall()
    if version > len(ledger.SCHEMA.steps):
        raise Fault(f"the ledger has format version {version}, which this filterd does not know", "Upgrade filterd.")
    return dict(connection.execute("SELECT label, count(*) FROM reports WHERE retracted IS NULL GROUP BY 1").fetchall())
