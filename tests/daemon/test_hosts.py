"""Several daemons on one PostgreSQL."""

import contextlib
import http.client
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from filterd.store import ledger
from filterd.store.postgres import Postgres
from tests.support.host import counts_of, refitted
from tests.support.mail import ham, spam
from tests.support.postgres import postgres
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def server():
    with postgres() as own:  # not the shared one, since it gets killed
        yield own


def test_a_report_by_id_works_on_any_host_and_reaches_the_others(start_daemon, server):
    url = server.new_database()
    one, other = start_daemon(database=url).train(2), start_daemon(database=url)
    before = one.check(spam())
    assert other.report("spam", query=f"id={before['id']}")["changed"]
    eventually(lambda: one.check(spam()) == other.check(spam()) != before)


def test_with_the_database_down_mail_is_scored_from_the_snapshot_and_the_host_catches_up(start_daemon, server):
    url = server.new_database()
    away, other = start_daemon(database=url).train(), start_daemon(database=url)
    before = away.check(spam())
    away.stop()
    other.report("spam", spam())
    server.kill()
    try:
        assert away.start().check(spam()) == before
        status, body = away.request("POST", "/v1/reports/ham", ham())
        assert status == 503 and "PostgreSQL" in body["error"]
        assert away.metric("filterd_ledger_up") == 0
        assert away.metric("filterd_write_failures_total", store="ledger") == 1
    finally:
        server.start()
    eventually(lambda: away.settle().check(spam()) == other.settle().check(spam()) != before)
    assert away.report("ham", ham())["changed"]


def test_hosts_agree_and_lose_nothing_while_one_of_them_and_the_database_are_killed(start_daemon, server):
    url = server.new_database()
    hosts, acknowledged, done = [start_daemon(database=url) for _ in range(3)], {}, threading.Event()

    def report(number):
        chance = random.Random(number)
        while not done.wait(0.005):
            label, contested = chance.choice(["ham", "spam"]), chance.choice(["ham", "spam", "forget"])
            with contextlib.suppress(OSError, http.client.HTTPException):
                hosts[number].request("POST", f"/v1/reports/{contested}", ham(chance.randrange(4)))
                status, receipt = hosts[number].request("POST", f"/v1/reports/{label}", spam(chance.random()))
                assert status in (200, 503)
                if status == 200:
                    acknowledged[receipt["id"]] = label

    with ThreadPoolExecutor() as pool:
        reporters = [pool.submit(report, number) for number in range(3)]
        try:
            for fault in (hosts[0].kill, hosts[0].start, lambda: (server.kill(), server.start()), list):
                goal = len(acknowledged) + 30
                eventually(lambda goal=goal: len(acknowledged) > goal)
                fault()
        finally:
            done.set()
    assert [reporter.result() for reporter in reporters] == [None] * 3

    assert acknowledged.items() <= hosts[0].labels().items()
    with contextlib.closing(Postgres(ledger.SCHEMA, url)) as database:
        truth = refitted(ledger.Ledger(database))
    eventually(lambda: [counts_of(host.settle()) for host in hosts] == [truth] * 3)
