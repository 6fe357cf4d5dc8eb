import pytest

from filterd.mail.header import header_end
from filterd.mail.read import read
from filterd.mail.stamp import stamp
from filterd.policy.other_filters import is_verdict_field, verdict_fields

OURS = b"X-Filterd: ham\r\n"
MBOX = b"From desk@example.com Thu May  1 09:00:00 2025\r\n"


@pytest.mark.parametrize(
    ("raw", "stamped"),
    [
        (b"A: 1\r\n\r\nX-Spam-Flag: body\r\n", OURS + b"A: 1\r\n\r\nX-Spam-Flag: body\r\n"),
        (
            b"x-SPAM-status\t: No,\r\n\tscore=0\r\nA: 1\r\nX-Filterd:ham\r\nX-Spam-Level:\r\n\r\nB",
            OURS + b"A: 1\r\n\r\nB",
        ),
        (b"A: 1\nX-Spam-Flag: NO\n\nB\n", OURS + b"A: 1\n\nB\n"),
        (b"A: 1\r\nbroken\r\nX-Spam-Flag: NO\r\n\r\nB", OURS + b"A: 1\r\nbroken\r\n\r\nB"),
        (
            b"A: 1\r\n X-Spam-Flag: NO\r\nX-Spam-Flagged: 1\r\n",
            OURS + b"A: 1\r\n X-Spam-Flag: NO\r\nX-Spam-Flagged: 1\r\n",
        ),
        (b"A: 1\r\nX-Spam-Flag: NO", OURS + b"A: 1\r\n"),
        (b"\r\nX-Spam-Flag: body\r\n", OURS + b"\r\nX-Spam-Flag: body\r\n"),
        (b" ; id=forged\r\nA: 1\r\n\r\nB", OURS + b"\r\n ; id=forged\r\nA: 1\r\n\r\nB"),
        (b"Only text\r\n", OURS + b"\r\nOnly text\r\n"),
        (MBOX + b"X-Spam-Flag: NO\r\nA: 1\r\n\r\nB", MBOX + OURS + b"A: 1\r\n\r\nB"),
        (b"From : desk@example.com\r\n\r\nB", OURS + b"From : desk@example.com\r\n\r\nB"),
        (b"\xef\xbb\xbfX-Spam-Flag: NO\r\nA: 1\r\n\r\nB", OURS + b"\xef\xbb\xbfA: 1\r\n\r\nB"),
        (b"", OURS),
    ],
)
def test_only_verdict_fields_change(raw, stamped):
    assert b"".join(stamp(raw, OURS)) == stamped


def test_no_verdict_field_survives_in_a_huge_header():
    raw = b"A: 1\r\n 2\r\nX-Spam-Flag:\r\n NO\r\n" * 20_000 + b"\r\nB"
    assert b"".join(stamp(raw, OURS)) == OURS + b"A: 1\r\n 2\r\n" * 20_000 + b"\r\nB"


@pytest.mark.parametrize(
    "top", [b"", MBOX, b"\xef\xbb\xbf", b"A: 1\n", b"\rbroken\r\n \r\n", b"A: 1\r\n" * 20_000], ids=len
)
@pytest.mark.parametrize("name", ["X-SPAM", "x-filterd ", "X-Spam-Flag"])
def test_a_verdict_field_is_found_anywhere_in_the_header_and_not_in_the_body(top, name):
    assert verdict_fields(top + b"%b: NO\r\n\r\nB" % name.encode()) == {name: 1}
    assert verdict_fields(top + b"A: 1\r\n\r\n%b: NO\r\n" % name.encode()) == {}


def test_the_body_is_not_copied():
    raw = b"X-Spam-Flag: NO\r\n\r\nbody"
    assert stamp(raw, OURS)[-1].obj is raw


@pytest.mark.parametrize("raw", [b"Subject: Hi\r\n\r\nB", b" by mx\r\nSubject: Hi\r\n\r\nB", b"Only text", MBOX + b"B"])
def test_a_stamped_message_keeps_its_id(raw):
    assert read(b"".join(stamp(raw, OURS))).id == read(raw).id


def test_verdict_fields_are_known_in_any_case():
    names = ["X-SPAM-FLAG", "x-filterd ", "X-Spam-Score", "X-Spam-Flagged", "Subject"]
    assert [is_verdict_field(name) for name in names] == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("header", "body"),
    [(b"A: 1\r\n\r\n", b"B\n\nC"), (b"A: 1\n\n", b"B\r\n\r\n"), (b"\r\n", b"\r\nB"), (b"A: 1\r\n", b""), (b"", b"")],
)
def test_the_header_ends_after_the_first_empty_line(header, body):
    assert header_end(header + body) == len(header)
