"""Meters in this process and its forks. What the daemon does with them is in test_monitoring.py."""

import mmap
import os
import time

import pytest
from prometheus_client import generate_latest

from filterd.metrics import shared


@pytest.fixture(autouse=True)
def empty_table(monkeypatch):
    table = memoryview(mmap.mmap(-1, shared._table.nbytes)).cast("d")
    monkeypatch.setattr(shared, "REGISTRY", [])
    monkeypatch.setattr(shared, "_table", table)
    monkeypatch.setattr(shared, "_row", table[: shared.WIDTH])
    monkeypatch.setattr(shared, "_pids", memoryview(mmap.mmap(-1, shared._pids.nbytes)).cast("q"))
    shared.use_row(0)


def in_process(row, work):
    if not (pid := os.fork()):
        try:
            shared.use_row(row)
            work()
        finally:
            os._exit(0)
    os.waitpid(pid, 0)


def scrape():
    lines = generate_latest(shared.Collector()).decode().splitlines()
    return {line.split()[0]: float(line.split()[1]) for line in lines if not line.startswith("#")}


def test_every_series_exists_at_zero():
    shared.Counter("a_total", "A.", x=["1", "2"], y=["3"])
    shared.Age("b_seconds", "B.")
    assert scrape() == {'a_total{x="1",y="3"}': 0, 'a_total{x="2",y="3"}': 0, "b_seconds": 0}


def test_a_label_takes_only_its_declared_values():
    with pytest.raises(KeyError):
        shared.Counter("a_total", "A.", x=["1"]).inc("reader@example.com")


def test_a_replaced_process_leaves_its_counts_and_not_its_gauges():
    counter, gauge = shared.Counter("a_total", "A."), shared.Gauge("b", "B.")
    for row in (1, shared.ROWS - 1):
        in_process(row, lambda: (counter.inc(by=2), gauge.set(5)))
    assert scrape() == {"a_total": 4, "b": 10}
    in_process(1, counter.inc)
    assert scrape() == {"a_total": 5, "b": 5}


def test_a_bucket_holds_its_bound_and_all_below_it():
    histogram = shared.Histogram("h", "H.", [-1, 1])
    in_process(1, lambda: [histogram.observe(value) for value in (-3, -1)])
    in_process(2, lambda: [histogram.observe(value) for value in (1, 7)])
    buckets = {'h_bucket{le="-1.0"}': 2, 'h_bucket{le="1.0"}': 3, 'h_bucket{le="+Inf"}': 4}
    assert scrape() == buckets | {"h_count": 4, "h_sum": 4}


def test_an_age_is_taken_at_the_scrape_and_is_never_negative(monkeypatch):
    shared.Age("a_seconds", "A.").set(1000)
    for now, age in ((1060, 60), (900, 0)):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        assert scrape() == {"a_seconds": age}


def test_cpu_time_keeps_that_of_a_process_that_has_ended():
    def burn():
        while time.process_time() < 0.1:
            pass

    cpu = shared.ProcessTime("cpu_seconds_total", "CPU.")
    before = cpu.total()
    in_process(1, burn)
    assert cpu.total() - before >= 0.08  # the kernel reports whole ticks
