import base64

import pytest

from tests.mail.made_up import TOP, excerpt, multipart, part, shown

PLAIN, HTML = part("text/plain", "plain words"), part("text/html", "<p>rich words")
PITCH = part("text/plain", base64.b64encode(b"Claim your fortune"), "Content-Transfer-Encoding: base64")
IMAGE = part("image/png", "iVBORw0KGgo=", "Content-Transfer-Encoding: base64")


@pytest.mark.parametrize(
    ("entity", "expected"),
    [
        (multipart("alternative", PLAIN, HTML), "rich words"),
        (multipart("alternative", HTML, PLAIN), "rich words"),
        (multipart("alternative", PLAIN, multipart("related", HTML, IMAGE, boundary="cut2")), "rich words"),
        (multipart("alternative", PLAIN, part("text/html", "<body> </body>")), "plain words"),
        (multipart("alternative", PLAIN, part("text/calendar", "BEGIN:VCALENDAR")), "plain words"),
        (multipart("mixed", PLAIN, HTML), "plain words rich words"),
        (multipart("mixed", multipart("alternative", PLAIN, HTML, boundary="in"), PLAIN), "rich words plain words"),
        (multipart("mixed", b"\r\nno header", b"nor an empty line"), "no header nor an empty line"),
        (multipart("mixed", part("message/rfc822", b"Subject: Inner\r\n" + PITCH)), "Inner Claim your fortune"),
        (
            multipart("digest", b"\r\nSubject: One\r\n\r\nfirst", b"\r\nSubject: Two\r\n" + HTML),
            "One first Two rich words",
        ),
    ],
)
def test_the_parts_that_a_mail_program_shows_are_read(entity, expected):
    assert shown(entity) == expected


@pytest.mark.parametrize(
    "body",
    [
        b"preamble\r\n--cut \r\n" + PITCH + b"\r\n--cut--\r\nepilogue",
        b"--cut\r\n" + PITCH,
        b"--other\r\n" + PITCH + b"\r\n--other--\r\n",
        b"Claim your fortune\r\n",
        b"<html><p>Claim your <b>fortune</b>",
        b"--cut\r\n" + multipart("mixed", IMAGE) + b"--cut\r\n" + PITCH,
    ],
)
def test_a_broken_multipart_gives_its_text(body):
    assert shown(part("multipart/mixed; boundary=cut", body)) == "Claim your fortune"


@pytest.mark.parametrize(
    "field",
    [
        'Content-Disposition: attachment; filename="reçu 1.pdf"',
        "Content-Disposition: attachment;\r\n filename*0*=utf-8''re%C3%A7u;\r\n filename*1=\" 1.pdf\"",
        'Content-Disposition: attachment; filename*10=.pdf; filename*2=" 1"; filename*0="reçu"',
        "Content-Disposition: attachment; filename=reçu 1.pdf; size=4",
        "Content-Disposition: attachment; filename=reçu\r\n 1.pdf",
        "Content-Disposition: attachment; filename==?utf-8?Q?re=C3=A7u?= =?utf-8?Q?_1.pdf?=",
        "Content-Disposition: attachment; filename*=macintosh''re%8Du%201.pdf",
        'Content-Disposition: inline; FILENAME="=?iso-8859-1?Q?re=E7u_1.pdf?="',
    ],
)
def test_an_attachment_gives_its_name_and_not_its_content(field):
    read = excerpt(multipart("mixed", PLAIN, part("application/pdf", "%PDF", field)))
    assert (read.text.decode(), read.attachments, read.html_only) == ("Hello plain words reçu 1.pdf", 1, False)


def test_attached_text_is_read_only_when_there_is_no_other():
    attached = part("text/html; name=a.html", "<p>Sign in", "Content-Disposition: attachment")
    assert shown(multipart("mixed", PLAIN, attached)) == "plain words a.html"
    assert shown(multipart("mixed", part("text/plain", ""), attached)) == "Sign in a.html"


@pytest.mark.parametrize(
    "bury",
    [
        lambda: (
            b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(10_000)) + PITCH
        ),
        lambda: b"Content-Type: message/rfc822\r\n\r\n" * 10_000 + PITCH,
        lambda: multipart("mixed", *[b""] * 50_000, PITCH, *[IMAGE] * 5000),
        lambda: multipart("mixed", *[PLAIN] * 500, PITCH, *[PLAIN] * 500),
        lambda: multipart("mixed", part("application/zip", b"UEsD" * 1_000_000), PITCH),
        lambda: b"X-Pad: a\r\n" * 50_000 + PITCH,
        lambda: b"X-Pad:" + b" a\r\n" * 100_000 + PITCH,
    ],
    ids=["multiparts", "messages", "empty parts", "text parts", "attachment", "fields", "long field"],
)
def test_structure_is_no_way_round_the_filter(bury):
    assert "Claim your fortune" in shown(bury())


def test_a_huge_plain_alternative_takes_nothing_from_the_html():
    page = part("text/html", "<style>i{display:none}</style>" + "<b>a</b><i>b</i>" * 1000)
    assert shown(multipart("alternative", part("text/plain", "word " * 2_000_000), page)) == "a" * 1000


def test_a_message_that_is_only_a_header_is_read():
    assert excerpt(b"").header == TOP.replace(b"\r", b"").replace(b"From", b"from").replace(b"Sub", b"sub").strip()
