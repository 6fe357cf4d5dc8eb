"""filterd explain: the words and header fields that decide a message's verdict."""

import argparse
from pathlib import Path

from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from filterd.cli.common import counted, learner_of, message_of, plain_text, printable, settings_of, show
from filterd.cli.scoring import envelope_of_file, scorer_of
from filterd.control.requests import Find
from filterd.errors import FilterdError
from filterd.policy.scorer import NO_ENVELOPE
from filterd.values import Explanation
from filterd.worker.reader import Reader, read_mail

BAR = 14  # columns on each side


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: standard input")
    parser.add_argument("--id", type=plain_text, help="a message of the history, as in its X-Filterd field")
    parser.add_argument("--recipient", type=plain_text, metavar="ADDRESS", help="explain this person's own verdict")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="clues shown for each class (default: 10)")


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    if args.id and args.file:
        raise FilterdError("name a file or an id, not both")
    raw = b"" if args.id else message_of(args.file)  # first, or a stopped daemon could not start while this waits
    with learner_of(settings, makes_folder=False) as learner:
        if args.id:
            scored = learner.ask(Find(args.id)).scored
            mail, envelope = scored.mail, scored.envelope
        else:
            mail, envelope = Reader().run(read_mail, raw), NO_ENVELOPE
        scorer = scorer_of(settings, learner)
    recipients = (args.recipient,) if args.recipient else envelope.recipients
    envelope = structs.replace(envelope, recipients=recipients)
    if raw and scorer.outcomes(mail, envelope)[1]:
        envelope = structs.replace(envelope_of_file(settings, raw, mail), recipients=recipients)
    explanation = scorer.explain(mail, envelope)
    if args.json:
        show(args, explanation, "")
        return
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(f"{explanation.verdict}: score {explanation.score:.1f}, probability {explanation.probability:.4f}")
    console.print(f"id {explanation.id}")
    for clue in explanation.clues:
        if clue.where == "personal":
            whom = "this recipient: " if clue.text == explanation.personal else ""
            console.print(f"For {whom}{printable(clue.text)}.")
    if explanation.listed:
        console.print(f"Decided by lists.{explanation.listed}, whatever the clues say.")
    elif not scorer.counts.is_ready:
        console.print("The model flags nothing yet: `filterd status` says what it needs.")
    if explanation.new_script:
        console.print(f"It is never refused, since the site has had no ham in its script ({explanation.new_script}).")
    if explanation.from_silence:
        console.print(f"Of the evidence, {explanation.from_silence:+.4f} is from silence, and the rest from reports.")
    console.print(_table(explanation, max(0, args.top)))


def _table(explanation: Explanation, top: int) -> Table:
    spam = [clue for clue in explanation.clues if clue.evidence > 0][:top]
    ham = [clue for clue in explanation.clues if clue.evidence < 0][:top]
    shown = [*spam, *reversed(ham)]
    scale = max((abs(clue.evidence) for clue in shown), default=1)
    table = Table(box=None, pad_edge=False)
    table.add_column("evidence", justify="right", min_width=8)
    table.add_column("ham", justify="right", style="green", min_width=BAR)
    table.add_column("spam", style="red", min_width=BAR)
    table.add_column("clue", overflow="ellipsis", no_wrap=True, max_width=max(20, Console().width - 2 * BAR - 14))
    for clue in shown:
        bar = "#" * max(1, round(BAR * abs(clue.evidence) / scale))
        bars = ("", bar) if clue.evidence > 0 else (bar, "")
        table.add_row(f"{clue.evidence:+.4f}", *bars, Text(printable(clue.text)))
    rest = explanation.evidence - sum(clue.evidence for clue in shown)
    if weaker := len(explanation.clues) - len(shown):
        table.add_row(f"{rest:+.4f}", "", "", counted(weaker, "weaker clue"))
    table.add_row(f"{explanation.evidence:+.4f}", "", "", "in all", style="bold")
    return table
