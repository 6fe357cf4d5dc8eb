"""The CPU for a scan by HTTP, filterd's beside Rspamd's, on each corpus and on made-up mail of 20 MB.

Needs root and Debian's rspamd, redis-server and iproute2. Both filters first learn every other message of one corpus.
"""

import argparse
import contextlib
import itertools
import statistics
from pathlib import Path

from bench.harness import corpus, crlf, isolate, measure
from bench.peers import Rspamd
from bench.subject import Filterd
from tests.support.generate import generate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learn", help="a folder in the TREC layout, with ham and spam")
    parser.add_argument("scan", nargs="+", help="such folders, of which every other message is scanned if it has many")
    parser.add_argument("--messages", type=int, default=1500, help="in a round; a small corpus is repeated")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    isolate()
    loads = {}
    for folder in args.scan:
        messages = [crlf(raw) for _, raw in corpus(folder)]
        fresh = messages[1::2] if len(messages) > args.messages else messages
        spread = fresh[:: max(len(fresh) // args.messages, 1)]
        loads[Path(folder).name] = list(itertools.islice(itertools.cycle(spread), args.messages))
    loads["20 MB"] = [generate(seed, 20 * 10**6, seed % 3 == 0) for seed in range(8)]
    with contextlib.ExitStack() as stack:
        filters = Rspamd(stack), Filterd(stack)
        for each in filters:
            measure(each.pids, each.teacher, corpus(args.learn)[::2])
        print(f"{'CPU for a scan, us':20}{'Rspamd':>9}{'filterd':>9}  ratio")
        for name, work in loads.items():
            rounds = [[measure(each.pids, each.scanner, work).cpu for each in filters] for _ in range(args.rounds)]
            peer, own = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:20}{peer:9,.0f}{own:9,.0f}  1/{peer / own:.1f}", flush=True)


if __name__ == "__main__":
    main()
