"""filterd restore: replace all reports with those of a backup, in one step, while the daemon runs or not."""

import argparse
import os
import shutil
from pathlib import Path

from filterd import state
from filterd.cli.common import counted, learner_of, printable, settings_of, show, transfer_path
from filterd.errors import FilterdError
from filterd.requests import Restore


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="made by `filterd backup`")


def run(args: argparse.Namespace) -> int:
    settings = settings_of(args)
    with args.file.open("rb") as backup, learner_of(settings) as learner, transfer_path(settings) as transfer:
        with state.writing_to(settings.state), state.created(transfer) as copy:
            os.fchown(copy.fileno(), settings.state.stat().st_uid, -1)
            shutil.copyfileobj(backup, copy)
        try:
            reports = learner.ask(Restore(transfer.name))
        except FilterdError as error:
            raise type(error)(str(error).replace(str(transfer), str(args.file))) from None
    show(args, {"reports": reports}, f"Restored {counted(reports, 'report')} from {printable(str(args.file))}.")
    return 0
