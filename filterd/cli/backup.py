"""filterd backup: copy the reports of one moment to an owner-only file. Mail and reports flow meanwhile."""

import argparse
import os
import shutil
from pathlib import Path

from filterd import state
from filterd.cli.common import counted, learner_of, printable, settings_of, show, transfer_path
from filterd.errors import FilterdError
from filterd.requests import Backup


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="replaced once the new backup is whole")


def run(args: argparse.Namespace) -> int:
    settings, target = settings_of(args), args.file.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise FilterdError(f"{args.file}: name a file in a folder that exists")
    if target.is_relative_to(settings.state.resolve()):
        raise FilterdError(f"{args.file}: keep backups outside the state folder")
    with learner_of(settings) as learner, transfer_path(settings) as transfer:
        reports = learner.ask(Backup(transfer.name))
        # Root may be running this, and follows no link that the daemon's user could have made.
        with os.fdopen(os.open(transfer, os.O_RDONLY | os.O_NOFOLLOW), "rb") as made, state.replacing(target) as file:
            shutil.copyfileobj(made, file)
    name = printable(str(target))
    show(args, {"file": name, "reports": reports}, f"Saved {counted(reports, 'report')} to {name}.")
    return 0
