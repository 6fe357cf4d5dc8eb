import base64
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.mail.read import read
from tests.mail.made_up import TOP, excerpt, part, shown
from tests.support.generate import generate
from tests.support.mail_properties import PIECES, check

ARRIVED = b"Received: from out.example.com (out.example.com [203.0.113.9])\r\n\tby mx.example.org; 1 May 2025\r\n"
DATED = b"Message-ID: <1@example.com>\r\nDate: Thu, 1 May 2025 09:00:00 +0000\r\n"
LETTER = ARRIVED + TOP + DATED + b"\r\nFrom here on:\r\n>From there\r\n" + b"x" * 1500 + b"\r\n"
DELIVERY = (
    b"Return-Path: <desk@example.com>\r\nX-Original-To: me@example.org\r\nDelivered-To: me@example.org\r\n"
    b"Received: from mx.example.org\r\n\tby imap.example.org with LMTP id 5\r\n"
    b"Received: from localhost (localhost [127.0.0.1])\r\n\tby mx.example.org (Postfix)\r\n"
    b"Received: from filter (unknown [IPv6:::1])\r\nReceived: from filter (filter [10.0.0.4])\r\n"
    b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.1\r\nX-Filterd: spam\r\n"
)
FLAGS = b"X-IMAPbase: 1 2\r\nX-UID: 1\r\nStatus: RO\r\nX-Keywords: Junk\r\nContent-Length: 9\r\n"


def test_the_id_never_changes():
    # printf 'FrontDesk<desk@example.com\nHello\nTeaatfour?' | sha256sum
    assert read(TOP + b"\r\nTea at four?\r\n").id == "495890ebcc4db49f1767964b5e73e192"


@pytest.mark.parametrize(("old", "new"), [(b"desk@", b"neil@"), (b"Hello", b"Hullo"), (b"there", b"where")])
def test_another_author_subject_or_body_is_another_id(old, new):
    assert read(LETTER.replace(old, new)).id != read(LETTER).id


def test_the_end_of_a_large_body_counts_for_the_id():
    assert read(LETTER + b"a" * 300_000 + b"b").id != read(LETTER + b"a" * 300_000 + b"c").id


@pytest.mark.parametrize("raw", [LETTER, generate(1, 1000, True), generate(2, 40_000, False)], ids=len)
@pytest.mark.parametrize(
    "save",
    [
        lambda raw: raw.replace(b"\r\n", b"\n"),
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"From desk@example.com  Thu May  1 09:00:00 2025\n" + raw + b"\n",
        lambda raw: re.sub(rb"(?m)^[A-Z][\w-]+:", lambda name: name[0].upper(), raw, count=12),
        lambda raw: raw.replace(b"\nSubject:", b"\nSubject :"),
        lambda raw: re.sub(rb"(?m)^(>*From )", rb">\1", raw),
        lambda raw: re.sub(rb"(?m)^([^\r\n]{998})(?=[^\r\n])", rb"\1\r\n ", raw),
        lambda raw: DELIVERY + raw.replace(b"\r\n\r\n", b"\r\n" + FLAGS + b"\r\n", 1),
    ],
    ids=["LF", "BOM", "mbox", "upper case", "space before colon", "quoted From", "folded", "delivered"],
)
def test_a_saved_copy_reads_as_the_message_in_transit(raw, save):
    assert read(save(raw)) == read(raw)


@pytest.mark.parametrize(
    ("sent", "delivered"),
    [
        (TOP + b"\r\nHi", TOP + DATED + b"\r\nHi"),
        (b"Subject: Hi\r\n\r\nHi", b"Subject: Hi\r\n" + DATED + b"From: bounce@example.com\r\n" + FLAGS + b"\r\nHi"),
        (b"From: a@example.com\r\n\r\nHi", b"From: a@example.com\r\n" + DATED + b"\r\nHi"),
        (b"No header here\r\n", DATED + b"From: MAILER-DAEMON\r\n\r\nNo header here\r\n"),
        (
            b"To: a\r\nb\r\n" + TOP + b"\r\nHi",
            b"To: a\r\n" + DATED + b"From: c@example.com\r\n\r\nb\r\n" + TOP + b"\r\nHi",
        ),
    ],
)
def test_the_id_holds_when_postfix_completes_the_header(sent, delivered):
    assert read(DELIVERY + delivered).id == read(sent).id


def test_the_header_keeps_the_hop_from_the_internet_and_the_signing_domain():
    signature = b"DKIM-Signature: v=1; a=rsa-sha256; d=example.com;\r\n s=mail; bh=abc=; b=def\r\n"
    assert read(DELIVERY + ARRIVED + signature + b"\r\n").excerpt.header.splitlines() == [
        b"received: from out.example.com (out.example.com [203.0.113.9]) by mx.example.org; 1 May 2025",
        b"dkim-signature: d=example.com s=mail",
    ]


@pytest.mark.parametrize("count", [100, 20_000])
def test_other_fields_do_not_crowd_out_from_and_subject(count):
    mail = read((b"X-Pad: " + b"word " * 40 + b"\r\n") * count + TOP + b"\r\nHi")
    assert mail.excerpt.header.startswith(b"from: Front Desk <desk@example.com>\nsubject: Hello\n")
    assert (mail.author, mail.subject, mail.excerpt.text) == ("desk@example.com", "Hello", b"Hello Hi")


@pytest.mark.parametrize("broken", [b"To: a\r\nstray words\r\n", b" stray words\r\n"])
def test_a_broken_line_does_not_end_the_header(broken):
    mail = read(broken + TOP + part("text/plain", base64.b64encode(b"Kites"), "Content-Transfer-Encoding: base64"))
    assert mail.author == "desk@example.com"
    assert mail.excerpt.text.endswith(b" Kites")


@pytest.mark.parametrize(
    "save",
    [
        lambda raw: b"\r\n" + raw,
        lambda raw: b"\n\n" + raw,
        lambda raw: raw.replace(b"\r\n", b"\r"),
        lambda raw: b"From desk@example.com Thu May  1 09:00:00 2025\r" + raw.replace(b"\r\n", b"\r") + b"\r\n",
    ],
)
def test_an_empty_first_line_or_bare_carriage_returns_do_not_lose_the_header(save):
    results = b"Authentication-Results: mx; dkim=pass\r\nReceived: by mx\r\n"
    mail = read(save(TOP + results + part("text/plain", "S2l0ZXM=", "Content-Transfer-Encoding: base64")))
    assert (mail.author, mail.excerpt.text) == ("desk@example.com", b"Hello Kites")
    assert mail.authentication == ()  # to a mail server those were no fields, so it removed no forgery


def test_a_bare_carriage_return_does_not_end_a_sound_header():
    assert shown(b"X: a\r\rb\r\n" + part("text/plain", "S2l0ZXM=", "Content-Transfer-Encoding: base64")) == "Kites"


def test_the_id_of_a_body_with_very_many_spaces_is_made_alike():
    assert read(LETTER + b"a \t>\r\n" * 400_000).id == read(LETTER + b"a" * 400_000).id


@pytest.mark.parametrize("seed", range(40))
def test_the_id_of_an_attachment_does_not_depend_on_its_lines(seed):
    rng = random.Random(seed)
    solid, width, end = (
        base64.b64encode(rng.randbytes(200_000)),
        rng.choice([39, 40, 64, 76]),
        rng.choice([b"\n", b"\r\n"]),
    )
    lines = [solid[at : at + width] + end for at in range(0, len(solid), width)]
    for _ in range(seed % 4):
        lines.insert(rng.randrange(len(lines)), rng.choice([b" ", b">", b"\r", b"\n", b"\t\v\f"]))
    with_lines, whole = read(LETTER + b"".join(lines)), read(LETTER + solid)
    assert (with_lines.id, with_lines.excerpt.size) == (whole.id, whole.excerpt.size)


def test_the_host_of_a_written_link_is_the_one_that_a_browser_goes_to():
    assert read(b"\nSee http://%70ills%2Eexample%0A.com/a%20b").excerpt.text == b"See http://pills.example%0A.com/a%20b"


def test_text_with_no_header_is_all_body():
    assert read(b"Dear all\r\nNote: bring boots\r\n\r\nNell").excerpt.text == b"Dear all Note: bring boots Nell"


@pytest.mark.parametrize(
    ("value", "author"),
    [
        (b"Thief@example.net", "thief@example.net"),
        (b"thief@example.net (Bank <bank@example.com>)", "thief@example.net"),
        (b"bank@example.com\r\n <thief@example.net>", "thief@example.net"),
        (b'"Bank \\" <bank@example.com>" <thief@example.net>', "thief@example.net"),
        (b"=?utf-8?q?=3Cbank@example.com=3E?= <thief@example.net>", "thief@example.net"),
        (b"=?utf-8?q?<bank@example.com>?= <thief@example.net>", "thief@example.net"),
        (b"Bank <>", ""),
    ],
)
def test_a_display_name_cannot_pose_as_the_author(value, author):
    assert read(b"From: " + value + b"\r\n\r\n").author == author


def test_only_authentication_results_above_the_topmost_received_are_kept_and_undecoded():
    raw = b"Authentication-Results: mx;\r\n dkim=pass\r\nauthentication-results: =?utf-8?q?mx?=\r\n"
    assert read(raw + b"Received: by mx\r\n" + raw + DATED).authentication == ("mx; dkim=pass", "=?utf-8?q?mx?=")
    assert read(raw + DATED).authentication == ()


@pytest.mark.parametrize(("before", "after"), [(6000, 0), (6000, 1000), (60_000, 0), (2_000_000, 0), (9000, 9000)])
def test_visible_padding_does_not_push_the_pitch_out(before, after):
    line = "Minutes of the café.\r\n"
    text = shown(part("text/plain", line * (before // 20) + "Claim your fortune\r\n" + line * (after // 20)))
    assert "Claim your fortune" in text
    assert len(text.encode()) <= 6000


def test_a_written_link_is_counted_and_cut_short():
    read = excerpt(part("text/plain", f"See https://example.com/{'a' * 900} now"))
    assert (read.text, read.links) == (b"Hello See https://example.com/" + b"a" * 88 + b" now", 1)


def test_prose_may_follow_a_link_without_a_space():
    text = "请访问https://example.com/a" + "了解详情" * 20
    assert shown(part("text/plain; charset=utf-8", text)) == text


RUNS = st.tuples(st.sampled_from(["a", "é", "漢", "😀", "ﷺ", " ", "http://", "<a href=//"]), st.integers(1, 2500))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(RUNS, min_size=1, max_size=5), st.sampled_from(["plain", "html"]))
def test_no_limit_cuts_a_character_in_two(runs, kind):
    text = "".join(piece * (count if len(piece) == 1 else 1) for piece, count in runs)
    fields = "".join(f"{name}: {text}\r\n" for name in ("From", "Subject", "Message-ID", "To", text))
    check(f'{fields}Content-Type: text/{kind}; name="{text}"\r\n\r\n{text}'.encode())
    check(part(f"text/{kind}", text))


VERDICT_FIELDS = (
    "X-Forefront-Antispam-Report", "X-MS-Exchange-Organization-SCL", "X-Gm-Spam", "X-Ham-Report", "X-Quarantine-ID",
    "X-Spamd-Result", "X-Example-MailScanner-SpamScore", "X-Scanned-By", "X-CMAE-Analysis", "Old-X-Spam-Flag",
)  # fmt: skip
TAGS = (
    "***SPAM***", "*** SPAM ***", "*****SPAM(12.3)*****", "***Spam*** (7.1)", "***SPAM*** 7.1", "[SPAM] [7.1]",
    "[spam: 12.30/05.00]", "{Spam?}", "***UNCHECKED***", "[SUSPECTED SPAM]", "[***SPAM*** Score/Req: 9.1/5.0]", "SPAM:",
    "[!! SPAM]", "++SPAM++", "[BULK]", "[СПАМ]", "*SPAM*", "(Possible Spam)", "[SPAM score=7.1]", "[SPAM] ***SPAM***",
    "[SPAM]", "[Junk E-mail]", "[SPAM:*****]", "* * * spam * * *", "[SPAM:####]", "***[SPAM]***", "[!!Mass Mail]",
)  # fmt: skip


@pytest.mark.parametrize("name", VERDICT_FIELDS)
def test_another_filters_field_does_not_give_the_label_away(name):
    assert read(f"{name}: 9\r\n".encode() + DATED) == read(DATED)


@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize("before", ["", "Re: "])
def test_another_filters_subject_tag_does_not_give_the_label_away(tag, before):
    def excerpts(subject):
        encoded = b"=?utf-8?b?%b?=" % base64.b64encode(subject.encode())
        for value in (subject.encode(), encoded):
            yield read(b"Subject: %b\r\nThread-Topic: %b\r\n\r\nHi" % (value, value)).excerpt
            yield shown(part("message/rfc822", b"Subject: %b\r\n\r\nHi" % value))

    assert list(excerpts(f"{before}{tag} 40 kites")) == list(excerpts(f"{before}40 kites"))


@pytest.mark.parametrize("subject", ["[Spambayes] Tests", "Spam fritters", "My anti-spam-filter", "Is this spam?"])
def test_a_subject_that_speaks_of_spam_is_kept(subject):
    assert read(f"Subject: {subject}\r\n\r\n".encode()).excerpt.text.decode() == subject


@pytest.mark.parametrize(
    ("content_type", "content", "fields", "expected"),
    [
        ("text/plain; format=flowed; delsp=yes", "phar \r\nmacy", [], "pharmacy"),
        ("text/html; name=remittance.html", "Sign in", [], "Sign in remittance.html"),
        ("text/html", "<span style='display:block'>north</span>south", [], "north south"),
        ("text/html", "north<font color=white>x</font>south", [], "north south"),
        ("text/html", "<img width=1 height=1 alt=agenda>Buy", [], "Buy"),
        ("message/rfc822", "U3ViamVjdDogS2l0ZXMKCkNoZWFw", ["Content-Transfer-Encoding: base64"], "Kites Cheap"),
    ],
)
def test_text_reads_as_a_mail_program_shows_it(content_type, content, fields, expected):
    assert shown(part(content_type, content, *fields)) == expected


@settings(derandomize=True, max_examples=1000, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=60).map(b"".join))
def test_any_bytes_are_read_stamped_and_unwrapped(raw):
    check(raw)
