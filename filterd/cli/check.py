"""filterd check: the verdict of each message, by a copy of the daemon's counts. Nothing is learned or kept."""

import argparse
import itertools
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from filterd.background import batched
from filterd.cli.common import learner_of, message_of, printable, settings_of
from filterd.cli.scoring import envelope_of_file, scorer_of
from filterd.errors import FilterdError
from filterd.mail.excerpt import Mail
from filterd.mailboxes import Stored, find
from filterd.mailboxes.guarded import read_all
from filterd.policy.scorer import NO_ENVELOPE, Scorer
from filterd.worker.reader import Reader, read_mail

BATCH = 250  # messages: about 80 ms of work, beside which handing them to a process costs nothing

Output = tuple[str, list[str]]  # the lines for standard output, and the messages that could not be read


class Checker:
    def __init__(self, scorer: Scorer, as_json: bool) -> None:
        self.scorer, self.as_json, self.reader = scorer, as_json, Reader()

    def line(self, mail: Mail, name: str, read: Callable[[], bytes]) -> str:
        (result, if_proven), name = self.scorer.outcomes(mail, NO_ENVELOPE), printable(name)
        if if_proven and envelope_of_file(self.scorer.settings, read(), mail).is_proven:
            result = if_proven
        if self.as_json:
            return msgspec.json.encode(msgspec.to_builtins(result) | ({"path": name} if name else {})).decode() + "\n"
        return f"{result.verdict:6} {result.score:6.1f}  {result.probability:.4f}  {result.id}  {name}".rstrip() + "\n"

    def batch(self, batch: list[Stored]) -> Output:
        problems: list[str] = []
        mails = read_all(batch, self.reader, lambda error: problems.append(str(error)))
        return "".join(self.line(mail, stored.name, stored.read) for stored, mail in mails), problems


_checker: Checker  # inherited by the forked processes, so that the counts are shared and not sent


def _check(batch: list[Stored]) -> Output:
    return _checker.batch(batch)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="messages or mailboxes; default: standard input"
    )


def run(args: argparse.Namespace) -> int:
    global _checker
    settings = settings_of(args)
    raw = message_of(None) if args.paths in ([], [Path("-")]) else None
    with learner_of(settings, makes_folder=False) as learner:
        _checker = Checker(scorer_of(settings, learner), args.json)
    if not _checker.scorer.counts.is_ready:
        print("filterd: the model flags nothing yet; `filterd status` says what it needs", file=sys.stderr)
    if raw is not None:
        sys.stdout.write(_checker.line(_checker.reader.run(read_mail, raw), "", lambda: raw))
        return 0
    problems: list[str] = []
    for lines, unread in _outputs(_messages(args.paths, problems)):
        sys.stdout.write(lines)
        problems += unread
    for problem in problems:
        print(f"filterd: {printable(problem)}", file=sys.stderr)
    return 1 if problems else 0


def _messages(paths: Iterable[Path], problems: list[str]) -> Iterator[Stored]:
    for path in paths:
        try:
            yield from find(path, skip=lambda error: problems.append(str(error)))
        except FilterdError as error:
            problems.append(str(error))


def _outputs(messages: Iterator[Stored]) -> Iterator[Output]:
    """In order. Past the first batch, one process for each core shares the work."""
    batches = batched(messages, BATCH)
    first = next(batches, [])
    if len(first) < BATCH:
        yield _check(first)
        return
    with multiprocessing.get_context("fork").Pool(None, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(_check, itertools.chain([first], batches))
