"""The ledger and the model. Every report and choice is read, through connections that make no file and no table."""

import contextlib

from filterd.config import Settings
from filterd.control.client import Client
from filterd.control.requests import GetStatus, Status, more_of
from filterd.doctor import probe
from filterd.doctor.findings import Fault, Findings, ok, warning
from filterd.errors import TooNew, Unavailable, Unusable
from filterd.model.tuning import READY
from filterd.store import ledger, location, personal
from filterd.store.sqlite import ReadOnly
from filterd.values import LABELS, Label

ADVICE = {
    "sqlite": "Mend the disk. Meanwhile reports get a temporary failure.",
    "postgresql": "Check the server, `database` and its password file. Meanwhile reports get a temporary failure.",
}


def check(settings: Settings) -> Findings:
    kind = "postgresql" if settings.database else "sqlite"
    try:
        is_ready = probe.is_running(settings) and _ask_daemon(settings).ready  # silence can stand in for ham
        reports = _postgres(settings) if settings.database else _sqlite(settings)
    except TooNew as error:
        raise Fault(str(error), "Upgrade filterd on every host that uses this ledger.") from None
    except Unusable as error:
        raise Fault(str(error), "Until then, reports can fail and filterd may not start.") from None
    except Unavailable as error:
        raise Fault(str(error), ADVICE[kind]) from None
    yield ok(f"the ledger ({kind}) has {reports['ham']:,} ham and {reports['spam']:,} spam reports")
    if not is_ready and (needs := more_of({label: READY - count for label, count in reports.items()})):
        yield warning(f"nothing is flagged until it has {needs}", "Run `filterd learn --ham PATH --spam PATH`.")
    else:
        yield ok("the model is ready")


def _ask_daemon(settings: Settings) -> Status:
    with contextlib.closing(Client(settings.state)) as learner:
        try:
            status = learner.ask(GetStatus())
        except Unavailable:
            raise Fault("the learner does not answer", "Unless it is replaying the ledger, restart filterd.") from None
    if status.ledger_error:
        raise Unavailable(status.ledger_error)
    return status


def _sqlite(settings: Settings) -> dict[Label, int]:
    if not (path := settings.state / location.LEDGER).exists():
        return _never_written(settings)
    return _read(settings, ledger.Ledger(ReadOnly(ledger.SCHEMA, path, "", location.RESTORE)))


def _postgres(settings: Settings) -> dict[Label, int]:
    shared = location.open_ledger(settings)
    with shared.database.unmigrated() as connection:
        sql = "SELECT current_user, has_schema_privilege(current_schema(), 'CREATE'), current_setting('fsync')"
        [(role, may_create, fsync)] = connection.execute(sql).fetchall()
        if fsync == "off":
            raise Fault("the server has fsync off, so a power cut can destroy the ledger", "Turn it on.")
        if not (version := shared.database.version(connection)):
            if not may_create:
                raise Fault(f"the role {role} may not create tables", "Make it the database's owner.")
            return _never_written(settings)
        if version < len(ledger.SCHEMA.steps):  # reading its reports would migrate it
            sql = "SELECT label, count(*) FROM reports WHERE retracted IS NULL GROUP BY 1"
            return dict.fromkeys(LABELS, 0) | dict(connection.execute(sql).fetchall())
    return _read(settings, shared)


def _read(settings: Settings, found: ledger.Ledger) -> dict[Label, int]:
    with contextlib.closing(found.database):
        reports = found.check()
        personal.check(found)
        return reports if found.head().seq else _never_written(settings)


def _never_written(settings: Settings) -> dict[Label, int]:
    location.refuse_lost_ledger(settings)
    return dict.fromkeys(LABELS, 0)
