"""Labelled mail: listing a corpus in the layout of the TREC Spam Track, and reading what has been listed."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from filterd.errors import FilterdError
from filterd.mail.excerpt import Mail
from filterd.mailboxes import Stored
from filterd.mailboxes.guarded import read_all
from filterd.mailboxes.walk import Skip
from filterd.values import LABELS
from filterd.worker.reader import Reader


def from_index(corpus: Path) -> list[Stored]:
    """`corpus` is the index or its folder. Each line is `ham FILE` or `spam FILE`, with FILE relative to the index."""
    index = corpus / "index" if corpus.is_dir() else corpus
    if corpus.is_dir() and not index.is_file():
        raise FilterdError(f"{corpus} has no file named index: for mailboxes, use --ham and --spam")
    messages = []
    with index.open(encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(lines, 1):
            match line.strip().split(maxsplit=1):
                case []:
                    pass
                case [label, name] if label.lower() in LABELS and "\0" not in name:
                    kind = LABELS[label.lower() == "spam"]
                    messages.append(Stored(str(index.parent / name), str(index.parent), kind, time=number))
                case _:
                    raise FilterdError(f"{index}, line {number}: expected `ham FILE` or `spam FILE`")
    return messages


def labelled(messages: Iterable[Stored], skip: Skip) -> Iterator[tuple[bool, Mail]]:
    """Whether each is spam, and what it says. Only a few are in memory at a time."""
    with contextlib.closing(Reader()) as reader:
        for stored, mail in read_all(messages, reader, skip):
            yield stored.kind == "spam", mail
