"""What `learn` and `eval` share: the mail that their arguments name, and the word on what cannot be read."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console

from filterd.cli.common import printable
from filterd.errors import FilterdError
from filterd.mailboxes import Stored, Unreadable, find
from filterd.mailboxes.folders import Kind
from filterd.mailboxes.walk import Skip, kind_by_name
from filterd.values import LABELS


class Skipped:
    """Names each unreadable file or message once, however often it is met."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.causes: list[str] = []
        self._known: set[str] = set()

    def add(self, cause: Unreadable | str) -> None:
        if (text := printable(str(cause))) not in self._known:
            self._known.add(text)
            self.causes.append(text)
            self.console.out(f"filterd: skipped {text}", highlight=False)


def add_ham_and_spam(parser: argparse.ArgumentParser, what: str) -> None:
    for label in LABELS:
        text = f"{label}: {what}"
        parser.add_argument(f"--{label}", nargs="+", action="extend", default=[], type=Path, metavar="PATH", help=text)


def named_mail(
    ham: Sequence[Path], spam: Sequence[Path], whole: Sequence[Path] = (), *, skip: Skip
) -> Iterator[Stored]:
    """Each message under the paths, once. In a `whole` mailbox, only the folders' names say what is what."""
    for path in (*ham, *spam, *whole):
        absolute(path).stat()  # a mistyped name stops the command before anything is read
    kinds: dict[Path, Kind | None] = dict.fromkeys(map(absolute, whole))
    labels: dict[Path, Kind] = {}
    for label, paths in zip(LABELS, (ham, spam), strict=True):
        for path in map(absolute, paths):
            if labels.setdefault(path.resolve(), label) != label:
                raise FilterdError(f"{path} is given as both ham and spam")
            if label == "ham" and kind_by_name(path) == "spam":  # as with `--ham mail/*`
                raise FilterdError(f"{path} is a Junk folder, but is given as ham: leave it out, or rename it")
            kinds[path] = label
    inner: set[str] = set()  # the files so far, by the names that they have without the links in the arguments
    # What is said of a folder beats its parent's word.
    for path in sorted(kinds, key=lambda path: (-len(path.resolve().parts), not kinds[path])):
        real, given = str(path.resolve()), str(path)
        try:
            found = [(real + each.path.removeprefix(given), each) for each in find(path, kinds[path], skip=skip)]
        except Unreadable as error:
            skip(error)
        else:
            yield from (stored for name, stored in found if name not in inner)
            inner.update(name for name, _ in found)


def absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))  # links are kept: /dev/stdin is one
