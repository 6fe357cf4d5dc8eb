"""filterd backup: copy the reports of one moment to an owner-only file. Mail and reports flow meanwhile."""

import argparse
import shutil
from pathlib import Path

from filterd.cli.common import JOB_TIMEOUT, counted, learner_of, printable, settings_of, show, transfer, with_folder
from filterd.control.requests import Backup
from filterd.errors import FilterdError
from filterd.store import backup, files


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="replaced once the new backup is whole")


def run(args: argparse.Namespace) -> None:
    settings, target = settings_of(args), args.file.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise FilterdError(f"{args.file}: name a file in a folder that exists")
    if target.is_relative_to(settings.state.resolve()):
        raise FilterdError(f"{args.file}: keep backups outside the state folder")
    with (
        with_folder(settings) as settings,
        learner_of(settings, timeout=JOB_TIMEOUT) as learner,
        transfer(settings) as made,
    ):
        reports = learner.ask(Backup(Path(made.name).name))
        if not reports and target.exists() and not backup.is_empty(target):
            raise FilterdError(f"the ledger has no reports, so {args.file} is kept: delete it, or name another file")
        with files.replacing(target) as file:
            shutil.copyfileobj(made, file)
    name = printable(str(target))
    show(args, {"file": name, "reports": reports}, f"Saved {counted(reports, 'report')} to {name}.")
