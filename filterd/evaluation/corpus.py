"""Labelled mail in order of arrival: a corpus in the layout of the TREC Spam Track, or mailboxes of ham and spam."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from filterd.errors import FilterdError
from filterd.mail.excerpt import Mail
from filterd.mail.read import read
from filterd.mailboxes import Stored, Unreadable, find
from filterd.mailboxes.walk import Skip
from filterd.values import LABELS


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


def from_mailboxes(ham: list[Path], spam: list[Path], skip: Skip) -> list[Stored]:
    """As for `filterd learn`, a Junk folder inside is spam, and Trash, Drafts and Sent are left out."""
    found = {
        stored.name: stored
        for label, paths in zip(LABELS, (ham, spam), strict=True)
        for path in paths
        for stored in find(path.resolve(), label, skip=skip)
        if stored.kind in LABELS
    }
    return sorted(found.values(), key=lambda stored: stored.time)


def labelled(messages: Iterable[Stored], skip: Skip) -> Iterator[tuple[bool, Mail]]:
    """Whether each is spam, and what it says. Only one is in memory at a time."""
    for stored in messages:
        try:
            yield stored.kind == "spam", read(stored.read())
        except Unreadable as cause:
            skip(cause)
