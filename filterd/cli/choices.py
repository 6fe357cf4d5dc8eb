"""filterd choices: list the senders that one person has junked or rescued and has written to, or forget them."""

import argparse
from collections import Counter
from datetime import UTC, datetime
from operator import attrgetter

from filterd.cli.common import counted, learner_of, plain_text, printable, settings_of, show
from filterd.control.requests import ForgetPersonal, ListPersonal
from filterd.errors import FilterdError
from filterd.values import PersonalEntry

CHOICES = {("sender", "spam"): "junked", ("sender", "ham"): "rescued", ("correspondent", "ham"): "wrote to"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["list", "forget"])
    parser.add_argument("person", type=plain_text, metavar="PERSON", help="their address, or a login or an alias")
    parser.add_argument("--sender", type=plain_text, default="", help="only this one, as `list` shows it")
    parser.add_argument("--all", action="store_true", help="with forget: all that is known of this person")


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    names, sender = settings.people.names(args.person), args.sender.strip().lower()
    if args.action == "forget" and not (sender or args.all):
        raise FilterdError("say which choices to forget: --sender or --all")
    with learner_of(settings, makes_folder=False) as learner:
        entries = sorted((entry for name in names for entry in learner.ask(ListPersonal(name))), key=attrgetter("time"))
        choices = [each for each in _choices(entries) if sender in ("", each["sender"])]
        if args.action == "forget":
            for name in names:
                learner.ask(ForgetPersonal(name, sender))
            show(args, {"forgotten": len(choices)}, f"Forgot {counted(len(choices), 'choice')} of {names[0]}.")
            return
    lines = ["{time:%Y-%m-%d}  {choice:8} {times:3}  {sender}".format_map(choice) for choice in choices]
    show(args, choices, "\n".join(map(printable, lines)) or f"{names[0]} has no choices.")


def _choices(entries: list[PersonalEntry]) -> list[dict[str, object]]:
    """The latest word on each sender, and how many times running it was said. Newest first."""
    latest: dict[tuple[str, str], PersonalEntry] = {}
    times: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        key = entry.kind, entry.name
        times[key] = times[key] + 1 if latest.pop(key, entry).label == entry.label else 1
        latest[key] = entry
    return [
        {"sender": entry.name, "choice": choice, "times": times[key], "time": datetime.fromtimestamp(entry.time, UTC)}
        for key, entry in reversed(latest.items())
        if (choice := CHOICES.get((entry.kind, entry.label)))
    ]
