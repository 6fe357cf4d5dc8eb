"""Counters, gauges and histograms in shared memory, for prometheus-client to expose.

Each process writes a row of its own and a scrape adds the rows up. So the totals are right across workers, outlive a
worker that is replaced, and exist at zero from the start. prometheus-client's own multiprocess mode keeps its values
in mapped files, where a full disk is a SIGBUS. Meters are declared at import, before the daemon forks.
"""

import itertools
import mmap
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from filterd.config import MOST_WORKERS

if TYPE_CHECKING:
    from prometheus_client import Metric

ROWS = MOST_WORKERS + 2  # the supervisor and the Learner have one each
WIDTH = 1024

_table = memoryview(mmap.mmap(-1, ROWS * WIDTH * 8)).cast("d")
_row = _table[:WIDTH]
METERS: list["Meter"] = []


class Meter:
    """One metric. Its keyword arguments are its labels, each with every value that it can have."""

    kind: ClassVar[str]
    end: int
    span = 1  # cells for each series

    def __init__(self, name: str, description: str, **labels: Sequence[str]) -> None:
        self.name, self.description, self.labels = name, description, labels
        start = METERS[-1].end if METERS else 0
        self.cells = dict(zip(itertools.product(*labels.values()), itertools.count(start, self.span), strict=False))
        self.end = start + len(self.cells) * self.span
        assert self.end <= WIDTH
        METERS.append(self)

    def total(self, *labels: str, offset: int = 0) -> float:
        return sum(_table[self.cells[labels] + offset :: WIDTH])

    def samples(self, labels: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str], float]]:
        yield self.name, {}, self.total(*labels)


class Counter(Meter):
    kind = "counter"

    def inc(self, *labels: str, by: float = 1) -> None:
        _row[self.cells[labels]] += by


class Gauge(Meter):
    """The sum of what each process has set."""

    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        _row[self.cells[labels]] = value

    def inc(self, *labels: str, by: float = 1) -> None:
        _row[self.cells[labels]] += by


class Age(Gauge):
    """One process sets the time of an event, and a scrape sees the seconds since."""

    def samples(self, labels: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str], float]]:
        then = self.total(*labels)
        yield self.name, {}, max(0.0, time.time() - then) if then else 0.0


class Histogram(Meter):
    kind = "histogram"

    def __init__(self, name: str, description: str, bounds: Sequence[float], **labels: Sequence[str]) -> None:
        self.bounds = bounds
        self.span = len(bounds) + 2  # +Inf, and the sum
        super().__init__(name, description, **labels)

    def observe(self, value: float, *labels: str) -> None:
        start = self.cells[labels]
        _row[start + bisect_left(self.bounds, value)] += 1
        _row[start + self.span - 1] += value

    def samples(self, labels: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str], float]]:
        count = 0.0
        for offset, bound in enumerate([*(str(float(bound)) for bound in self.bounds), "+Inf"]):
            count += self.total(*labels, offset=offset)
            yield f"{self.name}_bucket", {"le": bound}, count
        yield f"{self.name}_count", {}, count
        yield f"{self.name}_sum", {}, self.total(*labels, offset=self.span - 1)


def use_row(number: int) -> None:
    """Make this process the writer of a row. What its predecessor counted stays, and what it gauged goes."""
    global _row
    _row = _table[number * WIDTH : (number + 1) * WIDTH]
    for meter in METERS:
        if isinstance(meter, Gauge):
            for cell in meter.cells.values():
                _row[cell] = 0


class Collector:
    """What prometheus-client's `generate_latest` reads."""

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import Metric

        for meter in METERS:
            family = Metric(meter.name.removesuffix("_total"), meter.description, meter.kind)
            for labels in meter.cells:
                for name, more, value in meter.samples(labels):
                    family.add_sample(name, dict(zip(meter.labels, labels, strict=True)) | more, value)
            yield family
