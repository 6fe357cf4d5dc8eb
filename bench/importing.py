"""How fast `filterd learn` imports while mail flows, and whether separate runs for ham and spam end as well as one."""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import harness
from tests.support.daemon import FILTERD, Daemon
from tests.support.generate import generate
from tests.support.mailboxes import mboxrd
from tests.support.relay import Relay

FLOW = 50  # messages a second through the proxy during the import


def write(folder, examples):
    with (folder / "ham").open("wb") as ham, (folder / "spam").open("wb") as spam:
        for label, raw in examples:
            (spam if label == "spam" else ham).write(mboxrd([raw]))
    return ["--ham", folder / "ham"], ["--spam", folder / "spam"]


def speed(folder, examples, count):
    """The examples are repeated, each with a last line of its own so that it is a new message."""
    copies = zip(range(count), itertools.cycle(examples), strict=False)
    ham, spam = write(folder, ((label, raw + b"\n%d\n" % number) for number, (label, raw) in copies))
    size = (ham[1].stat().st_size + spam[1].stat().st_size) / 2**20
    flowing, waits, peak = harness.crlf(examples[0][1]), [], 0
    with Daemon(folder) as daemon, Relay(daemon.relay_port, keep=False), harness.smtp_client(daemon.smtp_port) as send:
        learner = daemon.pids("learner")
        cpu, started = harness.cpu_time(learner), time.perf_counter()
        command = subprocess.Popen(
            [FILTERD, "learn", "--config", daemon.config, *ham, *spam], stdout=subprocess.DEVNULL
        )
        while not (ended := os.waitpid(command.pid, os.WNOHANG))[0]:
            waits.append(harness.timed(send, flowing))
            peak = max(peak, high_water(command.pid))
            time.sleep(1 / FLOW)
        elapsed, cpu = time.perf_counter() - started, harness.cpu_time(learner) - cpu
        assert ended[1] == 0 and daemon.metric("filterd_model_reports") == count
    print(f"{count:,} messages, {size:,.0f} MiB: {elapsed:.1f} s, {count / elapsed:,.0f} a second")
    print(f"CPU a message: Learner {cpu / count * 1e6:.0f} us")
    print(f"command's peak RSS: {peak:.0f} MiB; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    median, p99 = (harness.percentile(waits, share) * 1e3 for share in (0.5, 0.99))
    print(f"relayed meanwhile: {len(waits):,} messages, p50 {median:.1f} ms, p99 {p99:.1f} ms")


def high_water(pid):
    """In MiB. `ru_maxrss` would count this process too, from before the exec."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def order(folder, examples):
    random.Random(0).shuffle(examples)
    taught, held_out = examples[: len(examples) // 2], examples[len(examples) // 2 :]
    ham, spam = write(folder, taught)
    for name, runs in {"one run": [ham + spam], "ham, then spam": [ham, spam], "spam, then ham": [spam, ham]}.items():
        with Daemon(folder / name) as daemon:
            for arguments in runs:
                daemon.json("learn", *arguments)
            results = [(label, daemon.check(raw)["verdict"] == "spam") for label, raw in held_out]
        flagged, missed = results.count(("ham", True)), results.count(("spam", False))
        totals = [sum(label == wanted for label, _ in held_out) for wanted in ("ham", "spam")]
        print(f"{name:15} ham flagged {flagged} of {totals[0]:,}, spam missed {missed} of {totals[1]:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "order"])
    parser.add_argument("corpus", nargs="?", help="a folder in the TREC layout; default: generated mail")
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=40_000, help="bytes in a generated message")
    args = parser.parse_args()
    if args.corpus:
        examples = harness.corpus(args.corpus)
    else:
        examples = [(label, generate(n, args.size, label == "spam")) for n in range(250) for label in ("ham", "spam")]
    with tempfile.TemporaryDirectory(prefix="filterd-") as folder:
        return speed(Path(folder), examples, args.messages) if args.what == "speed" else order(Path(folder), examples)


if __name__ == "__main__":
    sys.exit(main())
