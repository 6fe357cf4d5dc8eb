"""Ordinary mail among 1,000 idle connections, 50 slow ones and 20 messages of 25 MB at once: `python -m bench.crowd`.

It fails unless every ordinary message passes, every large one passes in the end, and the worker grows by no more than
`limits.buffered`. The settings are the defaults.
"""

import argparse
import contextlib
import resource
import smtplib
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness import crlf, percentile, sink, timed
from filterd.config import Limits
from tests.support.daemon import Daemon
from tests.support.generate import generate
from tests.support.programs import public_folder
from tests.support.wire import Wire, send

IDLE, SLOW, LARGE, LARGE_SIZE = 1000, 50, 20, 25 << 20


def kernel_figure(pid, name):
    """In MiB. VmHWM is the peak, which no sampling could be sure to see."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


def send_large(port, wire_form, together):
    """Hold all but the last line until the others have sent as much. Returns how often it was told to try again."""
    for attempt in range(100):
        with Wire(port) as wire:
            wire.socket.settimeout(120)
            wire.begin()
            wire.socket.sendall(wire_form)
            if not attempt:
                together.wait()
            reply = wire.ask(".")
        if reply.startswith("250"):
            return attempt
        assert reply.startswith("452"), reply
        time.sleep(0.5)
    raise AssertionError("a large message never got through")


def drip(wires, stop):
    while not stop.wait(0.2):
        for wire in wires:
            wire.socket.sendall(b"slow\r\n")


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ordinary = [crlf(generate(seed, 40_000, seed % 2 == 0)) for seed in range(50)]
    large = smtplib.quotedata(generate(0, LARGE_SIZE, False).decode("latin-1")).encode("latin-1")
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(Daemon(stack.enter_context(public_folder()))).train()
        stack.enter_context(sink(daemon.relay_port))
        port, (worker,) = daemon.smtp_port, daemon.pids("worker")
        quiet = [timed(send, port, raw) for raw in ordinary * 4]
        before = kernel_figure(worker, "VmRSS")
        crowd = [stack.enter_context(Wire(port, source=f"127.0.1.{1 + n % 250}")) for n in range(IDLE + SLOW)]
        for wire in crowd[IDLE:]:
            wire.begin()
        stop, together, waits = threading.Event(), threading.Barrier(LARGE, timeout=120), []
        with ThreadPoolExecutor(LARGE + 1) as threads:
            dripping = threads.submit(drip, crowd[IDLE:], stop)
            try:
                uploads = [threads.submit(send_large, port, large, together) for _ in range(LARGE)]
                while not all(upload.done() for upload in uploads):
                    waits.append(timed(send, port, ordinary[len(waits) % len(ordinary)]))
            finally:
                stop.set()
        dripping.result()
        retries = sum(upload.result() for upload in uploads)
        assert all(wire.ask(".").startswith("250") for wire in crowd[IDLE:])
        assert all(wire.ask("NOOP").startswith("250") for wire in crowd[:IDLE])
        growth, budget = kernel_figure(worker, "VmHWM") - before, Limits().buffered / 2**20
        after = kernel_figure(worker, "VmRSS")
    for name, times in (("alone", quiet), ("in the crowd", waits)):
        median, p99 = statistics.median(times) * 1e3, percentile(times, 0.99) * 1e3
        print(f"{len(times)} ordinary messages {name}: median {median:.1f} ms, 99th percentile {p99:.1f} ms")
    print(f"{LARGE} messages of {len(large) / 2**20:.0f} MiB passed, after {retries} replies of 452")
    print(f"worker: {before:.0f} MiB before, {after:.0f} after, peak {growth:.0f} above; the budget is {budget:.0f}")
    assert growth <= budget


if __name__ == "__main__":
    main()
