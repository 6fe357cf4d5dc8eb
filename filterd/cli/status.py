"""filterd status: what the model has learned, and what it still needs."""

import argparse

import msgspec

from filterd.cli.common import learner_of, settings_of, show
from filterd.control.client import Client
from filterd.control.requests import GetStatus, more_of


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    with learner_of(settings, makes_folder=False) as learner:
        status, running = learner.ask(GetStatus()), isinstance(learner, Client)
    needs = more_of(status.needs)
    smtp = settings.smtp
    route = f"mail goes from {smtp.listen} to {smtp.relay}" if smtp.enabled else "the SMTP door is off"
    lines = {
        "daemon": f"running; {route}" if running else "stopped",
        "model": "ready" if status.ready else f"flags nothing until it has {needs}: see `filterd learn --help`",
        "reports": ", ".join(f"{count:,} {label}" for label, count in status.reports.items()),
        "ledger": f"{status.database}, {status.ledger_error or f'at event {status.ledger_position:,}'}",
        "snapshot": "none yet" if status.snapshot_age is None else f"written {status.snapshot_age:,.0f} s ago",
    }
    text = "\n".join(f"{name:9} {value}" for name, value in lines.items())
    show(args, {"running": running, **msgspec.to_builtins(status)}, text)
