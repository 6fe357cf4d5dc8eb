"""Other filters' lists, as filterd's. Whatever cannot be carried over is named with its line.

`spamassassin` and `rspamd` each read their filter's files into a `Converted`. They fetch nothing and change nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from filterd.config.types import Domain, MailboxPattern, Network

Side = Literal["allow", "block"]
Kind = Literal["senders", "domains", "recipients", "networks"]

TYPES = {"senders": MailboxPattern, "domains": Domain, "recipients": MailboxPattern, "networks": Network}


class Line(NamedTuple):
    file: str
    number: int
    text: str


class Converted:
    def __init__(self) -> None:
        self.entries: dict[tuple[Side, Kind], dict[str, None]] = defaultdict(dict)  # in order, and each once
        self.left_out: list[tuple[Line, str]] = []

    def add(self, line: Line, side: Side, kind: Kind, entry: str) -> None:
        """An entry is checked as the settings will check it."""
        try:
            self.entries[side, kind][str(TYPES[kind](entry))] = None
        except ValueError as error:
            self.leave_out(line, str(error))

    def leave_out(self, line: Line, cause: str) -> None:
        self.left_out.append((line, cause))

    def lists(self) -> dict[Side, dict[Kind, list[str]]]:
        lists: dict[Side, dict[Kind, list[str]]] = {}
        for (side, kind), entries in sorted(self.entries.items()):
            if entries:
                lists.setdefault(side, {})[kind] = list(entries)
        return lists


def text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="surrogateescape")


def lines_of(path: Path) -> Iterator[Line]:
    """Those that have more than a comment, without it."""
    for number, text in enumerate(text_of(path).split("\n"), 1):
        if text := re.sub(r"(?<!\\)#.*", "", text).replace("\\#", "#").strip():
            yield Line(str(path), number, text)
