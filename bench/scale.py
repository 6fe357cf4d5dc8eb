"""The last part of bench.compare, with 100,000 reports: start-up, commands, latency, a second worker and memory."""

import contextlib
import itertools
import multiprocessing
import os
import random
import time

from bench.harness import crlf, measure, memory, percentile, sink, timed
from bench.subject import Filterd
from filterd.control.client import Client
from filterd.control.requests import Example, Import
from filterd.mail.read import read
from tests.support.generate import generate
from tests.support.programs import eventually

REPORTS = 100_000


def run(stack, known, fresh, args):
    filterd = Filterd(stack)
    stack.enter_context(sink(filterd.daemon.relay_port))
    fresh = [crlf(raw) for raw in fresh]
    fill(filterd.daemon, known)
    print(f"\nWith {REPORTS:,} reports learned")
    start_up(filterd.daemon, fresh[0])
    commands(filterd.daemon, fresh[0])
    latency(filterd, fresh, args)
    second_worker(filterd, fresh, args.rounds)
    if args.endurance:
        endurance(filterd, fresh, args.endurance)


def fill(daemon, known):
    """The corpus's excerpts, again and again under new ids."""
    excerpts = [(label, read(raw).excerpt) for label, raw in known]
    with contextlib.closing(Client(daemon.state)) as learner:
        for start in range(0, REPORTS, 250):
            numbers = range(start, start + 250)
            learner.ask(Import("bench", [Example(f"{n:032x}", *excerpts[n * 7919 % len(excerpts)]) for n in numbers]))


def start_up(daemon, raw):
    for how in ("from a snapshot", "by replay"):
        daemon.stop()
        if how == "by replay":
            (daemon.state / "snapshot").unlink()
        seconds = timed(lambda: daemon.start().check(raw))
        print(f"start to first verdict, {how}: {seconds:.2f} s", flush=True)


def commands(daemon, raw):
    (message := daemon.home / "message.eml").write_bytes(raw)
    backup = daemon.home / "backup"
    for line in (
        ["report", "ham", message],
        ["status"],
        ["check", message],
        ["explain", message],
        ["reports", "list"],
        ["backup", backup],
        ["restore", backup],
        ["rebuild"],
        ["erase", "--address", "nobody@example.org"],
    ):
        print(f"filterd {line[0]}: {timed(daemon.json, *line):.2f} s", flush=True)


def latency(filterd, fresh, args):
    """Mail is sent on a timetable, and a message's wait counts from when it was due."""
    fresh = random.Random(args.seed).sample(fresh, len(fresh))  # or a run of large ones is a burst above full load
    daemon, large = filterd.daemon, generate(args.seed, 20 * 10**6, False)
    rate = measure(filterd.pids, filterd.relay, fresh).rate / 2
    (folder := daemon.home / "import").mkdir()
    for number, raw in zip(range(20_000), itertools.cycle(fresh)):
        (folder / str(number)).write_bytes(raw + b"%d\r\n" % number)
    os.sync()  # or the disk is still busy with these files

    def snapshots():
        for number in range(10):
            daemon.report("ham", fresh[number])
            time.sleep(1)

    def large_messages(client):
        for _ in range(10):
            with client() as send:
                send(large)
            time.sleep(1)

    disturbances = {
        "nothing else": lambda: time.sleep(10),
        "a snapshot each second": snapshots,
        "an import": lambda: daemon.json("learn", "--ham", folder),
        "a 20 MB scan each second": lambda: large_messages(filterd.scanner),
        "a 20 MB relay each second": lambda: large_messages(filterd.relay),
    }
    for name, disturb in disturbances.items():
        daemon.reload(learning={"snapshot_interval": "1s" if disturb is snapshots else "5m"})
        other = multiprocessing.get_context("fork").Process(target=disturb)  # or it would hold up this client
        other.start()
        waits = _on_timetable(filterd, fresh, rate, other.is_alive)
        assert other.exitcode == 0
        middle, tail = (1e3 * percentile(waits, share) for share in (0.5, 0.99))
        print(
            f"SMTP relay at {rate:,.0f} msg/s (half of full load), {name}: p50 {middle:.2f} ms, p99 {tail:.2f} ms",
            flush=True,
        )


def _on_timetable(filterd, fresh, rate, goes_on):
    """Four connections, as in the run that found the full load, each in a process so that they do not wait in turn."""
    context, start = multiprocessing.get_context("fork"), time.perf_counter() + 0.2
    done, results = context.Event(), context.SimpleQueue()

    def client(first):
        waits = []
        with filterd.relay() as send:
            for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count(first, 4)):
                due = start + number / rate
                time.sleep(max(0, due - time.perf_counter()))
                send(fresh[number % len(fresh)])
                waits.append(time.perf_counter() - due)
        results.put(waits)

    for first in range(4):
        context.Process(target=client, args=[first]).start()
    eventually(lambda: not goes_on(), 600)
    done.set()
    return [wait for _ in range(4) for wait in results.get()]


def second_worker(filterd, fresh, rounds):
    daemon, costs = filterd.daemon, {1: [], 2: []}
    for workers in (2, 1) * rounds:
        daemon.stop()
        daemon.configure(workers=workers)
        daemon.start()
        costs[workers].append(measure(filterd.pids, filterd.scanner, fresh * 3, clients=8))
    one, two = (sorted(each)[len(each) // 2] for each in costs.values())
    print(
        f"a second worker: {two.cpu / one.cpu - 1:+.0%} CPU for a message, {two.memory - one.memory:+.0f} MiB",
        flush=True,
    )


def endurance(filterd, fresh, messages):
    readings = [memory(filterd.pids)]
    for tenth in range(10):
        work = [fresh[number % len(fresh)] for number in range(messages // 10)]
        client = [filterd.scanner, filterd.relay, filterd.spamd, filterd.milter][tenth % 4]
        readings.append(measure(filterd.pids, client, work).memory)
    print(f"MiB PSS at the start and after each tenth of {messages:,} messages:", *(f"{each:.0f}" for each in readings))
    print(f"left out of the history: {filterd.daemon.metric('filterd_history_dropped_total'):,.0f}")
