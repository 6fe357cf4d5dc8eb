import pytest

from filterd.config import Settings
from filterd.mail.read import read
from filterd.policy.decision import Arrival, decide
from filterd.values import Envelope, Result, Scored
from tests.support.mail import spam


def decision(action="headers", verdict="spam", score=7.1, recipient="reader@example.com", **arrival):
    result = Result("abc", verdict, 0.99812, 2.0, score)
    scored = Scored(0, Envelope("smtp", recipients=(recipient,)), read(spam()), result)
    return decide(Settings(action=action), scored, Arrival(**arrival))


def test_the_verdict_fields():
    own = b"X-Filterd: spam; probability=0.9981; id=abc\r\n"
    assert decision().header() == (
        b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.1 required=5.0\r\nX-Spam-Level: *******\r\n" + own
    )
    passed = decision(verdict="ham", score=-3.0)
    assert passed.fields[:2] == [("X-Spam-Status", "No, score=-3.0 required=5.0"), ("X-Spam-Level", "")]
    assert decision("observe").header() == own


@pytest.mark.parametrize(
    ("action", "score", "recipient", "expected"),
    [
        ("reject", 10, "reader@example.com", "reject"),
        ("reject", 9.9, "reader@example.com", "accept"),
        ("headers", 50, "reader@example.com", "accept"),
        ("reject", 50, "Postmaster", "accept"),
        ("reject", 50, "abuse@example.com", "accept"),
    ],
)
def test_only_clear_spam_is_rejected_and_only_on_request(action, score, recipient, expected):
    assert decision(action, score=score, recipient=recipient).action == expected


def test_spam_that_is_already_queued_is_only_tagged():
    queued = decision("reject", score=50, sign_of_queueing=lambda: "it comes by LMTP")
    assert (queued.action, queued.reply, queued.withheld) == ("accept", "", "it comes by LMTP")


def test_an_observer_leaves_the_fields_of_the_other_filter_however_many():
    came = {"x-filterd": 1, "x-spam-flag": 250}
    observed = decision("observe", verdict_fields=came)
    assert (observed.action, observed.removals) == ("accept", {"x-filterd": 1})
    assert decision(verdict_fields=came).reply.startswith("550 5.7.1 Too many")
