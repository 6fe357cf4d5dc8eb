"""filterd eval: how a model that starts empty would have done on labelled mail. The live model is not touched."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from rich.console import Console
from rich.progress import track

from filterd.cli.common import settings_of, show
from filterd.cli.sources import Skipped, add_ham_and_spam, named_mail
from filterd.config import Settings
from filterd.errors import FilterdError
from filterd.evaluation.corpus import from_index, labelled
from filterd.evaluation.measures import Measures, measure
from filterd.evaluation.models import MODELS
from filterd.evaluation.site import SITES, live, without_daily_cap
from filterd.evaluation.stream import FEEDBACK, IMPORTED, Run, replay
from filterd.mail.excerpt import Mail
from filterd.mailboxes import Stored
from filterd.mailboxes.walk import Skip
from filterd.values import LABELS

ROWS = {
    "ham passed": "{0.ham_passed:,}",
    "ham flagged": "{0.ham_flagged:,}",
    "spam missed": "{0.spam_missed:,}",
    "  of it, during the cold start": "{0.spam_before_ready:,}",
    "spam caught": "{0.spam_caught:,}",
    "accuracy": "{0.accuracy:.2%}",
    "precision": "{0.precision:.2%}",
    "recall": "{0.recall:.2%}",
    "F1": "{0.f1:.4f}",
    "1-ROCA%": "{0.one_minus_roca_percent:.4f}",
    "spam caught at 0.1% of ham lost": "{0.caught_at_one_in_1000:.2%}",
    "calibration error": "{0.calibration_error:.4f}",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    corpus = "a folder whose file `index` has a line `ham FILE` or `spam FILE` for each message, in order of arrival"
    parser.add_argument("corpus", nargs="?", type=Path, metavar="CORPUS", help=corpus)
    add_ham_and_spam(parser, "a Maildir, an mbox or a folder, in place of a corpus")
    kinds = "; ".join(f"{name}: {meaning}" for name, meaning in FEEDBACK.items()).replace("%", "%%")
    reporting = parser.add_mutually_exclusive_group()
    reporting.add_argument("--feedback", choices=FEEDBACK, default="full", help=f"{kinds} (default: full)")
    sites = "; ".join(f"{name}: {site.meaning}" for name, site in SITES.items())
    reporting.add_argument("--site", choices=SITES, help=f"simulate a site whose users report some mistakes. {sites}")
    parser.add_argument("--seed", type=int, default=1, help="with --site: who gets and reports what (default: 1)")
    others = "a model to show beside the default, or with no name, all of them"
    parser.add_argument("--model", nargs="?", action="append", const="all", choices=[*MODELS, "all"], help=others)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the results, as .png, .svg or .pdf")


def run(args: argparse.Namespace) -> None:
    settings, console = settings_of(args), Console(stderr=True)
    skipped = Skipped(console)
    draw = _drawing(args.plot) if args.plot else None  # before the long part
    messages, runs = _messages(args, skipped.add), dict[str, Run]()
    for name in MODELS:
        if name == "default" or {name, "all"} & set(args.model or ()):
            shown = track(messages, name, console=console, transient=True, disable=not console.is_terminal)
            runs[name] = _run(labelled(shown, skipped.add), len(messages), name, settings, args)
    labels = runs["default"].is_spam
    how = f"at the simulated site {args.site}" if args.site else f"with {args.feedback} feedback"
    title = f"{(~labels).sum():,} ham and {labels.sum():,} spam scored, {how}"
    measures = {name: measure(each) for name, each in runs.items()}
    reporting = {"site": args.site} if args.site else {"feedback": args.feedback}
    show(args, {**reporting, "models": measures, "unreadable": skipped.causes}, _table(title, measures))
    if draw:
        draw(runs, title, args.plot)


def _messages(args: argparse.Namespace, skip: Skip) -> list[Stored]:
    if args.corpus and not (args.ham or args.spam):
        return from_index(args.corpus)
    if args.ham and args.spam and not args.corpus:
        found = [stored for stored in named_mail(args.ham, args.spam, skip=skip) if stored.kind in LABELS]
        return sorted(found, key=lambda stored: (stored.arrival(), stored.kind))
    raise FilterdError("name either a corpus, or both --ham PATH and --spam PATH")


def _drawing(path: Path) -> Callable[[dict[str, Run], str, Path], None]:
    try:
        from filterd.evaluation import plots
    except ModuleNotFoundError:
        raise FilterdError("--plot needs matplotlib: install filterd[plot]") from None
    if path.suffix[1:].lower() not in plots.FORMATS or not path.parent.is_dir():
        raise FilterdError(f"--plot needs a name such as eval.png in a folder that exists, got {path}")
    return plots.draw


def _run(
    mail: Iterable[tuple[bool, Mail]], length: int, model: str, settings: Settings, args: argparse.Namespace
) -> Run:
    if args.site:
        run = live(mail, length, MODELS[model](without_daily_cap(settings)), SITES[args.site], args.seed)
        after = " after the first fifth, which is the site's past"
    else:
        run = replay(mail, MODELS[model](settings), args.feedback)
        after = f" after the first {IMPORTED} of each, which are imported" if args.feedback == "mistakes" else ""
    if run.is_spam.all() or not run.is_spam.any():
        raise FilterdError(f"there must be both ham and spam to score{after}")
    return run


def _table(title: str, measures: dict[str, Measures]) -> str:
    rows = {"": list(measures)} | {name: list(map(form.format, measures.values())) for name, form in ROWS.items()}
    lines = (f"{name:31}" + "".join(f"{cell:>12}" for cell in cells) for name, cells in rows.items())
    return "\n".join([title, *lines])
