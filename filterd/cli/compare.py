"""filterd compare: where filterd and the filter in charge disagree, and who was right."""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from filterd.cli.common import counted, learner_of, moment, printable, settings_of, show
from filterd.config import Settings
from filterd.control.requests import Compare, Comparison, GetStatus, Search, Seen, more_of, reported_label
from filterd.errors import FilterdError
from filterd.store.history import nanoseconds

MOST_LISTED = 5000


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", type=moment, default=0, metavar="WHEN", help="as 12h, 7d or 2026-12-31")
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="disagreements to list; default: 20")


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.limit <= MOST_LISTED:
        raise FilterdError(f"--limit must be from 0 to {MOST_LISTED}")
    settings = settings_of(args)
    with learner_of(settings, makes_folder=False) as learner:
        comparison, status = learner.ask(Compare(args.since)), learner.ask(GetStatus())
        latest = learner.ask(Search(disputed=True, since=nanoseconds(args.since), limit=args.limit))
    if not comparison.messages:
        raise no_trial(settings, args.since)
    lines = list(_lines(comparison, latest, settings))
    if not status.ready:
        lines += ["", f"filterd flags nothing until it has {more_of(status.needs)}: see `filterd learn --help`."]
    result = {name: getattr(comparison, name) for name in ("messages", "left_out", "table", "right")}
    show(args, result | {"disagreements": list(map(_fields, latest))}, "\n".join(lines))


def none_flagged(settings: Settings) -> str:
    return (
        f"no message was flagged by {settings.trial.name}; if some should have been, check the settings under `trial`"
    )


def no_trial(settings: Settings, since: float | None) -> FilterdError:
    return FilterdError(
        f"no message{' since then' if since else ''} has a verdict of {settings.trial.name}: "
        "filterd must have `action: observe`, and get the mail after that filter"
    )


def _lines(comparison: Comparison, latest: list[Seen], settings: Settings) -> Iterator[str]:
    name, right = settings.trial.name, comparison.right
    width = len(name) + 2
    yield f"{name:{width}}filterd  messages  reported ham  reported spam  not reported"
    for cell in comparison.table:
        reports = f"{cell.reported_ham:14,}{cell.reported_spam:15,}{cell.not_reported:14,}"
        yield f"{cell.other:{width}}{cell.filterd:7}{cell.messages:10,}{reports}"
    yield f"\nThey disagree on {comparison.disagreements:,} of {counted(comparison.messages, 'message')}."
    if comparison.left_out:
        yield f"Left out, since filterd was not trained yet: {counted(comparison.left_out, 'earlier message')}."
    if comparison.disagreements:
        yield f"By the reports, filterd was right on {right['filterd']:,} of these, and {name} on {right['other']:,}."
    if unreported := comparison.disagreements - sum(right.values()):
        yield f"Not reported: {unreported:,}. Users do not see filterd's mistakes, and so do not report them."
        yield "Label these on the review page's Trial tab before you decide."
    if not comparison.flagged_by_other:
        yield f"Note: {none_flagged(settings)}."
    if latest:
        yield f"\n{'time':18}{name:{width}}filterd  reported  {'id':34}sender and Subject"
    for seen in latest:
        scored, mail = seen.scored, seen.scored.mail
        verdicts = f"{scored.other:{width}}{scored.result.verdict:9}{reported_label(seen.reports) or '-':10}"
        about = printable(f"{(mail.author or scored.envelope.sender)[:40]}  {mail.subject[:60]}")
        yield f"{datetime.fromtimestamp(scored.time / 1e9):%Y-%m-%d %H:%M}  {verdicts}{mail.id}  {about}"


def _fields(seen: Seen) -> dict[str, Any]:
    scored = seen.scored
    return {
        "id": scored.mail.id,
        "time": datetime.fromtimestamp(scored.time / 1e9, UTC),
        "other": scored.other,
        "verdict": scored.result.verdict,
        "score": scored.result.score,
        "label": reported_label(seen.reports),
        "author": scored.mail.author,
        "subject": scored.mail.subject,
    }
