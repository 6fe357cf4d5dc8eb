"""filterd reports: list the live reports, or take some of them back."""

import argparse
import sys
from datetime import UTC, datetime

from filterd.cli.common import counted, learner_of, moment, plain_text, printable, settings_of, show
from filterd.control.requests import ForgetReports, ListReports, Selection
from filterd.errors import FilterdError
from filterd.values import UNIT, Report, user

EVERYTHING = 2**31


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["list", "forget"])
    parser.add_argument("--reporter", type=plain_text, metavar="NAME")
    parser.add_argument(
        "--import", dest="imported", type=plain_text, metavar="NAME", help="the name that `filterd learn` printed"
    )
    parser.add_argument("--since", type=moment, metavar="WHEN", help="as 12h, 7d or 2026-12-31")
    parser.add_argument("--until", type=moment, metavar="WHEN")
    parser.add_argument("--all", action="store_true", help="with forget: every report")
    parser.add_argument("--yes", action="store_true", help="with --all: do not ask, as a script must say")


def run(args: argparse.Namespace) -> None:
    selection = Selection(args.reporter and user(args.reporter).name, args.imported, args.since, args.until)
    if args.action == "forget" and selection == Selection():
        if not args.all:
            raise FilterdError("say which reports to forget: --reporter, --import, --since, --until or --all")
        if not (args.yes or _is_confirmed()):
            raise FilterdError("nothing was forgotten: to forget every report, answer yes at a terminal or add --yes")
    with learner_of(settings_of(args), makes_folder=False) as learner:
        if args.action == "forget":
            forgotten = learner.ask(ForgetReports(selection))
            show(args, {"forgotten": forgotten}, f"Forgot {counted(forgotten, 'report')}.")
            return
        reports = learner.ask(ListReports(selection, EVERYTHING))
    show(args, [_fields(report) for report in reports], "\n".join(map(_line, reports)) or "No reports.")


def _is_confirmed() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Forget every report? Only a backup can bring them back. [yes/no] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _fields(report: Report) -> dict[str, object]:
    return {
        "id": report.id,
        "label": report.label,
        "weight": report.weight / UNIT,
        "reporter": report.reporter.name,
        "rank": report.reporter.rank.name.lower(),
        "time": datetime.fromtimestamp(report.time, UTC),
    }


def _line(report: Report) -> str:
    when, who = datetime.fromtimestamp(report.time), report.reporter
    what = f"{report.id}  {report.label:4}  {report.weight / UNIT:5.3f}"
    return f"{when}  {what}  {who.rank.name.lower():6}  {printable(who.name)}"
