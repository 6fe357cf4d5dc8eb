"""What one user's dislikes do to the shared model."""

import pytest

from filterd.control.requests import Rebuild
from filterd.values import ADMIN, user
from tests.support.host import Host
from tests.support.mail import ham, spam

ANN, BOB, SHOP = user("ann@example.com"), user("bob@example.com"), "shop@example.org"
NEWSLETTER = "List-Unsubscribe: <https://example.org/leave>\r\n"


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path, learning={"daily_cap": 1000}).train()
    host.import_([(ham(f"kept{n}", sender=SHOP), "ham") for n in range(2)])
    host.ask(Rebuild())
    return host


def weight(host, raw, reporter):
    id = host.report(raw, "spam", reporter).id
    return next(report.weight for report in host.reports() if report.id == id)


@pytest.mark.parametrize("options", [{"sender": SHOP}, {"sender": "new@example.org", "fields": NEWSLETTER}])
def test_junking_a_wanted_sender_or_a_newsletter_moves_no_evidence_even_after_a_rebuild(host, options):
    issues = [ham(n, **options) for n in range(41)]
    before = list(map(host.evidence, issues))
    for raw in issues[:40]:
        host.report(raw, "spam", ANN)
    assert list(map(host.evidence, issues)) == pytest.approx(before, abs=0.2)
    host.ask(Rebuild())
    assert list(map(host.evidence, issues)) == pytest.approx(before, abs=0.2)


def test_a_user_does_not_bear_out_their_own_reports_of_plain_ham(host):
    weights = [weight(host, ham(n, sender=f"{n}@example.org"), ANN) for n in range(4)]
    assert weights[0] and not any(weights[1:])
    assert weight(host, ham(5, sender="5@example.org"), BOB)


def test_a_second_report_of_a_sender_shows_that_the_first_was_taste(host):
    for n in range(2):
        host.report(ham(n, sender="new@example.org"), "spam", ANN)
    assert [report.weight for report in host.reports(reporter=ANN.name)] == [0, 0]


@pytest.mark.parametrize("other", [BOB, ADMIN])
def test_someone_who_agrees_makes_it_more_than_taste(host, other):
    issue = ham(sender="new@example.org", fields=NEWSLETTER)
    assert not weight(host, issue, ANN) and not weight(host, issue, ANN)
    assert weight(host, issue, other) and host.evidence(issue) > host.counts.threshold


def test_spam_that_forges_a_wanted_sender_is_learned(host):
    assert all(weight(host, spam(n, sender=SHOP), ANN) for n in range(3))
