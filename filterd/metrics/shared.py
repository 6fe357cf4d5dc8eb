"""Counters, gauges and histograms in shared memory, for prometheus-client to expose.

Each process writes a row of its own and a scrape adds the rows up. So the totals are right across workers, outlive a
worker that is replaced, and exist at zero from the start. prometheus-client's own multiprocess mode keeps its values
in mapped files, where a full disk is a SIGBUS. Metrics are declared at import, before the daemon forks.
"""

import contextlib
import itertools
import mmap
import os
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import prometheus_client

from filterd.config import MOST_WORKERS

ROWS = MOST_WORKERS + 2  # the supervisor and the Learner have one each
WIDTH = 1024

_table = memoryview(mmap.mmap(-1, ROWS * WIDTH * 8)).cast("d")
_row = _table[:WIDTH]
_pids = memoryview(mmap.mmap(-1, ROWS * 8)).cast("q")  # of each row's writer
_pids[0] = os.getpid()
REGISTRY: list["Metric"] = []


class Metric:
    """One metric. Its keyword arguments are its labels, each with every value that it can have."""

    kind: ClassVar[str]
    end: int
    span = 1  # cells for each series

    def __init__(self, name: str, description: str, **labels: Sequence[str]) -> None:
        self.name, self.description, self.labels = name, description, labels
        start = REGISTRY[-1].end if REGISTRY else 0
        self.cells = dict(zip(itertools.product(*labels.values()), itertools.count(start, self.span), strict=False))
        self.end = start + len(self.cells) * self.span
        assert self.end <= WIDTH
        REGISTRY.append(self)

    def total(self, *labels: str, offset: int = 0) -> float:
        return sum(_table[self.cells[labels] + offset :: WIDTH])

    def samples(self, labels: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str], float]]:
        yield self.name, {}, self.total(*labels)


class Counter(Metric):
    kind = "counter"

    def inc(self, *labels: str, by: float = 1) -> None:
        _row[self.cells[labels]] += by


class Gauge(Counter):
    """The sum of what each process has set."""

    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        _row[self.cells[labels]] = value


class Age(Gauge):
    """One process sets the time of an event, and a scrape sees the seconds since."""

    def samples(self, labels: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str], float]]:
        then = self.total(*labels)
        yield self.name, {}, max(0.0, time.time() - then) if then else 0.0


class Histogram(Metric):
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


class ProcessTime(Metric):
    """The CPU seconds of all processes. The kernel adds those of one that has ended to the supervisor's."""

    kind = "counter"

    def total(self, *labels: str, offset: int = 0) -> float:
        # proc(5): utime, stime, cutime and cstime are fields 14 to 17, and field 2 ends with the last bracket.
        ticks = sum(int(field) for stat in _proc("stat") for field in stat.rpartition(b")")[2].split()[11:15])
        return ticks / os.sysconf("SC_CLK_TCK")


class ProcessMemory(Metric):
    """The bytes that all processes have in RAM. It adds up PSS, since RSS has the shared counts once for each."""

    kind = "gauge"

    def total(self, *labels: str, offset: int = 0) -> float:
        lines = (line for rollup in _proc("smaps_rollup") for line in rollup.splitlines())
        return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(b"Pss:"))


def _proc(name: str) -> Iterator[bytes]:
    for pid in filter(None, _pids):
        with contextlib.suppress(OSError):  # it has just ended, or this is not Linux
            yield Path(f"/proc/{pid}/{name}").read_bytes()


def use_row(number: int) -> None:
    """Make this process the writer of a row. What its predecessor counted stays, and what it gauged goes."""
    global _row
    _row = _table[number * WIDTH : (number + 1) * WIDTH]
    _pids[number] = os.getpid()
    for metric in REGISTRY:
        if isinstance(metric, Gauge):
            for cell in metric.cells.values():
                _row[cell] = 0


class Collector:
    """What prometheus-client's `generate_latest` reads."""

    def collect(self) -> Iterator[prometheus_client.Metric]:
        for metric in REGISTRY:
            family = prometheus_client.Metric(metric.name.removesuffix("_total"), metric.description, metric.kind)
            for labels in metric.cells:
                for name, more, value in metric.samples(labels):
                    family.add_sample(name, dict(zip(metric.labels, labels, strict=True)) | more, value)
            yield family
