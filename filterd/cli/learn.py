"""filterd learn: the first training, from mail that is already sorted."""

import argparse
import hashlib
import random
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from filterd.background import batched
from filterd.cli.common import counted, learner_of, moment, printable, settings_of, show
from filterd.cli.compare import no_trial, none_flagged
from filterd.cli.scoring import scorer_of
from filterd.cli.sources import Skipped, absolute, add_ham_and_spam, named_mail
from filterd.config import Settings
from filterd.control.client import Asker
from filterd.control.requests import Compare, GetExamples, GetStatus, ListCompared, Rebuild, Refit, Status, more_of
from filterd.errors import FilterdError
from filterd.mailboxes import Stored, Unreadable
from filterd.mailboxes.account import find as find_in_account
from filterd.mailboxes.importing import BATCH, Importer, batches, note_sent
from filterd.mailboxes.walk import Skip
from filterd.values import LABELS

MOST_FOLDERS = 30  # listed, unless it is a dry run
WORDS = {"ham": "ham", "spam": "spam", "sent": "sent", "aside": "left out", "unknown": "unsorted"}


def arguments(parser: argparse.ArgumentParser) -> None:
    whole = "a user's whole mail: Junk is spam, Sent shows correspondents, and the rest but Trash and Drafts is ham"
    parser.add_argument("mailboxes", nargs="*", type=Path, metavar="MAILBOX", help=whole)
    add_ham_and_spam(parser, "a Maildir, an mbox, a folder or a message, plain or compressed")
    parser.add_argument("--imap", action="append", default=[], metavar="USER", help="an account of feedback.imap")
    parser.add_argument("--from-trial", action="store_true", help="recent mail, as the filter in charge judged it")
    parser.add_argument("--since", type=moment, metavar="WHEN", help="only mail that came since, as 90d or 2026-12-31")
    parser.add_argument("--dry-run", action="store_true", help="show what would be learned from each folder")


def run(args: argparse.Namespace) -> None:
    if args.from_trial:
        _learn_from_trial(args)
        return
    if not (args.mailboxes or args.ham or args.spam or args.imap):
        raise FilterdError("name a user's whole Maildir, or give --ham PATH and --spam PATH")
    settings, console = settings_of(args), Console(stderr=True)
    skipped = Skipped(console)
    with console.status("Looking for mail"):
        found = [
            each for each in _find(args, settings, skipped.add) if args.since is None or each.arrival() >= args.since
        ]
        if args.dry_run:
            found = list(_readable(found, skipped.add))
    folders = Counter((printable(stored.folder), WORDS[stored.kind]) for stored in found)
    messages = [stored for stored in found if stored.kind in LABELS]
    sent = [stored for stored in found if stored.kind == "sent"]
    if not (messages or sent):
        raise FilterdError(_why_none(found, args, skipped))
    lines = [f"{count:9,}  {kind:8}  {folder}" for (folder, kind), count in sorted(folders.items())]
    result: dict[str, object] = {
        "found": {label: sum(stored.kind == label for stored in messages) for label in LABELS},
        "folders": [{"folder": folder, "as": kind, "messages": count} for (folder, kind), count in folders.items()],
        "unreadable": skipped.causes,
    }
    if args.dry_run:
        show(args, result, "\n".join([*lines, f"Would learn {counted(len(messages), 'message')}."]))
        return
    importer = Importer(_name(args), settings.thresholds)
    try:
        status, is_rebuilt = _learn(importer, messages, sent, settings, console, skipped)
    except KeyboardInterrupt:
        console.out(f"Interrupted. What was learned is kept as {importer.name}: the same command goes on from there.")
        raise
    result |= {"import": importer.name, "rebuilt": is_rebuilt, "needs": status.needs}
    result.update(importer.tallies.items())
    lines = lines if len(lines) <= MOST_FOLDERS else []
    if sent:
        lines.append(f"Looked for correspondents in {counted(len(sent), 'sent message')}.")
    lines += _summary(importer, status, len(skipped.causes), left_out=len(found) - len(messages) - len(sent))
    show(args, result, "\n".join(lines))
    for label, tally in importer.tallies.items():
        is_expected = getattr(args, label) or any(stored.kind == label for stored in messages)
        if is_expected and skipped.causes and not (tally.learned or tally.known):
            raise FilterdError(f"none of the {label} could be read")


def _find(args: argparse.Namespace, settings: Settings, skip: Skip) -> Iterator[Stored]:
    yield from named_mail(args.ham, args.spam, args.mailboxes, skip=skip)
    for user in args.imap:
        if not (accounts := [account for account in settings.feedback.imap if account.user.lower() == user.lower()]):
            raise FilterdError(f"feedback.imap has no account whose user is {user}")
        for account in accounts:
            yield from find_in_account(account, args.since, download=not args.dry_run, skip=skip)


def _readable(found: list[Stored], skip: Skip) -> Iterator[Stored]:
    for stored in found:
        try:
            if stored.kind in LABELS and stored.size:  # a dry run does not download an account's mail
                stored.read()
            yield stored
        except Unreadable as error:
            skip(error)


def _why_none(found: list[Stored], args: argparse.Namespace, skipped: Skipped) -> str:
    if skipped.causes:
        return "found no ham or spam that can be read"
    if found and all(stored.kind == "aside" for stored in found):
        return "all of this mail is left out, as Trash and Drafts are: to learn such a folder, name it with --ham"
    if found:
        return f"nothing says that the {counted(len(found), 'message')} found are ham or spam: use --ham or --spam"
    return "found no mail" + (" that has come since that time" if args.since else "")


def _name(args: argparse.Namespace) -> str:
    """The same for a command that is run again that day. Paths are hashed, since they often hold an address."""
    sources = [sorted(map(absolute, paths)) for paths in (args.mailboxes, args.ham, args.spam)], args.imap
    return f"{date.today()}-{hashlib.sha256(ascii(sources).encode()).hexdigest()[:6]}"


def _learn(
    importer: Importer,
    messages: list[Stored],
    sent: list[Stored],
    settings: Settings,
    console: Console,
    skipped: Skipped,
) -> tuple[Status, bool]:
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    with batches(messages) as read, learner_of(settings) as learner:
        with progress:
            task = progress.add_task("Learning", total=len(messages))
            for batch in read:
                for cause in batch.unreadable:
                    skipped.add(cause)
                for failure in batch.failures:
                    learner.ask(failure)
                importer.learn(learner, batch.examples)
                progress.advance(task, len(batch.examples) + len(batch.unreadable))
        is_due = _weigh(importer, learner, console)
        if sent:  # last, so that the model can tell which of it is spam
            with console.status("Looking for correspondents"):
                note_sent(learner, scorer_of(settings, learner), sent, skipped.add)
        return learner.ask(GetStatus()), is_due


def _learn_from_trial(args: argparse.Namespace) -> None:
    if args.mailboxes or args.ham or args.spam or args.imap:
        raise FilterdError("--from-trial is an import of its own: learn the mailboxes with another command")
    settings, found = settings_of(args), Counter[str]()
    importer = Importer(f"{date.today()}-trial", settings.thresholds)
    with learner_of(settings, makes_folder=False) as learner:
        if not (times := learner.ask(ListCompared(args.since or 0))):
            raise no_trial(settings, args.since)
        if not learner.ask(Compare()).flagged_by_other:  # most likely its field is another, and spam is in the ham
            raise FilterdError(none_flagged(settings))
        random.Random(0).shuffle(times)
        for batch in batched(times, BATCH):
            examples = learner.ask(GetExamples(batch))
            found.update(example.label for example in examples)
            if not args.dry_run:
                importer.learn(learner, examples)
        is_rebuilt = not args.dry_run and _weigh(importer, learner, Console(stderr=True))
        status = learner.ask(GetStatus())
    lines = [f"Found {found['ham']:,} ham and {found['spam']:,} spam, as judged by {settings.trial.name}."]
    if left_out := len(times) - found.total():
        lines += [f"Left out as already learned, empty, or wrapped by SpamAssassin: {left_out:,}."]
    result: dict[str, object] = {"found": {label: found[label] for label in LABELS}}
    if not args.dry_run:
        result |= {"import": importer.name, "rebuilt": is_rebuilt, "needs": status.needs}
        result.update(importer.tallies.items())
        lines += _summary(importer, status, unreadable=0, left_out=0)
    show(args, result, "\n".join(lines))


def _weigh(importer: Importer, learner: Asker, console: Console) -> bool:
    """Says whether it took a rebuild."""
    is_due = importer.needs_rebuild(learner)
    try:
        with console.status("Weighing the old and new reports together"):
            if is_due:
                learner.ask(Rebuild())
            else:
                learner.ask(Refit())
    except KeyboardInterrupt:
        raise FilterdError("interrupted after all was learned: run `filterd rebuild` to finish") from None
    return is_due


def _summary(importer: Importer, status: Status, unreadable: int, left_out: int) -> Iterator[str]:
    ham, spam = importer.tallies["ham"], importer.tallies["spam"]
    yield f"Learned {ham.learned:,} ham and {spam.learned:,} spam."
    if known := ham.known + spam.known:
        yield f"Known already: {counted(known, 'message')}."
    if left_out:
        yield f"Left out: {counted(left_out, 'message')}. With --dry-run, each folder is listed."
    if unreadable:
        yield f"Skipped as unreadable: {unreadable:,}."
    if ham.learned or spam.learned:
        yield f"To take this import back: filterd reports forget --import {importer.name}"
    if not status.ready:
        yield f"Nothing is flagged until the model has {more_of(status.needs)}."
    if ham.tested or spam.tested:
        yield "Error rates on mail not yet learned (each message is scored just before it is learned):"
    for tally, error in ((ham, "ham flagged"), (spam, "spam missed")):
        if tally.tested:
            yield f"  {error}  {tally.wrong / tally.tested:6.2%}  ({tally.wrong:,} of {tally.tested:,})"
    if bool(ham.tested) != bool(spam.tested):
        yield "One class alone says little about accuracy: see `filterd eval --help`."
