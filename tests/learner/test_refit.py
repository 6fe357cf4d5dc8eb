import random

import pytest

from filterd.errors import Unavailable
from filterd.learner import refit
from filterd.values import user
from tests.support.host import Host, fingerprint, refitted, replayed
from tests.support.mail import COMMON_WORDS, ham, message, spam

LABELLED = [*((ham(n), "ham") for n in range(40)), *((spam(n), "spam") for n in range(25))]


def test_the_order_of_reports_makes_no_difference(tmp_path):
    found = set()
    for seed, labelled in enumerate([LABELLED, LABELLED[::-1], random.Random(1).sample(LABELLED, len(LABELLED))]):
        host = Host(tmp_path / str(seed))
        for raw, label in labelled:
            host.report(raw, label)
        host.settled()
        found.add((hash(bytes(host.counts.table.buffer)), host.counts.calibration))
    assert len(found) == 1


def test_a_report_that_is_taken_back_after_a_fit_leaves_no_trace(host):
    before = host.train().settled()
    host.report(message("a new kind of pitch"), "spam")
    assert host.settled() != before
    host.forget(message("a new kind of pitch"))
    assert host.settled() == before


@pytest.mark.parametrize("other_spam", [0, 30])
def test_one_slip_does_not_outweigh_a_hundred_good_messages_like_it(host, other_spam):
    def notice(number):
        return message(f"The crawler has finished run {number}, and all schedules were parsed.", "Crawler status")

    host.import_([*((notice(n), "ham") for n in range(100)), *((spam(n), "spam") for n in range(other_spam))])
    host.report(notice(100), "spam", user("ann"))
    assert host.evidence(notice(101)) < host.counts.threshold
    host.settled()
    assert host.evidence(notice(101)) < 0


def test_reports_that_come_or_go_during_a_fit_count_as_they_should(host, monkeypatch):
    host.train(12).settled()
    host.report(spam("first"), "spam")
    real = refit.fit

    def interrupted(*arguments):
        host.forget(ham("t3"))
        host.report(spam("t4"), "ham")
        host.report(spam("second"), "spam")
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(refit, "fit", interrupted)
        host.settled()
    assert host.fingerprint() == replayed(host.ledger)
    assert host.settled() == refitted(host.ledger)


def test_a_report_that_leaves_the_window_has_its_first_weight_again(host, monkeypatch):
    monkeypatch.setattr(refit, "WINDOW", 5)
    host.train(5).settled()
    host.close()
    host.start()
    host.import_([(message(word), "ham") for word in COMMON_WORDS])
    assert host.settled() == refitted(host.ledger)
    assert len(host.learner.follower.fitted) == 10


def test_the_snapshot_keeps_the_fit(host, monkeypatch):
    host.train().settled()
    before = bytes(host.counts.buffer)
    host.close()
    monkeypatch.delattr(refit, "fit")
    host.start()
    assert (bytes(host.counts.buffer) == before) is True


def test_a_start_from_an_older_snapshot_has_the_last_fit_at_once(host):
    host.train(12).learner.follower.save()
    before = host.train().settled()
    host.crash()
    assert fingerprint(host.counts.buffer) == before


def test_a_fit_that_fails_changes_nothing(host, monkeypatch):
    host.train().settled()
    host.report(spam("new"), "spam")
    before = host.evidence(spam())

    def fail(*arguments):
        raise Unavailable("the ledger is away")

    monkeypatch.setattr(host.ledger, "confirm", fail)
    with pytest.raises(Unavailable):
        host.learner.refitter.run()
    assert host.evidence(spam()) == before
