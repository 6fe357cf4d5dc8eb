import pytest

from filterd.control.requests import Backup, Erase, Erased, Search
from filterd.learner.erasure import Person
from filterd.values import user
from tests.support.host import Host, replayed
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


@pytest.mark.parametrize("address", ["leaver@bücher.example", "leaver@xn--bcher-kva.example"])
def test_an_international_domain_names_a_person_in_both_spellings(address):
    assert Person(address).named_in("leaver@Bücher.example") and Person(address).named_in(
        "leaver@xn--bcher-kva.example"
    )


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
    host.learner.follower.save()

    learned = host.fingerprint()
    assert host.ask(Erase(ADDRESS, dry_run=True)) == Erased(reports=4, messages=2, choices=1)
    assert host.fingerprint() == learned
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=4, messages=2, choices=1)

    stored = b"".join(path.read_bytes() for path in host.settings.state.iterdir())
    stored += b"".join(row[0] for row in host.ledger.database.query("SELECT excerpt FROM excerpts"))
    assert b"agenda" in stored
    assert [
        word for word in (b"leaver", b"quince", b"medlar", b"damson", b"bullace", b"greengage") if word in stored
    ] == []
    assert host.fingerprint() == before == replayed(host.ledger)
    assert len(host.ask(Search())) == 1


def test_an_address_in_hidden_text_is_erased(host):
    raw = f"Subject: Offers\r\nContent-Type: text/html\r\n\r\n<p hidden>For {ADDRESS}</p>Damsons".encode()
    host.score(raw)
    host.report(raw, "ham")
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=1, messages=1)


def test_a_blind_copy_is_found_after_the_history_has_let_it_go(host):
    host.score(message("damson"), recipients=(ADDRESS,), age=100 * 86400)
    host.report(message("damson"), "ham")
    host.learner.maintenance.trim_history()
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=1, messages=0)


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("Leaver+lists@example.org", ADDRESS),
        ("leaver@xn--bcher-kva.example", "leaver@bücher.example"),
        ("leaver@bu\u0308cher.example", "leaver@xn--bcher-kva.example"),
        ('"leaver"@example.org.', ADDRESS),
    ],
)
def test_a_recipient_who_was_cut_from_the_history_is_erased_in_any_spelling(host, written, asked):
    host.score(message("damson"), recipients=(*(f"colleague{n}@example.net" for n in range(1000)), written))
    host.report(message("damson"), "ham")
    [seen] = host.ask(Search())
    assert written not in seen.scored.envelope.recipients
    assert host.ask(Erase("stayer@example.org", dry_run=True)) == Erased(reports=0, messages=0)
    assert host.ask(Erase(asked, dry_run=True)) == Erased(reports=1, messages=1)
    host.learner.history.delete([seen.scored.time])
    assert host.ask(Erase(asked, dry_run=False)) == Erased(reports=1, messages=0)


def test_erase_reaches_what_an_interrupted_backup_has_left(host):
    host.report(message("damson", sender=ADDRESS), "ham")
    host.ask(Backup("transfer.1.tmp"))
    host.ask(Erase(ADDRESS, dry_run=False))
    assert not [path for path in host.settings.state.iterdir() if b"damson" in path.read_bytes()]


def test_erase_reaches_the_file_from_before_a_move_to_postgresql(tmp_path, postgres_server):
    before = Host(tmp_path).train(1)
    before.report(message("damson", sender=ADDRESS), "ham")
    before.close()
    Host(tmp_path, database=postgres_server.new_database()).ask(Erase(ADDRESS, dry_run=False))
    assert not [path for path in tmp_path.iterdir() if b"damson" in path.read_bytes()]
    assert Host(tmp_path).counts.reports == (1, 1)


def test_a_shared_history_that_was_turned_off_is_still_erased_and_still_expires(tmp_path, postgres_server):
    url = postgres_server.new_database()
    before = Host(tmp_path, database=url)
    before.score(message("damson", sender=ADDRESS))
    before.score(ham(), age=100 * 86400)
    before.close()
    host = Host(tmp_path, database=url, history={"enabled": False})
    assert host.ask(Erase(ADDRESS, dry_run=False)).messages == 1
    host.learner.maintenance.trim_history()
    assert host.ledger.database.query("SELECT count(*) FROM details") == [(0,)]


def test_erasing_a_stranger_leaves_a_snapshot(host):
    host.train(1).learner.follower.save()
    host.ask(Erase(ADDRESS, dry_run=False))
    assert (host.settings.state / "snapshot").exists()


@pytest.mark.parametrize("asked", [ADDRESS, "old.name@example.net"])
def test_erase_finds_a_person_under_every_login_and_alias(start_host, asked):
    host = start_host()
    host.report(message("damson"), "spam", user("lv"))
    host = start_host(
        people={"domains": ["example.org", "localhost"], "aliases": {ADDRESS: ["lv", "old.name@example.net"]}}
    )
    host.report(message("medlar", sender="old.name@example.net"), "ham", user("stayer"))
    host.report(message("bullace"), "spam", user("leaver"))
    host.score(message("quince"), recipients=("leaver@localhost",))
    assert host.ask(Erase("leaver+one@example.org", dry_run=True)) == Erased(reports=0, messages=0)
    assert host.ask(Erase(asked, dry_run=False)) == Erased(reports=3, messages=1, choices=3)


def test_without_settings_a_login_is_erased_with_its_address_but_not_with_an_outside_namesake(host):
    host.report(message("damson"), "spam", user("leaver"))
    host.score(message("medlar"), recipients=("stayer@example.org",))
    assert host.ask(Erase("leaver@example.net", dry_run=False)) == Erased(reports=0, messages=0)
    assert host.ask(Erase(ADDRESS, dry_run=False)) == Erased(reports=1, messages=0, choices=1)
