"""The personal entries in the ledger, and the table that follows them."""

import random
import time

import pytest

from filterd.control.requests import Backup, Erase, ForgetPersonal, ListPersonal, Remember, Restore
from filterd.policy.personal_table import BUCKETS, WIDTH, PersonalTable, key_of
from filterd.store import personal
from filterd.values import PersonalEntry

ANN, BOB, DAY = "ann@example.com", "bob@example.com", 86400


def wrote(person, name, days_ago=0):
    return PersonalEntry(person, "correspondent", name, int(time.time()) - days_ago * DAY)


def knows(host, person, name):
    return host.learner.personal.table.get(person, "correspondent", name) < 0


def test_the_table_holds_what_a_dictionary_would_and_so_does_its_dump():
    chance, table, copy, truth = random.Random(1), PersonalTable(), PersonalTable(), {}
    for _ in range(5000):
        name = str(chance.randrange(2000))
        truth[name] = chance.choice([0, 1, 2, -1, -127, 127])
        table.set(key_of(ANN, "sender", name), truth[name])
    copy.set(key_of(BOB, "sender", "1"), 1)
    copy.load(table.dump())
    for each in (table, copy):
        assert {name: each.get(ANN, "sender", name) for name in truth} == truth
        assert not any(each.get(BOB, "sender", name) or each.get(ANN, "sent", name) for name in truth)


def test_a_full_bucket_keeps_what_it_has():
    table, key = PersonalTable(), key_of(ANN, "sender", "first")
    for number in range(WIDTH + 5):
        table.set(key + number * BUCKETS, 500)
    assert table.get(ANN, "sender", "first") == 127 and len(table.dump()) == 8 * WIDTH


def test_an_entry_counts_at_once_and_once_and_outlives_a_crash_and_a_restart(host):
    assert [host.ask(Remember([wrote(ANN, "a@example.org")])) for _ in range(2)] == [1, 0]
    for restart in (list, host.crash, lambda: (host.close(), host.start())):
        restart()
        assert knows(host, ANN, "a@example.org") and not knows(host, BOB, "a@example.org")
    host.ask(ForgetPersonal(ANN))
    host.crash()  # with a snapshot that still has it
    assert not knows(host, ANN, "a@example.org")


def test_entries_expire_unless_they_are_renewed(start_host):
    host = start_host(learning={"personal_max_age": "30d"})
    host.ask(Remember([wrote(ANN, "old", 20), wrote(ANN, "renewed", 20), wrote(ANN, "too old", 40)]))
    host.ask(Remember([wrote(ANN, "renewed")]))
    assert [entry.name for entry in host.ask(ListPersonal(ANN))] == ["old", "renewed"]
    host.learner.personal.tidy(10 * DAY)
    assert knows(host, ANN, "renewed") and not knows(host, ANN, "old")


def test_the_oldest_go_when_a_person_or_the_site_has_too_many(host, monkeypatch):
    monkeypatch.setattr(personal, "MOST_PER_PERSON", 3)
    monkeypatch.setitem(personal.MOST, "correspondent", 3)
    host.ask(Remember([wrote(BOB, "0", 20), *(wrote(ANN, str(n), 10 - n) for n in range(5))]))
    assert [knows(host, ANN, str(n)) for n in range(5)] == [False, False, True, True, True] and knows(host, BOB, "0")
    host.learner.maintenance.tidy()
    assert not knows(host, BOB, "0") and len(host.ask(ListPersonal(ANN))) == 3


def test_a_restore_brings_back_the_entries_of_its_backup_and_no_others(host):
    host.ask(Remember([wrote(ANN, "kept"), wrote(BOB, "forgotten")]))
    host.ask(ForgetPersonal(BOB, "forgotten"))
    host.ask(Backup("copy"))
    host.ask(ForgetPersonal(ANN))
    host.ask(Remember([wrote(BOB, "later")]))
    host.ask(Restore("copy"))
    assert knows(host, ANN, "kept") and not knows(host, BOB, "later") and not knows(host, BOB, "forgotten")


def test_erasing_takes_a_persons_entries_and_those_about_them(host):
    host.ask(Remember([wrote(ANN, "a@example.org"), wrote(BOB, ANN), wrote(BOB, f"jo{ANN}")]))
    assert host.ask(Erase(ANN, dry_run=True)).choices == 2 and knows(host, BOB, ANN)
    host.ask(Erase(ANN, dry_run=False))
    assert host.ledger.database.query("SELECT person, name FROM personal") == [(BOB, f"jo{ANN}")]
    assert not knows(host, ANN, "a@example.org") and not knows(host, BOB, ANN)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_hosts_agree_even_if_one_has_missed_a_compaction(start_host):
    one, other = start_host("one"), start_host("other")
    one.ask(Remember([wrote(ANN, "a"), wrote(ANN, "b")]))
    other.learner.maintenance.follow()
    assert knows(other, ANN, "a")
    one.ask(ForgetPersonal(ANN, "a"))
    one.ledger.compact(one.ledger.head().seq)
    other.learner.maintenance.follow()
    assert knows(other, ANN, "b") and not knows(other, ANN, "a")
