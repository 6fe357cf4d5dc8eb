"""filterd status: what the model has learned, and what it still needs."""

import argparse

import msgspec

from filterd.cli.common import learner_of, settings_of, show
from filterd.config import Settings
from filterd.control.client import Client
from filterd.control.requests import GetStatus, Status, more_of
from filterd.values import LABELS

ENOUGH = 300  # messages of a class; with fewer, the threshold is strict and much spam passes


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    with learner_of(settings, makes_folder=False) as learner:
        status, running = learner.ask(GetStatus()), isinstance(learner, Client)
    needs = more_of(status.needs)
    smtp = settings.smtp
    route = f"mail goes from {smtp.listen} to {smtp.relay}" if smtp.enabled else "the SMTP door is off"
    lines = {
        "daemon": f"running; {route}" if running else "stopped",
        "model": "ready" if status.ready else f"flags nothing until it has {needs}",
        "reports": ", ".join(f"{count:,} {label}" for label, count in status.reports.items()),
        "silence": _silence(status, settings),
        "advice": _advice(status, settings),
        "ledger": f"{status.database}, {status.ledger_error or f'at event {status.ledger_position:,}'}",
        "snapshot": "none yet" if status.snapshot_age is None else f"written {status.snapshot_age:,.0f} s ago",
    }
    text = "\n".join(f"{name:9} {value}" for name, value in lines.items() if value)
    show(args, {"running": running, **msgspec.to_builtins(status)}, text)


def _why_no_silence(settings: Settings) -> str:
    if not settings.learning.silence:
        return "off (learning.silence)"
    if not settings.history.enabled:
        return "off, since it needs the history (history.enabled)"
    if settings.history.max_age <= settings.learning.silence:
        return "off, since history.max_age is not longer than learning.silence"
    return ""


def _silence(status: Status, settings: Settings) -> str:
    learned = ", ".join(f"{count:,} {label}" for label, count in status.silence.items())
    return _why_no_silence(settings) or f"{learned}, learned from mail that nobody reported"


def _advice(status: Status, settings: Settings) -> str:
    """What would help the model most."""
    if status.needs["spam"]:
        return "have users move spam to Junk, or import some: see `filterd learn --help`"
    if status.needs["ham"] and not _why_no_silence(settings):
        return "import an inbox with `filterd learn`, or wait: ham is learned from the silence of those who report spam"
    for label, source in zip(LABELS, ("an inbox", "a Junk folder"), strict=True):
        if status.reports[label] + status.silence.get(label, 0) < ENOUGH:
            return f"with under {ENOUGH} {label} it is cautious, so importing {source} with `filterd learn` would help"
    return ""
