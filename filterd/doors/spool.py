"""The spool's door: reports that were made while the daemon or its database was down, taken in their order.

A file is removed only once its report is in the ledger, or has been refused for good. Each has the rank that it would
have had by HTTP. One whose message cannot be read is set aside, under a name that ends in ASIDE.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

from filterd import log
from filterd.control.requests import learn_or_forget
from filterd.errors import FilterdError, Refused, Unavailable
from filterd.metrics.shared import Counter, Gauge
from filterd.store import files, spool
from filterd.values import Rank, reporter_of
from filterd.worker.auth import Auth
from filterd.worker.core import Core
from filterd.worker.reader import ReadFailed

INTERVAL = 0.25  # seconds between listings
RETRY = 2  # seconds after a failure
STRAY_LIFE = 600  # seconds; no writer takes this long over a file
ASIDE, ASIDE_LIFE = ".unreadable", 30 * 86400

WAITING = Gauge("filterd_spool_reports", "Reports that wait in the spool.")
DRAINED = Counter(
    "filterd_spool_reports_total",
    "Files taken out of the spool.",
    outcome=["taken", "refused", "unusable", "set_aside"],
)


@contextlib.asynccontextmanager
async def serve(core: Core) -> AsyncIterator[None]:
    folder = core.settings.feedback.spool
    assert folder
    spool.prepare(folder)
    task = asyncio.create_task(_drain(core, folder, Auth(core.settings.state)))
    try:
        yield
    finally:
        task.cancel()  # a report that is cut short is repeated at the next start, and counts once


async def _drain(core: Core, folder: Path, access: Auth) -> None:
    alarm = log.Alarm("spool", effect="its reports are kept, and tried again")
    while True:
        try:
            waiting = await asyncio.to_thread(_list_and_clean, folder)
            WAITING.set(len(waiting))
            for entry in waiting:
                outcome = await _hand_over(core, folder / entry.name, access)
                await asyncio.to_thread(_remove, folder / entry.name, is_report=outcome != "unusable")
                DRAINED.inc(outcome)
                WAITING.inc(by=-1)
        except (Unavailable, OSError) as error:
            alarm.sound(error)
            await asyncio.sleep(RETRY)
        else:
            alarm.clear()
            await asyncio.sleep(0 if waiting else INTERVAL)


async def _hand_over(core: Core, path: Path, access: Auth) -> str:
    reporter = None
    try:
        note, token = await asyncio.to_thread(spool.take, path, access.tokens, core.settings.limits.message_size)
        reporter = reporter_of(note.reporter, access.rank(token) or Rank.USER)
        if note.id:
            await core.ask(learn_or_forget(note.id, note.label, reporter))
        else:
            await core.report(note.message, note.label, reporter)
    except (Unavailable, OSError):
        raise
    except ReadFailed as failure:
        aside = path.with_name(path.name + ASIDE)
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):  # only the file's writer can cause these
            await asyncio.to_thread(path.rename, aside)
        log.event("report_set_aside", reporter=reporter and reporter.name, file=str(aside), cause=str(failure))
        return "set_aside"
    except FilterdError as error:
        log.event("report_refused", door="spool", reporter=reporter and reporter.name, cause=str(error))
        return "refused" if isinstance(error, Refused) else "unusable"
    except Exception as error:  # or this one file would hold up all behind it
        log.fault("a spooled report is dropped", error)
        return "unusable"
    return "taken"


def _list_and_clean(folder: Path) -> list[spool.Entry]:
    """The entries, once what a killed writer or a stranger has left is cleared away."""
    waiting = spool.entries(folder)
    for path in () if waiting else folder.iterdir():
        with contextlib.suppress(OSError):  # a directory stays, and is in nobody's way
            life = ASIDE_LIFE if path.suffix == ASIDE else STRAY_LIFE
            if not spool.NAME.fullmatch(path.name) and time.time() - path.lstat().st_mtime > life:
                path.unlink()
    return waiting


def _remove(path: Path, *, is_report: bool) -> None:
    with contextlib.suppress(FileNotFoundError, IsADirectoryError):
        path.unlink()
    if is_report:  # if it came back after a power cut, it would overtake the reports that followed it
        files.sync_folder(path.parent)
