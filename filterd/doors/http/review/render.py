"""From values to HTML. Whatever a template prints is escaped, and cannot reorder or hide the text around it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import jinja2

from filterd.values import ADMIN, Clue, Rank, Report

# The controls other than tab and line feed, and the explicit directions of Unicode's bidirectional algorithm (UAX 9).
UNRULY = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
MARKS = "\u061c\u200e\u200f"  # ordinary in Arabic and Hebrew mail, so they are dropped, where the others are shown
LETTER = r"[^\W\u3040-\u9fff]"  # but not Chinese or Japanese, where a word can end at any character
EDGE = rf"(?!(?<={LETTER})[-./@'’]?{LETTER}|(?<={LETTER}[-./@'’]){LETTER})"  # not inside a word or an address


def marked(text: str, clues: Sequence[Clue]) -> Iterator[tuple[str, Clue | None]]:
    """The whole text in pieces, each with the clue that it is, if any.

    >>> [(piece, bool(clue)) for piece, clue in marked("Win a Window", [Clue("Win", "text", 1.0)])]
    [('', False), ('Win', True), (' a Window', False)]
    """
    by_text = {clue.text: clue for clue in clues if clue.text}
    choices = "|".join(map(re.escape, sorted(by_text, key=len, reverse=True))) or "(?!)"
    for number, piece in enumerate(re.split(f"{EDGE}({choices}){EDGE}", text)):
        yield piece, by_text[piece] if number % 2 else None


def reported(reports: Sequence[Report]) -> str:
    """Who has said what of a message, as in "reported as ham by admin, as spam by ann, bob"."""
    names: dict[str, list[str]] = {}
    for report in reports:
        name = report.reporter.name
        names.setdefault(report.label, []).append(f"import {name}" if report.reporter.rank == Rank.IMPORT else name)
    said = ", ".join(f"as {label} by {', '.join(reporters)}" for label, reporters in names.items())
    return said and f"reported {said}"


def moment(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC).astimezone()


def brief(when: datetime) -> str:
    return f"{when:%H:%M}" if when.date() == datetime.now().date() else f"{when:%b} {when.day}"


def signed(number: float, digits: int = 3) -> str:
    return f"{number:+z.{digits}f}".replace("-", "−")


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"marked": marked, "moment": moment, "brief": brief, "signed": signed, "grouped": "{:,}".format}
TEMPLATES.filters["reported"] = reported
TEMPLATES.globals["ADMIN"] = ADMIN


def render(name: str, values: Mapping[str, Any]) -> bytes:
    page = TEMPLATES.get_template(f"{name}.html").render(values)
    return UNRULY.sub(lambda found: "" if found[0] in MARKS else "\ufffd", page).encode(errors="replace")
