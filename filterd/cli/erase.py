"""filterd erase: remove one person's mail from the ledger, the history and the counts."""

import argparse

from filterd.cli.common import counted, learner_of, plain_text, settings_of, show
from filterd.config.types import Mailbox
from filterd.control.requests import Erase
from filterd.errors import FilterdError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--address", type=plain_text, required=True, help="all mail that is from it, to it, reported by it or names it"
    )
    parser.add_argument("--dry-run", action="store_true", help="count, and remove nothing")


def run(args: argparse.Namespace) -> None:
    try:
        address = str(Mailbox(args.address))
    except ValueError as error:
        raise FilterdError(f"--address: {error}") from None
    with learner_of(settings_of(args), makes_folder=False) as learner:
        erased = learner.ask(Erase(address, args.dry_run))
    what = f"{counted(erased.reports, 'report')} and {counted(erased.messages, 'message')} of the history"
    what += f", and {counted(erased.choices, 'personal choice')}" if erased.choices else ""
    show(args, erased, f"Would erase {what}." if args.dry_run else f"Erased {what}. Backups and logs are not touched.")
