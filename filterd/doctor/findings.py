"""What a check says."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    """A problem costs mail, reports or privacy, or keeps the daemon from starting. A warning may come to that."""

    level: Literal["ok", "warning", "problem"]
    text: str
    advice: str = ""


Findings = Iterator[Finding]


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, advice: str) -> Finding:
    return Finding("warning", text, advice)


def problem(text: str, advice: str) -> Finding:
    return Finding("problem", text, advice)


class Fault(Exception):
    """A problem, as its text and its advice, that ends a check."""
