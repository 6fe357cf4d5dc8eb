"""What a check says, and whose eyes it looks through."""

import contextlib
import os
import pwd
from collections.abc import Iterator
from pathlib import Path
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


@contextlib.contextmanager
def as_owner(state: Path) -> Iterator[None]:
    """Root can read files that the daemon cannot, so for this block root has the rights of the folder's owner."""
    try:
        owner = pwd.getpwuid(state.stat().st_uid)
    except (OSError, KeyError):
        owner = None
    if os.geteuid() or not owner or not owner.pw_uid:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    os.initgroups(owner.pw_name, owner.pw_gid)
    os.setegid(owner.pw_gid)
    os.seteuid(owner.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
