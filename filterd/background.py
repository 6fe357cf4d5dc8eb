"""Long jobs, such as an import, work a batch at a time and let mail go first."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with the CPU offered to other processes before each.

    A low priority is not enough, since Linux lets a running process finish its slice of some milliseconds. On two
    cores this halves the worst waits of mail during an import. On idle cores it costs little.
    """
    for item in items:
        os.sched_yield()
        yield item
