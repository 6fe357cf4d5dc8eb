"""From a user's report to the verdict of their own later mail."""

import pytest

from filterd.control.requests import Forget, ForgetReports, Learn, ListPersonal, Selection
from filterd.errors import CapReached, Refused
from filterd.mail.read import read
from filterd.policy.decision import Arrival, decide
from filterd.policy.scorer import Scorer
from filterd.values import ADMIN, ANONYMOUS, UNIT, Envelope, Rank, Scored, user
from tests.support.mail import ham, spam

ANN, BOB, SHOP = "ann@example.com", "bob@example.com", "shop@example.org"
NEWSLETTER = "List-Unsubscribe: <https://example.org/leave>\r\n"
LIST = f"List-Id: <tea.example.org>\r\nList-Post: <mailto:tea@example.org>\r\n{NEWSLETTER}"
PEOPLE = {"domains": ["example.com", "localhost"], "aliases": {ANN: ["asmith", "ann.smith@example.org"]}}


def scorer(host):
    return Scorer(host.settings, host.counts, host.learner.personal.table)


def result(host, raw, *recipients, is_proven=False):
    return scorer(host).check(read(raw), Envelope("http", recipients=recipients, is_proven=is_proven))


def junk(host, times=2, reporter=ANN, **options):
    for seed in range(times):
        host.report(ham(seed, **{"sender": SHOP} | options), "spam", user(reporter))


def is_junked(host, person=ANN, **options):
    return result(host, ham("later", **{"sender": SHOP} | options), person).verdict == "spam"


def test_two_reports_junk_a_sender_for_the_reporter_alone_and_one_rescue_reverses_that(host):
    junk(host.train(), times=1)
    assert not is_junked(host), "one may be a slip"
    junk(host)
    assert is_junked(host) and not is_junked(host, BOB) and not is_junked(host, sender="other@example.org")
    assert result(host, ham("later", sender=SHOP), ANN, BOB).verdict != "spam"
    host.report(ham("rescued", sender=SHOP), "ham", user(ANN))
    assert not is_junked(host)
    host.forget(ham("rescued", sender=SHOP), user(ANN))
    assert is_junked(host)


def test_one_report_junks_a_newsletter_even_before_the_model_is_ready(host):
    junk(host, times=1, sender="Shop <shop+1@example.org>", fields=NEWSLETTER)
    assert is_junked(host, "Ann+shops@Example.com", sender="Sale! <SHOP+2@example.org>", fields=NEWSLETTER)


def test_a_long_header_hides_neither_a_newsletter_nor_a_lists_own_address(host):
    hops = "".join(f"X-Hop-{n}: {'word ' * 40}\r\n" for n in range(40))
    junk(host, times=1, fields=hops + NEWSLETTER)
    junk(host, sender="Cy <tea@example.org>", fields=hops + LIST)
    assert is_junked(host, fields=hops + NEWSLETTER)
    assert not is_junked(host, sender="Di <tea@example.org>", fields=hops + LIST)


def test_one_forgery_does_not_junk_a_colleague_while_the_model_has_seen_only_spam(host):
    for seed in range(8):
        host.report(spam(seed), "spam", user(BOB))
    host.report(spam("forged", sender=SHOP), "spam", user(ANN))
    assert not is_junked(host)


@pytest.mark.parametrize(
    ("author", "other"),
    [
        ("Cy <cy@example.net>", "Di <di@example.net>"),
        ('"Cy via Tea" <tea@example.org>', '"Di via Tea" <tea@example.org>'),
        ("Cy <tea@example.org>", "Di <tea@example.org>"),
        ("Cy via Relay <relay+cy@example.org>", "Di via Relay <relay+di@example.org>"),
    ],
)
def test_on_a_list_it_is_the_author_who_is_junked(host, author, other):
    junk(host, sender=author, fields=LIST)
    assert is_junked(host, sender=author, fields=LIST) and not is_junked(host, sender=other, fields=LIST)


def test_a_rescue_helps_only_with_proof_and_only_the_address_that_is_proven(host):
    host.train().report(ham(sender=SHOP), "ham", user(ANN))
    later, posing = spam("later", sender=SHOP), spam("later", sender=f"=?utf-8?q?=3C{SHOP}=3E?= <thief@example.net>")
    assert result(host, later, ANN, is_proven=True).verdict == "ham"
    assert result(host, later, ANN).verdict == result(host, later, BOB, is_proven=True).verdict == "spam"
    assert result(host, posing, ANN, is_proven=True).verdict == "spam"


@pytest.mark.parametrize(
    "undo",
    [
        lambda id: Forget(id, user(ANN), own_only=True),
        lambda id: Forget(id, ADMIN),
        lambda id: ForgetReports(Selection(reporter=ANN)),
        lambda id: ForgetReports(Selection(since=1)),
    ],
)
def test_taking_the_report_back_undoes_the_choice(host, undo):
    junk(host, times=1, fields=NEWSLETTER)
    id = read(ham(0, sender=SHOP, fields=NEWSLETTER)).id
    for other in (Selection(reporter=BOB), Selection(imported="first"), Selection(until=1)):
        host.ask(ForgetReports(other))
    host.ask(Forget(id, user(BOB), own_only=True))
    assert is_junked(host, fields=NEWSLETTER)
    host.ask(undo(id))
    assert not is_junked(host, fields=NEWSLETTER)


def test_a_choice_holds_past_the_daily_cap_and_against_the_administrators_label(start_host):
    host = start_host(learning={"daily_cap": 0.0001}).train()
    with pytest.raises(CapReached, match="own mail"):
        host.report(spam(sender=SHOP, subject="agenda"), "ham", user(ANN))
    host.report(issue := ham(sender=SHOP, fields=NEWSLETTER), "ham")
    with pytest.raises(Refused, match="own mail"):
        host.report(issue, "spam", user(BOB))
    assert result(host, spam("later", sender=SHOP), ANN, is_proven=True).verdict == "ham"
    assert is_junked(host, BOB, fields=NEWSLETTER)
    host.forget(issue, user(BOB))
    assert not is_junked(host, BOB, fields=NEWSLETTER)


def test_a_report_by_id_and_by_login_is_the_persons(start_host):
    host = start_host(people={"domains": ["example.com"]})
    host.ask(Learn(host.score(ham(sender=SHOP, fields=NEWSLETTER)), "spam", user("ann")))
    assert is_junked(host, fields=NEWSLETTER)


@pytest.mark.parametrize("reporter", [ANN, "ann"])
def test_nobody_junks_their_own_address_but_a_namesake_can_be_junked(host, reporter):
    for sender in (ANN, "ann@example.org"):
        junk(host, reporter=reporter, sender=sender)
    assert not is_junked(host, sender=ANN) and is_junked(host, sender="ann@example.org")


@pytest.mark.parametrize("earlier", ["ann@localhost", "asmith"])
def test_choices_and_reports_outlast_settings_that_say_who_is_who(start_host, earlier):
    host = start_host()
    junk(host, reporter=earlier)
    host.report(ham(sender="club@example.org"), "ham", user(earlier))
    host = start_host(people=PEOPLE)
    assert is_junked(host) and len(host.reports(reporter=ANN)) == 3
    junk(host, sender="club@example.org")
    assert is_junked(host, sender="club@example.org"), "the latest word counts"
    assert host.forget(ham(0, sender=SHOP), user(ANN)).changed and not is_junked(host)
    assert host.ask(ForgetReports(Selection(reporter="ann"))) and not host.reports()
    assert not host.ask(ListPersonal(earlier)) and not host.ask(ListPersonal(ANN))


def test_a_persons_names_share_one_daily_cap_and_one_place_on_the_ignore_list(start_host):
    host = start_host(people=PEOPLE, learning={"daily_cap": 1, "ignore": ["bob"]}).train()
    with pytest.raises(CapReached):
        for seed, name in enumerate([ANN, "ann", "ann+x@localhost", "asmith"] * 20):
            host.report(spam(seed), "ham", user(name))
    assert 0 < sum(each.weight for each in host.reports() if each.reporter.rank == Rank.USER) <= UNIT
    with pytest.raises(Refused, match="ignore"):
        host.report(spam(), "spam", user("bob+x@localhost"))


def test_only_named_users_have_choices(host):
    for reporter in (ADMIN, ANONYMOUS):
        host.report(ham(sender=SHOP), "spam", reporter)
    assert not any(host.ask(ListPersonal(name)) for name in (ADMIN.name, ANONYMOUS.name))


def test_a_choice_gets_no_mail_refused_and_saves_no_spam_from_that(start_host):
    host = start_host(action="reject", thresholds={"spam": 5.05, "reject": 5}).train()
    junk(host)

    def fate(raw):
        scored = Scored(0, Envelope("smtp", recipients=(ANN,)), read(raw), result(host, raw, ANN))
        return scored.result.verdict, decide(host.settings, scored, Arrival()).action

    assert fate(ham("later", sender=SHOP)) == ("spam", "accept")
    assert fate(spam("later", sender=SHOP)) == ("spam", "reject")


def test_the_personal_clue_comes_first_and_the_clues_still_add_up(host):
    junk(host.train())
    explanation = scorer(host).explain(read(ham("later", sender=SHOP)), Envelope("http", recipients=(ANN,)))
    assert explanation.clues[0].text == explanation.personal == "junked this sender twice"
    assert explanation.clues[0].evidence > 0
    assert sum(clue.evidence for clue in explanation.clues) == pytest.approx(explanation.evidence, abs=1e-4)
