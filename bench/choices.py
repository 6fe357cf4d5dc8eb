"""Personal choices: what they do for the reporter, what they do to everyone else, and what a million of them cost.

senders      Half of the corpus is imported. For each frequent sender of ham in the rest, one user junks two messages
             and later rescues one, and another user keeps them all.
newsletters  One user junks 40 wanted newsletters, and a colleague's verdicts are compared before and after. They are
             the corpus's ham with the most links, or the mail of --newsletters.
cost         A scan's CPU time and the daemon's memory, without and with 100,000 users who have ten choices each.
"""

import argparse
import contextlib
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict

from bench.harness import corpus, http_client, measure
from filterd.control.client import Client
from filterd.control.requests import Example, Import, Rebuild
from filterd.mail.read import read
from filterd.store import personal
from filterd.values import PersonalEntry
from tests.support.daemon import Daemon
from tests.support.host import Host

FREQUENT, JUNKED, USERS = 20, 40, 100_000
KEEPER = "keeper@example.com"


@contextlib.contextmanager
def site(past, prepare=lambda state: None):
    with tempfile.TemporaryDirectory() as home:
        daemon = Daemon(home, learning={"daily_cap": 1e6})
        prepare(daemon.state)
        with daemon:
            examples = [Example(mail.id, label, mail.excerpt) for label, raw in past for mail in [read(raw)]]
            random.Random(1).shuffle(examples)
            for start in range(0, len(examples), 200):
                ask(daemon, Import("past", examples[start : start + 200]))
            ask(daemon, Rebuild())
            yield daemon


def ask(daemon, request):
    with contextlib.closing(Client(daemon.state)) as client:
        return client.ask(request)


def flags(daemon, messages, person):
    return [daemon.call("POST", f"/v1/check?recipient={person}", raw)["verdict"] == "spam" for raw in messages]


def senders(past, later, args):
    by_sender, flagged = defaultdict(list), defaultdict(list)
    for label, raw in later:
        if label == "ham" and (author := read(raw).author):
            by_sender[author].append(raw)
    frequent = [mail for mail in by_sender.values() if len(mail) >= FREQUENT]
    with site(past) as daemon:
        for mail in frequent:
            flagged["before any report"] += flags(daemon, mail[3:], KEEPER)
        for number, mail in enumerate(frequent):
            for raw in mail[:2]:
                daemon.report("spam", raw, f"reporter=user{number}@example.com")
        ask(daemon, Rebuild())
        for number, mail in enumerate(frequent):
            flagged["for the keeper"] += flags(daemon, mail[3:], KEEPER)
            flagged["for the reporter"] += flags(daemon, mail[3:], f"user{number}@example.com")
        for number, mail in enumerate(frequent):
            daemon.report("ham", mail[2], f"reporter=user{number}@example.com")
            flagged["after one rescue"] += flags(daemon, mail[3:], f"user{number}@example.com")
    print(f"  {len(frequent)} senders, {len(flagged['for the keeper']):,} later messages")
    for name, each in flagged.items():
        print(f"  {statistics.mean(each):8.2%} flagged {name}")


def newsletters(past, later, args):
    if args.newsletters:
        issues = [raw for _, raw in corpus(args.newsletters)]
    else:
        issues = sorted((raw for label, raw in later if label == "ham"), key=lambda raw: -read(raw).excerpt.links)
        issues = random.Random(1).sample(issues[: 2 * JUNKED], 2 * JUNKED)
    others = list(dict.fromkeys([*issues, *(raw for _, raw in later)]))
    with site(past) as daemon:
        before = flags(daemon, others, KEEPER)
        for raw in issues[:JUNKED]:
            daemon.report("spam", raw, "reporter=picky@example.com")
        for moment in ("at once", "after a rebuild"):
            changes = zip(others, before, flags(daemon, others, KEEPER), strict=True)
            kinds = dict.fromkeys(issues, "other newsletters") | dict.fromkeys(issues[:JUNKED], "the junked ones")
            changed = Counter(kinds.get(raw, "other mail") for raw, was, now in changes if was != now)
            print(
                f"  {changed.total() / len(others):.2%} of {len(others):,} verdicts changed {moment}: {dict(changed)}"
            )
            ask(daemon, Rebuild())


def cost(past, later, args):
    chance, now = random.Random(1), int(time.time())
    authors = sorted({read(raw).author for _, raw in later})

    def fill(state):
        entries = (
            PersonalEntry(f"user{user}@example.com", "sender", author, now, "spam", chance.randbytes(16).hex())
            for user in range(USERS)
            for author in chance.sample(authors, 10)
        )
        with contextlib.closing(Host(state)) as host, host.ledger.write() as write:
            personal.append(write, entries)

    work = [(f"/v1/check?recipient=user{chance.randrange(USERS)}@example.com", raw) for _, raw in later[:2000]]
    with site(past) as without, site(past, fill) as full:
        costs = {without: [], full: []}
        for daemon in [without, full] * 5:
            costs[daemon].append(
                measure([daemon.process.pid], lambda d=daemon: http_client(d.http_port, d.token()), work)
            )
    for name, each in zip(("no choices", "a million"), costs.values(), strict=True):
        print(f"  {name:10} {statistics.median(one.cpu for one in each):5.0f} us a scan, {each[-1].memory:4.0f} MiB")


def main():
    trials = {trial.__name__: trial for trial in (senders, newsletters, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("corpora", nargs="+", help="folders in the TREC layout")
    parser.add_argument("--newsletters", metavar="CORPUS", help="over 40 wanted newsletters, in the same layout")
    args = parser.parse_args()
    for folder in args.corpora:
        messages = corpus(folder)
        print(folder)
        trials[args.trial](messages[: len(messages) // 2], messages[len(messages) // 2 :], args)


if __name__ == "__main__":
    main()
