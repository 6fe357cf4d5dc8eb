"""Two hosts on one PostgreSQL: how soon a report reaches the other, and what mail and reports cost the database."""

import argparse
import contextlib
import json
import time

import psycopg

from bench.harness import corpus, family, measure, percentile
from bench.subject import Filterd
from tests.support.postgres import postgres


def delays(here, there, messages):
    """From sending a report to one host until the other scores the message differently."""
    with here.teacher() as teach, there.scanner() as scan:
        for label, raw in messages:
            before, started = scan(raw), time.perf_counter()
            if json.loads(teach((label, raw)))["changed"]:
                while scan(raw) == before:
                    assert time.perf_counter() - started < 10
                yield time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder in the TREC layout")
    messages = corpus(parser.parse_args().corpus)
    with postgres() as server, contextlib.ExitStack() as stack:
        url = server.new_database()
        here, there = Filterd(stack, database=url), Filterd(stack, database=url)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))

        def totals():
            """The database's CPU, size and WAL, and the CPU of the host that only follows."""
            cpu = [
                sum(sum(each.cpu_times()[:4]) for each in family([pid])) for pid in (server.process.pid, *there.pids)
            ]
            sql = "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
            return [*cpu, *map(float, database.execute(sql).fetchone())]

        loads = {"report": (here.teacher, messages[::2]), "message": (here.scanner, [raw for _, raw in messages] * 5)}
        for name, (client, work) in loads.items():
            before = totals()
            cost = measure(here.pids, client, work)
            cpu, follower, size, wal = ((new - old) / len(work) for old, new in zip(before, totals(), strict=True))
            print(
                f"a {name}: {cost.cpu:.0f} us on its host, {follower * 1e6:.0f} us on another, {cpu * 1e6:.0f} us in "
                f"PostgreSQL, {size / 1024:.1f} KB stored, {wal / 1024:.1f} KB of WAL; {cost.rate:,.0f} a second"
            )
        waits = list(delays(here, there, messages[1::2][:1000]))
        middle, tail = (1e3 * percentile(waits, share) for share in (0.5, 0.99))
        print(f"a report takes effect on the other host: p50 {middle:.1f} ms, p99 {tail:.1f} ms, of {len(waits):,}")


if __name__ == "__main__":
    main()
