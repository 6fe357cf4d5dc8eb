import pytest

from filterd.learner.erasure import Person
from filterd.requests import Erase, Erased, Search
from filterd.values import user
from tests.support.host import replayed
from tests.support.mail import ham, message

ADDRESS = "leaver@example.org"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("to: <Leaver@Example.ORG>", True),
        ("write to leaver+lists@example.org.", True),
        ("cleaver@example.org", False),
        ("leaver@example.org.example", False),
        ("leaver@example.organic", False),
    ],
)
def test_only_the_whole_address_names_a_person(text, named):
    assert Person(ADDRESS).named_in(text) == named


def test_erase_leaves_nothing_of_a_persons_mail_in_any_file(host):
    host.train(5).score(ham())
    before = host.fingerprint()
    sent, received, blind, reported, forgotten = (
        message("quince " * 400, sender=ADDRESS),
        message("medlar", to=ADDRESS),
        message("damson"),
        message("bullace"),
        message("greengage", sender=ADDRESS),
    )
    host.score(sent)
    host.score(blind, recipients=(ADDRESS,))
    for raw in (sent, received, blind, forgotten):
        host.report(raw, "ham")
    host.report(reported, "spam", user(ADDRESS))
    host.forget(forgotten)
    host.desk.follower.save()

    taught = host.fingerprint()
    assert host.ask(Erase(ADDRESS, dry_run=True)) == Erased(reports=4, messages=2)
    assert host.fingerprint() == taught
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=4, messages=2)

    stored = b"".join(path.read_bytes() for path in host.settings.state.iterdir())
    stored += b"".join(row[0] for row in host.ledger.database.query("SELECT excerpt FROM excerpts"))
    assert b"agenda" in stored
    assert [
        word for word in (b"leaver", b"quince", b"medlar", b"damson", b"bullace", b"greengage") if word in stored
    ] == []
    assert host.fingerprint() == before == replayed(host.ledger)
    assert len(host.ask(Search())) == 1


def test_a_blind_copy_is_found_after_the_history_has_let_it_go(host):
    host.score(message("damson"), recipients=(ADDRESS,), age=100 * 86400)
    host.report(message("damson"), "ham")
    host.desk.trim_history()
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=1, messages=0)
