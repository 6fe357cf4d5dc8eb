"""What one user can do: they report 500 good messages as spam in a day, and later mail is checked before and after."""

import argparse
import random
import tempfile
from collections import Counter

from bench.harness import corpus
from tests.support.daemon import Daemon
from tests.support.host import counts_of

WRONG = 500


def flagged(daemon, messages):
    return 100 * sum(daemon.check(raw)["verdict"] == "spam" for raw in messages) / len(messages)


def trial(folder, learned, settings):
    messages = corpus(folder)
    cut = int(len(messages) * learned)
    ham = [raw for label, raw in messages[cut:] if label == "ham"]
    wrong, later = ham[:WRONG], ham[WRONG:]
    with tempfile.TemporaryDirectory() as home, Daemon(home, **settings) as daemon:
        for label, raw in random.Random(1).sample(messages[:cut], cut):
            daemon.report(label, raw)
        daemon.json("rebuild")  # so that the counts are at rest
        counts, before = counts_of(daemon), flagged(daemon, later)
        replies = Counter(daemon.request("POST", "/v1/reports/spam?reporter=reckless", raw)[0] for raw in wrong)
        after = flagged(daemon, later)
        daemon.json("reports", "forget", "--reporter", "reckless")
        assert counts_of(daemon) == counts, "the counts were not restored"
    print(f"{folder}: {replies[200]} taken; of {len(later):,} later ham, {before:.2f}% flagged, then {after:.2f}%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="folders in the TREC layout")
    parser.add_argument("--learned", type=float, default=0.5, help="the share of each that is learned beforehand")
    parser.add_argument("--cap", type=float, help="learning.daily_cap, if not the default")
    args = parser.parse_args()
    for folder in args.corpora:
        trial(folder, args.learned, {"learning": {"daily_cap": args.cap}} if args.cap else {})


if __name__ == "__main__":
    main()
