import time

import pytest

from filterd.control.requests import REPORT_LIFE, Forget, ForgetReports, GetActivity, Learn, Selection
from filterd.errors import CapReached, NotFound, Refused, Unavailable
from filterd.mail.read import read
from filterd.store.ledger import TASTE_COST
from filterd.values import ADMIN, LABELS, user
from tests.support.host import replayed
from tests.support.mail import ham, spam

ONE, OTHER = user("one@example.com"), user("other@example.com")


def test_a_report_takes_effect_at_once_and_counts_once(host):
    before = host.train(3).evidence(spam())
    assert host.report(spam(), "spam").changed
    assert host.evidence(spam()) > before
    once = host.fingerprint()
    assert not host.report(spam(), "spam").changed
    assert not host.report(spam(), "spam", ONE).changed
    assert host.fingerprint() == once


def test_forgetting_restores_the_counts_exactly_and_can_be_repeated(host):
    before = host.train(3).fingerprint()
    host.report(spam(), "spam")
    assert [host.forget(spam()).changed for _ in range(2)] == [True, False]
    assert host.fingerprint() == before


def test_relabelling_ends_as_if_the_wrong_report_had_never_been_made(host):
    host.train(3).report(ham(), "ham")
    right = host.fingerprint()
    host.forget(ham())
    host.report(ham(), "spam")
    assert host.report(ham(), "ham").changed
    assert host.fingerprint() == right


def test_a_report_learns_what_was_scored_and_not_the_delivered_copy(host):
    id = host.score(spam())
    host.ask(Learn(id, "spam", ADMIN))
    by_id = host.fingerprint()
    host.forget(spam())
    host.report(spam(fields="X-Added-Later: by delivery\r\n"), "spam")
    assert host.fingerprint() == by_id


def test_an_id_can_be_relabelled_without_the_history_but_not_taught(start_host):
    host = start_host(history={"enabled": False})
    with pytest.raises(NotFound):
        host.ask(Learn(read(spam()).id, "spam", ADMIN))
    id = host.report(spam(), "ham").id
    assert host.ask(Learn(id, "spam", ADMIN)).changed
    assert host.labels() == {id: "spam"}


@pytest.mark.parametrize("user_was_first", [False, True])
def test_the_administrators_label_outranks_a_users(host, user_was_first):
    if user_was_first:
        host.report(ham(), "ham", ONE)
    id = host.report(ham(), "ham").id
    with pytest.raises(Refused, match="administrator has labelled this message ham"):
        host.report(ham(), "spam", OTHER)
    assert not host.forget(ham(), OTHER).changed
    with pytest.raises(Refused):
        host.forget(ham(), user(""))
    assert host.labels() == {id: "ham"}
    assert host.fingerprint() == replayed(host.ledger)


def test_a_user_corrects_an_import_and_importing_again_does_not_undo_that(host):
    host.import_([(spam(), "ham")])
    id = host.report(spam(), "spam", ONE).id
    assert not host.import_([(spam(), "ham")], "second")[0].changed
    assert host.labels() == {id: "spam"}


@pytest.mark.parametrize("name", ["ONE@bücher.example", "one+phone@xn--bcher-kva.example."])
def test_nothing_is_learned_from_an_ignored_reporter_in_any_spelling(start_host, name):
    host = start_host(learning={"ignore": ["One@Bücher.example"]})
    with pytest.raises(Refused, match="ignore"):
        host.report(spam(), "spam", user(name))
    assert host.reports() == []


def test_the_daily_cap_stops_one_user_for_a_day_and_nobody_else(start_host, monkeypatch):
    host = start_host(learning={"daily_cap": 3}).train()
    with pytest.raises(CapReached):
        for seed in range(100):
            before = host.fingerprint()
            host.report(ham(seed), "spam", ONE)
    assert host.fingerprint() == before
    assert 0 < sum(report.weight or TASTE_COST for report in host.reports(reporter=ONE.name)) <= 3 * 1024 + TASTE_COST
    assert host.report(spam("a"), "ham", OTHER).changed
    assert host.report(ham(0), "ham", ONE).changed, "taking a report back is always possible"
    tomorrow = time.time() + 86401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert all(host.report(spam(seed), "ham", ONE).changed for seed in range(2))


def test_forgetting_a_reporter_reinstates_what_they_had_overruled(host):
    host.train(5).report(ham(1), "ham", OTHER)
    before, labels = host.fingerprint(), host.labels()
    for raw, label in [(ham("t0"), "spam"), (ham(1), "spam"), (ham(1), "ham"), (ham(1), "spam"), (ham(2), "spam")]:
        host.report(raw, label, ONE)
    assert host.ask(ForgetReports(Selection(reporter=ONE.name))) == 3
    assert (host.fingerprint(), host.labels()) == (before, labels)


def test_reports_are_selected_by_import_and_by_time(host):
    host.import_([(ham(1), "ham")], "first")
    host.import_([(ham(2), "ham"), (spam(2), "spam")], "second")
    host.report(spam(3), "spam", user("second"))
    assert len(host.reports(imported="second")) == 2
    assert len(host.reports(since=time.time() - 60)) == 4
    assert host.reports(since=time.time() + 60) == host.reports(until=time.time() - 60) == []
    assert host.ask(ForgetReports(Selection(imported="second"))) == 2
    assert host.counts.reports == (1, 1)


def test_the_oldest_reports_of_the_larger_class_expire(start_host):
    host = start_host(learning={"max_reports": 100})
    host.import_((ham(seed), "ham") for seed in range(20))
    host.import_((spam(seed), "spam") for seed in range(100))
    host.report(spam(100), "spam")
    assert set(host.labels()) == {read(raw).id for raw in [*map(ham, range(20)), *map(spam, range(21, 101))]}
    assert host.fingerprint() == replayed(host.ledger)


def test_a_report_that_only_agreed_outlives_the_reporter_who_was_first(host):
    id = host.train(3).report(spam(), "spam", ONE).id
    once = host.fingerprint()
    assert not host.report(spam(), "spam", OTHER).changed
    host.crash()
    host.ask(ForgetReports(Selection(reporter=ONE.name)))
    assert [report.id for report in host.reports(reporter=OTHER.name)] == [id]
    assert host.fingerprint() == once == replayed(host.ledger)


def test_a_user_who_agreed_with_an_import_outranks_the_next_one(host):
    host.import_([(ham(), "ham")])
    id = host.report(ham(), "ham", ONE).id
    assert not host.import_([(ham(), "spam")], "second")[0].changed
    host.ask(ForgetReports(Selection(imported="first")))
    assert host.labels() == {id: "ham"}


def test_a_forgotten_reporter_does_not_come_back_when_the_next_is_forgotten(host):
    host.report(ham(), "spam", ONE)
    host.report(ham(), "ham", OTHER)
    for reporter in (ONE, OTHER):
        host.ask(ForgetReports(Selection(reporter=reporter.name)))
    assert host.labels() == {}


def test_a_named_user_takes_back_their_own_report_and_nobody_elses(host):
    before = host.train(3).fingerprint()
    host.report(ham("t0"), "spam", ONE)
    host.report(ham("t0"), "spam", OTHER)
    receipts = [host.forget(ham("t0"), reporter) for reporter in (ONE, ONE, OTHER, OTHER)]
    assert [(each.label, each.changed) for each in receipts] == [
        ("spam", True),
        ("spam", False),
        ("ham", True),
        ("ham", False),
    ]
    assert host.fingerprint() == before
    assert host.forget(ham("t0")).label is None


def test_a_user_who_agreed_with_the_administrator_can_take_that_back(host):
    host.report(ham(), "spam")
    host.report(ham(), "spam", ONE)
    assert host.forget(ham(), ONE).changed
    assert host.ask(Forget(read(ham()).id, ADMIN, own_only=True)).label is None


def test_a_report_that_its_door_has_given_up_takes_no_effect(host):
    mail, made = read(ham()), time.monotonic() - REPORT_LIFE - 1
    host.report(ham(), "ham", ONE)
    for stale in (Learn(mail.id, "spam", OTHER, mail.excerpt, made=made), Forget(mail.id, ADMIN, made=made)):
        with pytest.raises(Unavailable):
            host.ask(stale)
    assert host.labels() == {mail.id: "ham"}


def test_the_wait_for_the_ledgers_lock_counts_towards_a_reports_age(host, monkeypatch):
    write = host.ledger.write
    monkeypatch.setattr("filterd.learner.reports.REPORT_LIFE", 0.05)
    monkeypatch.setattr(host.ledger, "write", lambda: time.sleep(0.06) or write())
    with pytest.raises(Unavailable):
        host.report(ham(), "ham")
    assert host.labels() == {}


def test_a_reporters_earlier_word_does_not_overrule_their_later_one_by_arriving_last(host):
    mail = read(ham())
    earlier = [Learn(mail.id, "spam", ONE, mail.excerpt), Forget(mail.id, ONE)]
    host.report(ham(), "ham", ONE)
    assert not any(host.ask(request).changed for request in earlier)
    assert host.labels() == {mail.id: "ham"}


@pytest.mark.parametrize("label", LABELS)
def test_neither_a_user_nor_an_import_expires_the_administrators_labels(start_host, label):
    host = start_host(learning={"max_reports": 100, "daily_cap": 1000})
    labelled = {host.report(spam(seed), "spam").id for seed in range(90)}
    for seed in range(15):
        assert host.report(ham(seed), label, ONE).id in host.labels()
    host.import_((ham(seed), label) for seed in range(15, 30))
    assert labelled < set(host.labels())
    assert host.fingerprint() == replayed(host.ledger)


def test_a_ledger_full_of_the_administrators_labels_makes_room_only_for_another(start_host):
    host = start_host(learning={"max_reports": 100})
    oldest, *_ = (host.report(spam(seed), "spam").id for seed in range(100))
    before = host.fingerprint()
    with pytest.raises(Refused, match="max_reports"):
        host.report(ham(), "ham", ONE)
    assert host.fingerprint() == before
    host.report(ham(), "ham")
    assert oldest not in host.labels()


def test_what_was_reported_under_a_clock_that_ran_ahead_neither_caps_nor_lingers(start_host, monkeypatch):
    host, next_year = start_host(learning={"daily_cap": 3}).train(), time.time() + 365 * 86400
    with monkeypatch.context() as jumped:
        jumped.setattr(time, "time", lambda: next_year)
        with pytest.raises(CapReached):
            for seed in range(100):
                host.report(ham(seed), "spam", ONE)
        host.forget(ham("t0"))
    host.learner.maintenance.tidy()
    assert not host.ledger.database.query("SELECT 1 FROM reports WHERE retracted IS NOT NULL")
    assert host.report(ham(seed), "spam", ONE).changed
    assert host.ask(GetActivity(0)).reports == {"ham": 0, "spam": 1}
