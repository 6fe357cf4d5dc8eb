"""Long jobs, such as an import, work a batch at a time and let mail go first."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
TURN = 0.001  # seconds


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


class GivingWay:
    """Call it often in a long job, and it offers the CPU to other processes after each TURN.

    A low priority is not enough, since Linux lets a running process finish its slice of some milliseconds. Each offer
    can cost the job such a slice, so one for every small step would make it crawl on busy cores.
    """

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self._due:
            os.sched_yield()
            self._due = time.monotonic() + TURN


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    pause = GivingWay()
    for item in items:
        pause()
        yield item
