"""filterd beside Rspamd and Bogofilter in one run, with default settings: through every door, then at scale.

Needs root and Debian's rspamd, redis-server, bogofilter, postfix and iproute2.
"""

import argparse
import contextlib
import subprocess

from bench import scale
from bench.harness import HEADING, corpus, crlf, isolate, measure, reconnecting, sink, timed
from bench.peers import Bogofilter, Rspamd
from bench.subject import Filterd
from tests.support.daemon import FILTERD
from tests.support.generate import generate
from tests.support.programs import public_folder

GENERATED = {"1 KB": (1000, 3000), "40 KB": (40_000, 1000), "1 MB": (10**6, 100), "20 MB": (20 * 10**6, 8)}


def side_by_side(title, rows, work, rounds):
    """The rows take turns, and each one's middle round is shown. The first row is the peer."""
    costs = {name: [] for name in rows}
    for _ in range(rounds):
        for name, (pids, client) in rows.items():
            costs[name].append(measure(pids, client, work))
    middle = {name: sorted(each)[len(each) // 2] for name, each in costs.items()}
    print(f"\n{f'{title}, {len(work):,} messages':44}{HEADING}  peer's CPU / this")
    for name, cost in middle.items():
        print(f"{name:44}{cost}  {next(iter(middle.values())).cpu / cost.cpu:5.1f}", flush=True)


def doors(stack, known, fresh, args):
    rspamd, filterd = Rspamd(stack), Filterd(stack)
    stack.enter_context(sink(filterd.daemon.relay_port))
    teaching = {
        "Rspamd, learn": (rspamd.pids, rspamd.teacher),
        "filterd, durable report": (filterd.pids, filterd.teacher),
    }
    side_by_side("Learning", teaching, known, rounds=1)
    assert any(name.startswith("BAYES") for raw in fresh[-20:] for name in rspamd.symbols(raw)), (
        "Rspamd has not learned"
    )
    rows = {
        "Rspamd, scan by HTTP": (rspamd.pids, rspamd.scanner),
        "filterd, scan by HTTP": (filterd.pids, filterd.scanner),
        "filterd, scan by Rspamd's protocol": (filterd.pids, filterd.rspamd),
        "filterd, scan by spamd": (filterd.pids, filterd.spamd),
        "filterd, scan by milter": (filterd.pids, filterd.milter),
        "filterd, SMTP relay, kept connection": (filterd.pids, filterd.relay),
        "filterd, SMTP relay, new connections": (filterd.pids, reconnecting(filterd.relay)),
    }
    side_by_side("Corpus", rows, [crlf(raw) for raw in fresh], args.rounds)
    for name, (size, count) in GENERATED.items():
        if "sizes" in args.parts:
            work = [generate(args.seed + number, size, number % 3 == 0) for number in range(count)]
            side_by_side(f"Generated, {name}", rows, work, args.rounds)


def bulk(stack, known, fresh, args, count=30_000):
    home, bogofilter, filterd = stack.enter_context(public_folder()), Bogofilter(stack), Filterd(stack)

    def written(name, messages):
        (home / name).mkdir()
        paths = [home / name / f"{number:06}" for number in range(len(messages))]
        for path, raw in zip(paths, messages, strict=True):
            path.write_bytes(raw)
        return paths

    for label in ("ham", "spam"):
        bogofilter.learn(label, written(label, [raw for each, raw in known if each == label]))
    filterd.daemon.json("learn", "--ham", home / "ham", "--spam", home / "spam")
    paths = written("fresh", [fresh[number % len(fresh)] for number in range(count)])

    def check():
        command = [FILTERD, "check", "--config", filterd.daemon.config, home / "fresh"]
        assert len(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()) == count

    rounds = [(timed(bogofilter.check, paths), timed(check)) for _ in range(args.rounds)]
    peer, own = (sorted(times)[len(times) // 2] for times in zip(*rounds, strict=True))
    print(f"\n{count:,} files, wall time: Bogofilter {peer:.2f} s, filterd check {own:.2f} s, {own / peer:.2f} of it")


def main():
    parts = ["doors", "sizes", "bulk", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder in the TREC layout; every other message is learned, the rest scanned")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--endurance", type=int, default=1_000_000, help="messages over which memory is watched")
    parser.add_argument("--seed", type=int, default=0, help="of the generated mail")
    args = parser.parse_args()
    isolate()
    messages = corpus(args.corpus)
    known, fresh = messages[::2], [raw for _, raw in messages[1::2]]
    for name, part in (("doors", doors), ("bulk", bulk), ("scale", scale.run)):
        if name in args.parts:
            with contextlib.ExitStack() as stack:
                part(stack, known, fresh, args)


if __name__ == "__main__":
    main()
