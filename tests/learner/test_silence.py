import contextlib
import functools
import random
import time

import pytest

from filterd.control.requests import Erase, ForgetReports, GetStatus, Selection
from filterd.errors import CapReached
from filterd.mail.read import read
from filterd.model.explain import from_silence
from filterd.store import history, sample
from filterd.values import Envelope, Result, Scored, user
from tests.support.host import Host, replayed
from tests.support.mail import COMMON_WORDS, HAM_WORDS, ham, message, spam

DAY = 86400
ANN, BOB, CAT = (f"{name}@example.com" for name in ("ann", "bob", "cat"))


def deliver(host, messages, to=ANN, age=5 * DAY, fate="delivered", other=None):
    for raw in messages:
        mail = read(raw)
        result, envelope = Result(mail.id, "ham", 0.5, 0.0, 0.0), Envelope("smtp", recipients=(to,))
        host.scored.append(
            history.encode(Scored(time.time_ns() - age * 10**9, envelope, mail, result, fate=fate, other=other))
        )


def junk(host, count=12, by=ANN):
    for number in range(count):
        host.report(spam(f"{by}{number}"), "spam", user(by))


def silent(host):
    host.settled()
    return host.counts.silent


def is_flagged(host, raw):
    return host.counts.is_ready and host.evidence(raw) >= host.counts.threshold


def pitch(number, fields=""):
    """It shares words with the site's ham, so that it gets past the filter."""
    chance = random.Random(number)
    filler = " ".join(chance.choices(HAM_WORDS + COMMON_WORDS, k=12))
    text = f"Dear {chance.getrandbits(32):x}, our consultants offer ranking upgrades for your homepage. {filler}"
    return message(text, "Your homepage", f"sales{number}@example.org", fields=fields)


def test_a_site_starts_from_nothing_but_reports_of_spam(host):
    junk(host)
    deliver(host, map(ham, range(60)))
    assert not host.counts.is_ready
    assert silent(host)[False] >= 48
    assert is_flagged(host, spam("new")) and not any(is_flagged(host, ham(f"new{n}")) for n in range(50))
    status = host.ask(GetStatus())
    assert status.ready and status.reports == {"ham": 0, "spam": 12} and status.silence["ham"] >= 48
    assert from_silence(host.counts, host.counts.tokenize(read(ham("new")).excerpt)) < 0


def test_the_silence_of_people_who_never_report_starts_nothing(host):
    junk(host)
    deliver(host, map(ham, range(60)), to=BOB)
    deliver(host, [ham("one")], to=ANN)
    assert silent(host) == (0, 0)


@pytest.mark.parametrize(
    "delivery", [{"age": 2 * DAY}, {"age": 15 * DAY}, {"fate": "refused"}, {"fate": "deferred"}], ids=str
)
def test_mail_that_is_too_new_too_old_or_undelivered_teaches_nothing(host, delivery):
    deliver(host.train(), map(ham, range(20)), **delivery)
    assert silent(host) == (0, 0)
    deliver(host, [ham(20)])
    assert silent(host) == (1, 0)


@pytest.mark.parametrize(("other", "is_ready"), [("ham", True), ("spam", False), (None, False)])
def test_in_a_trial_only_what_the_other_filter_let_through_has_been_in_an_inbox(start_host, other, is_ready):
    junk(host := start_host(action="observe"))
    deliver(host, map(ham, range(60)), other=other)
    host.settled()
    assert host.counts.is_ready == is_ready


def test_what_the_other_filter_has_junked_is_never_learned_as_ham(host):
    deliver(host.train(), [*map(ham, range(20)), *map(spam, range(5))], other="spam")
    assert silent(host) == (0, 5)


def test_it_can_be_turned_off(tmp_path):
    host = Host(tmp_path, learning={"silence": 0}).train()
    deliver(host, map(ham, range(20)))
    assert silent(host) == (0, 0)


@pytest.mark.parametrize("imported", [True, False])
@pytest.mark.parametrize("reader", [ANN, CAT], ids=["a reporter", "someone else"])
def test_two_reports_overturn_a_campaign_that_went_unreported(host, imported, reader):
    junk(host.train() if imported else host, 30)
    deliver(host, map(ham, range(250)))
    deliver(host, map(pitch, range(300)), to=reader)
    host.settled()
    assert not is_flagged(host, pitch(1000))
    host.report(pitch(1000), "spam", user(ANN))
    host.report(pitch(1001), "spam", user(BOB))
    host.settled()
    assert all(is_flagged(host, pitch(number)) for number in range(1002, 1030))
    assert not any(is_flagged(host, ham(f"new{n}")) for n in range(50))


def test_a_campaign_that_poses_as_a_newsletter_is_not_left_to_taste(host):
    bulk = functools.partial(pitch, fields="List-Unsubscribe: <mailto:off@example.org>\r\n")
    deliver(host.train(), [*map(ham, range(50)), *map(bulk, range(50))], to=CAT)
    deliver(host, [ham("other")])
    host.report(bulk(100), "spam", user(ANN))
    host.settled()
    assert not is_flagged(host, bulk(200))
    host.report(bulk(101), "spam", user(BOB))
    host.settled()
    assert is_flagged(host, bulk(200))
    assert host.fingerprint() == replayed(host.ledger)


def test_one_person_does_not_overturn_what_other_reporters_keep(host):
    for person in (ANN, BOB):
        junk(host.train(), by=person)
        deliver(host, (make(f"{person}{n}") for n in range(50) for make in (ham, pitch)), to=person)
    host.settled()
    for number in range(3):
        host.report(pitch(number), "spam", user(ANN))
    host.settled()
    assert not any(is_flagged(host, pitch(number)) for number in range(10, 30))


def notice(number):
    """A good message that a machine sends, in the site's words."""
    filler = " ".join(random.Random(number).choices(HAM_WORDS, k=14))
    text = f"The nightly transfer of run {number} has finished, and its log holds no warnings at all. {filler}"
    return message(text, "Nightly transfer", f"cron{number}@example.com")


@pytest.mark.parametrize(("between", "is_campaign"), [(5, True), (100, False)])
def test_two_reports_among_many_unreported_copies_must_come_close_together(host, between, is_campaign):
    junk(host.train())
    deliver(host, map(notice, range(200)))
    host.learner.policy.now = time.time() - DAY
    host.report(notice(1000), "spam", user(ANN))
    deliver(host, map(notice, range(200, 200 + between)), age=7 * DAY // 2)
    host.learner.policy.now = None
    host.report(notice(1001), "spam", user(BOB))
    host.settled()
    assert {is_flagged(host, notice(number)) for number in range(1002, 1030)} == {is_campaign}


def test_a_sample_says_how_much_mail_it_stands_for(host, monkeypatch):
    monkeypatch.setattr(sample, "SIZE", 400)
    chance, mail = random.Random(1), read(ham(0))
    now = time.time_ns() // sample.LOTS * sample.LOTS  # so that the seed decides the lots, and the clock does not
    for _ in range(4000):
        when = now - chance.randrange(4 * DAY * 10**9, 10 * DAY * 10**9)
        host.scored.append(history.encode(Scored(when, Envelope("http"), mail, Result(mail.id, "ham", 0.5, 0.0, 0.0))))
    host.learner.history_writer.flush()
    drawn = sample.draw(host.learner.history.database, 0, now)
    assert len(drawn) == 400
    assert sum(sample.stand_for(drawn).values()) == pytest.approx(4000, rel=0.15)


def test_spam_that_reporters_leave_in_their_inboxes_is_not_learned_as_ham(host):
    junk(host.train(), 3)
    deliver(host, [*map(ham, range(100)), *(spam(f"left{n}") for n in range(60))])
    assert silent(host)[False] == 100
    assert all(is_flagged(host, spam(f"new{n}")) for n in range(30))


def test_a_message_that_is_reported_or_forgotten_is_not_silent(host):
    deliver(host.train(), map(ham, range(3)))
    host.report(ham(0), "spam", user(ANN))
    host.forget(ham(1))
    assert silent(host) == (1, 0)


def test_a_message_whose_report_was_refused_is_not_silent(tmp_path):
    host = Host(tmp_path, learning={"daily_cap": 0.0001}).train()
    deliver(host, [ham(0)])
    with pytest.raises(CapReached):
        host.report(ham(0), "spam", user(ANN))
    assert silent(host) == (0, 0)


@pytest.mark.parametrize("request_", [ForgetReports(Selection(reporter=ANN)), Erase(ANN, dry_run=False)], ids=type)
def test_forgetting_or_erasing_a_person_takes_their_silence_out_at_once(host, request_):
    deliver(host.train(), map(ham, range(5)), to=BOB)
    before = host.settled()
    deliver(host, map(ham, range(5, 20)), to=ANN)
    assert silent(host) == (20, 0)
    host.ask(request_)
    assert host.counts.silent == (5, 0)
    assert host.settled() == before


def test_a_time_that_no_key_can_hold_still_selects_silence(host):
    deliver(host.train(), map(ham, range(5)))
    assert silent(host) == (5, 0)
    host.ask(ForgetReports(Selection(reporter=ANN, since=-1e11, until=1e11)))
    assert host.counts.silent == (0, 0)


def test_hosts_that_share_a_database_come_to_the_same_counts(tmp_path, postgres_server, monkeypatch):
    monkeypatch.setattr(sample, "SIZE", 50)
    url = postgres_server.new_database()
    one, other = (Host(tmp_path / name, database=url) for name in ("one", "other"))
    with contextlib.closing(one), contextlib.closing(other):
        for host, person in ((one, ANN), (other, BOB)):
            junk(host, by=person)
            deliver(host, (ham(f"{person}{n}") for n in range(40)), to=person)
            host.settled()
        assert one.settled() == other.settled()
        assert 40 <= sum(one.counts.silent) <= 50


def test_a_busy_history_keeps_a_sample_of_old_mail_within_its_limit(host, monkeypatch):
    monkeypatch.setattr(sample, "SIZE", 5)
    deliver(host.train(), map(ham, range(100)))
    deliver(host, map(ham, range(100, 145)), age=0)
    host.learner.history_writer.flush()
    host.learner.history.expire(14 * DAY, 50, spare_sample=True)
    assert len(list(host.learner.history)) == 50
    assert silent(host) == (5, 0)
