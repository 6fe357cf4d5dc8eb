"""What the benchmarks share: a corpus, clients, and the cost of a load to a tree of processes."""

import contextlib
import http.client
import os
import re
import smtplib
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.programs import require, running

CLIENTS = 4
HEADING = f"{'us CPU':>9} {'msg/s':>7} {'p50 ms':>8} {'p99 ms':>8} {'MiB':>5}"


def isolate():
    """Start this benchmark again in a network namespace with loopback alone, so that no peer can reach anything."""
    if not os.environ.get("FILTERD_ISOLATED"):
        os.environ["FILTERD_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.orig_argv[1:]])
    subprocess.run([require("ip", "iproute2"), "link", "set", "lo", "up"], check=True)


def corpus(folder):
    """(label, message) in order of arrival, from the TREC layout."""
    entries = (line.split() for line in (Path(folder) / "index").read_text().splitlines())
    return [(label, (Path(folder) / name).read_bytes()) for label, name in entries]


def crlf(raw):
    return re.sub(rb"\r?\n|\r", b"\r\n", raw)


def family(pids):
    return [each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))]


def cpu_time(pids):
    """Seconds. The clock id is how Linux names another process's CPU clock. Children that have ended count too."""
    return sum(time.clock_gettime((~each.pid << 3) | 2) + sum(each.cpu_times()[2:4]) for each in family(pids))


def memory(pids):
    """PSS, in MiB."""
    return sum(process.memory_full_info().pss for process in family(pids)) / 2**20


class Cost(NamedTuple):
    cpu: float  # microseconds a message, in all of the server's processes
    rate: float  # messages a second
    median: float  # milliseconds
    p99: float
    memory: float

    def __str__(self):
        return f"{self.cpu:9,.0f} {self.rate:7,.0f} {self.median:8.2f} {self.p99:8.2f} {self.memory:5.0f}"


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def measure(pids, client, work, clients=CLIENTS):
    """Share the work among threads. `client()` is a context manager that gives a function to call with each item."""

    def run(items):
        with client() as send:
            return [timed(send, item) for item in items]

    cpu, started = cpu_time(pids), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        waits = [wait for part in pool.map(run, [work[n::clients] for n in range(clients)]) for wait in part]
    elapsed = time.perf_counter() - started
    time.sleep(0.25)  # the history is written a moment later, and that counts too
    cpu = (cpu_time(pids) - cpu) / len(work) * 1e6
    return Cost(cpu, len(work) / elapsed, statistics.median(waits) * 1e3, percentile(waits, 0.99) * 1e3, memory(pids))


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


@contextlib.contextmanager
def http_client(port, token="", strict=True):
    """Sends (path, message) on a kept connection."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:

        def send(item):
            connection.request("POST", *item, {"Authorization": f"Bearer {token}"} if token else {})
            reply = connection.getresponse()
            body = reply.read()
            assert reply.status < 300 or not strict, (reply.status, body)
            return body

        yield send


@contextlib.contextmanager
def smtp_client(port):
    """Sends a message, which has CRLF line ends, on a kept connection."""
    with smtplib.SMTP("127.0.0.1", port, "client.example.org", timeout=120) as smtp:
        yield lambda raw: smtp.sendmail("sender@example.org", ["reader@example.com"], raw)


def reconnecting(client):
    """The same client with a new connection for each message."""

    def send(item):
        with client() as once:
            return once(item)

    return lambda: contextlib.nullcontext(send)


def sink(port):
    """Postfix's server that accepts all mail and keeps none."""
    user = ["-u", "nobody"] if os.geteuid() == 0 else []
    return running([require("smtp-sink", "postfix"), *user, f"127.0.0.1:{port}", "256"], port)
