import pytest

from filterd.control.requests import Erase, Learn, Search
from filterd.errors import NotFound
from filterd.mail.read import read
from filterd.values import ADMIN, user
from tests.support.mail import message

BODY = "--a\r\n\r\ncheap pills\r\n--a--\r\n--b\r\n\r\nminutes from clerk@example.org\r\n--b--"
SEEN, TWIN = (message(BODY, fields=f"Content-Type: multipart/mixed; boundary={mark}\r\n") for mark in "ab")
STUFFED = b"Keywords: agenda minutes budget\r\n" + SEEN
DELIVERED = b"X-Added-Later: by delivery\r\n" + SEEN
ID, ANN = read(SEEN).id, user("ann@example.com")


def learned(host):
    [entry] = host.ledger.live(host.ledger.head())
    return entry.report.id, entry.excerpt


def as_read(raw):
    return read(raw).id, read(raw).excerpt


@pytest.mark.parametrize("history", [[TWIN], [STUFFED], [STUFFED, SEEN, TWIN, STUFFED]])
def test_a_report_learns_its_own_bytes_and_not_a_twin_in_the_history(host, history):
    assert {host.score(raw) for raw in history} == {ID}
    host.report(SEEN, "spam", ANN)
    assert learned(host) == as_read(SEEN)


def test_a_delivered_copy_learns_what_was_scored_among_twins(host):
    for raw in (SEEN, TWIN, STUFFED, SEEN.replace(b"To: reader@example.com\r\n", b"")):
        host.score(raw)
    host.report(DELIVERED, "spam", ANN)
    assert learned(host) == as_read(SEEN)


@pytest.mark.parametrize(("twin", "label"), [(TWIN, "ham"), (TWIN, "spam"), (STUFFED, "ham")])
def test_a_twin_in_the_ledger_gives_way_and_comes_back_with_its_own_text(host, twin, label):
    host.import_([(twin, label)])
    before = host.fingerprint()
    assert host.report(SEEN, "spam", ANN).changed
    assert learned(host) == as_read(SEEN)
    host.crash()
    host.forget(SEEN, ANN)
    assert (learned(host), host.fingerprint()) == (as_read(twin), before)


def test_a_report_by_id_learns_the_twin_that_the_reporter_is_known_to_have_seen_or_none(host):
    host.score(SEEN, recipients=("Ann@example.com",))
    host.score(TWIN, recipients=("bob@example.com",))
    with pytest.raises(NotFound, match="report the message itself"):
        host.ask(Learn(ID, "spam", ADMIN))
    host.ask(Learn(ID, "spam", ANN))
    assert learned(host) == as_read(SEEN)
    host.forget(SEEN)
    host.ask(Learn(ID, "spam", ADMIN, scored_at=host.ask(Search())[1].scored.time))
    assert learned(host) == as_read(SEEN)
    host.ask(Learn(ID, "ham", ADMIN))
    assert learned(host) == as_read(SEEN), "correcting oneself is about the same message"


def test_erasing_finds_a_person_in_a_twin_that_does_not_count(host):
    host.report(TWIN, "ham", ANN)
    host.report(SEEN, "spam")
    assert host.ask(Erase("clerk@example.org", dry_run=False)).reports == 1
