import base64
import binascii

import pytest

from filterd.doors.smtp.forwards import feedback_type, unwrap
from tests.mail.made_up import TOP, multipart, part

NOTE = part("text/plain", "This is spam.")
SPAM = b"Subject: Caf\xc3\xa9\r\n" + multipart("alternative", NOTE, part("text/html", "<p>Win"), boundary="cut-inner")
OTHER = b"Subject: Again\r\n\r\n-- \r\nWin\r\n\r\n"


@pytest.mark.parametrize(
    "attached",
    [
        part("message/rfc822", SPAM, "Content-Disposition: attachment"),
        part("Message/Global", SPAM),
        part("message/global", binascii.b2a_qp(SPAM), "Content-Transfer-Encoding: quoted-printable"),
        part("message/rfc822", base64.encodebytes(SPAM), "Content-Transfer-Encoding: base64"),
        part('application/octet-stream; name="Win.EML"', base64.encodebytes(SPAM), "Content-Transfer-Encoding: BASE64"),
        part("application/octet-stream", SPAM, 'Content-Disposition: attachment; filename="=?utf-8?b?w6kuZW1s?="'),
    ],
)
def test_an_attached_message_comes_out_byte_for_byte(attached):
    assert unwrap(TOP + multipart("mixed", NOTE, attached)) == [SPAM]


def test_several_messages_come_out_in_order():
    attached = part("message/rfc822", SPAM), part("message/rfc822", OTHER)
    assert unwrap(TOP + multipart("mixed", NOTE, *attached)) == [SPAM, OTHER]
    assert unwrap(TOP + multipart("digest", b"\r\n" + SPAM, b"\r\n" + OTHER)) == [SPAM, OTHER]


def test_a_message_attached_to_the_attached_one_stays_inside_it():
    carrier = b"Subject: Fwd\r\n" + multipart("mixed", part("message/rfc822", OTHER), boundary="deeper")
    assert unwrap(TOP + multipart("mixed", part("message/rfc822", carrier))) == [carrier]


def test_a_forward_may_be_nothing_but_the_message():
    assert unwrap(TOP + part("message/rfc822", SPAM)) == [SPAM]


def test_an_inline_forward_has_nothing_to_unwrap():
    raw = TOP + multipart("mixed", part("text/plain", OTHER), part("message/rfc822", ""))
    assert (unwrap(raw), feedback_type(raw)) == ([], None)


@pytest.mark.parametrize("kind", ["abuse", "Fraud", "not-spam"])
def test_an_abuse_report_gives_its_type_and_its_message(kind):
    report = part("message/feedback-report", f"User-Agent: Example/1\r\nFeedback-Type: {kind}\r\nVersion: 1\r\n")
    raw = TOP + multipart("report", NOTE, report, part("message/rfc822", SPAM))
    assert (unwrap(raw), feedback_type(raw)) == ([SPAM], kind.lower())


@pytest.mark.parametrize(
    "value", ["(abuse) not-spam", "not-spam(abuse)", "(a (b) abuse)\r\n\tNot-Spam (c)", "(a\\) abuse) not-spam"]
)
def test_comments_and_folds_are_no_part_of_the_feedback_type(value):
    report = part("message/feedback-report", f"Feedback-Type: {value}\r\nVersion: 1\r\n")
    assert feedback_type(TOP + multipart("report", NOTE, report)) == "not-spam"
