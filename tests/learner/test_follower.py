import random
import shutil

import pytest

from filterd.control.requests import Rebuild
from filterd.errors import Unavailable
from filterd.learner import follower
from filterd.mail.read import read
from filterd.store import ledger
from tests.support.host import Host, refitted, replayed
from tests.support.mail import ham, spam


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_events_leaves_the_counts_equal_to_the_sum_of_the_live_reports(host, seed, monkeypatch):
    monkeypatch.setattr(ledger, "PAGE", 3)
    chance, expected = random.Random(seed), {}
    others = {
        "snapshot": lambda: host.learner.follower.save(),
        "crash": host.crash,
        "rebuild": lambda: host.ask(Rebuild()),
        "refit": host.settled,
        "compact": lambda: host.ledger.compact(host.ledger.head().seq),
    }
    for action in chance.choices(["ham", "spam", "forget", *others], [8, 8, 5, 2, 3, 1, 4, 1], k=60):
        raw = chance.choice([ham, spam])(chance.randrange(5))
        if action in others:
            others[action]()
        elif action == "forget":
            assert host.forget(raw).changed == bool(expected.pop(read(raw).id, None))
        else:
            assert host.report(raw, action).changed == (expected.get(read(raw).id) != action)
            expected[read(raw).id] = action
        assert host.labels() == expected
        assert sum(host.counts.reports) == len(expected)
    assert host.fingerprint() == replayed(host.ledger)
    assert host.settled() == refitted(host.ledger)


def test_a_start_loads_the_snapshot_and_replays_only_what_came_after(host, monkeypatch):
    host.train(5).learner.follower.save()
    host.report(ham("t0"), "spam")
    before = host.fingerprint()
    monkeypatch.delattr(ledger.Ledger, "live")
    host.crash()
    assert host.fingerprint() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1000],
        lambda data: data[:9000] + b"\7" + data[9001:],
        lambda data: b"{" + data,
    ],
    ids=["empty", "cut", "one byte", "header"],
)
def test_a_damaged_snapshot_loses_nothing(tmp_path, damage):
    host = Host(tmp_path).train(5)
    host.close()
    before, path = host.fingerprint(), tmp_path / "snapshot"
    path.write_bytes(damage(path.read_bytes()))
    host.start()
    assert host.fingerprint() == before


def test_a_snapshot_is_not_believed_when_the_ledger_has_reused_its_number(tmp_path):
    first, second = Host(tmp_path / "first"), Host(tmp_path / "second")
    first.report(ham(), "ham")
    second.report(spam(), "spam")
    first.close()
    assert first.ledger.head().seq == second.ledger.head().seq
    shutil.copy(tmp_path / "first/snapshot", tmp_path / "second")
    second.crash()
    assert second.counts.reports == (0, 1)


def test_another_tokenizer_is_a_replay(tmp_path):
    Host(tmp_path).train(5).close()
    mixed = Host(tmp_path, learning={"mixed_features": True})
    from_snapshot = mixed.fingerprint()
    (tmp_path / "snapshot").unlink()
    mixed.crash()
    assert mixed.fingerprint() == from_snapshot != replayed(mixed.ledger)


def test_a_write_that_fails_leaves_no_trace(host, monkeypatch):
    before = host.train(3).fingerprint(), host.labels()

    def fail(connection):
        raise Unavailable("the disk is full")

    monkeypatch.setattr(host.ledger.database, "announce", fail)
    with pytest.raises(Unavailable):
        host.report(ham("t0"), "spam")
    assert (host.fingerprint(), host.labels()) == before


def test_a_rebuild_weighs_anew_and_keeps_the_reports_made_meanwhile(host, monkeypatch):
    host.import_([*((ham(n), "ham") for n in range(20)), *((spam(n), "spam") for n in range(20))])
    weights = [report.weight for report in host.reports()]

    class Interrupting(random.Random):
        def shuffle(self, numbers):
            super().shuffle(numbers)
            host.forget(ham(19))
            host.report(spam(19), "ham")
            host.report(spam("new"), "spam")

    monkeypatch.setattr(follower.random, "Random", Interrupting)
    assert host.ask(Rebuild()) == 40
    assert host.counts.reports == (20, 20)
    assert [report.weight for report in host.reports()][-10:] != weights[-10:]
    assert host.fingerprint() == replayed(host.ledger)


def test_compaction_erases_retracted_excerpts_and_a_host_that_was_away_catches_up(tmp_path, postgres_server):
    url = postgres_server.new_database()
    here, away = Host(tmp_path / "here", database=url).train(3), Host(tmp_path / "away", database=url)
    here.forget(ham("t0"))
    here.report(spam(), "spam")
    here.ledger.compact(here.ledger.head().seq)
    assert here.ledger.database.query("SELECT count(*) FROM excerpts") == [(6,)]
    away.learner.maintenance.follow()
    assert away.fingerprint() == here.fingerprint() == replayed(here.ledger)
