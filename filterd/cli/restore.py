"""filterd restore: replace all reports with those of a backup, in one step, while the daemon runs or not."""

import argparse
import shutil
from pathlib import Path

from filterd.cli.common import JOB_TIMEOUT, counted, daemon_or_lock, printable, settings_of, show, transfer
from filterd.config import Settings
from filterd.control.requests import Restore
from filterd.errors import FilterdError
from filterd.learner.service import Learner
from filterd.store import backup, location, state


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="made by `filterd backup`")


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    with args.file.open("rb") as file, daemon_or_lock(settings, JOB_TIMEOUT) as daemon, transfer(settings) as copy:
        with state.writing_to(settings.state):
            shutil.copyfileobj(file, copy)
            copy.flush()
        path = Path(copy.name)
        try:
            reports = daemon.ask(Restore(path.name)) if daemon else _while_stopped(settings, path)
        except FilterdError as error:
            raise type(error)(str(error).replace(copy.name, str(args.file))) from None
    show(args, {"reports": reports}, f"Restored {counted(reports, 'report')} from {printable(str(args.file))}.")


def _while_stopped(settings: Settings, path: Path) -> int:
    """A Learner cannot start on a ledger that is damaged or lost, so it comes afterwards, to write the snapshot."""
    with backup.opened(path) as source:
        reports = location.replace_ledger(settings, source)
    Learner(settings).close()
    return reports
