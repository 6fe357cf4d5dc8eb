import base64
import binascii
import subprocess

import pytest

from tests.mail.made_up import excerpt, multipart, part, shown
from tests.support.programs import require

BASE64 = "Content-Transfer-Encoding: base64"
NOTE = part("text/plain", "See this.")


def encoded(kind, data, *fields):
    return part(kind, base64.encodebytes(data), BASE64, *fields)


@pytest.mark.parametrize("options", [[], ["-stream"]], ids=["DER", "BER in pieces"])
def test_the_text_inside_an_opaque_signature_is_read(tmp_path, options):
    def openssl(*arguments, **more):
        return subprocess.run([require("openssl"), *arguments], cwd=tmp_path, capture_output=True, check=True, **more)

    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"
    openssl("req", "-x509", *key, "-subj", "/CN=example.com", "-out", "certificate")
    inner = multipart("mixed", part("application/zip; name=a.zip", "UEsD" * 5000), part("text/html", "<p>Kites"))
    signer = "-signer", "certificate", "-inkey", "key"
    signed = openssl("cms", "-sign", "-nodetach", "-binary", *signer, *options, input=inner).stdout
    assert shown(signed) == "Kites smime.p7m a.zip"
    assert shown(openssl("cms", "-encrypt", "certificate", input=inner).stdout) == "smime.p7m"


def counted(value):
    return len(value).to_bytes(4, "little") + value


def attribute(level, name, value):
    return bytes([level]) + name.to_bytes(4, "little") + counted(value) + (sum(value) % 65536).to_bytes(2, "little")


def one_property(tag, value):
    return b"\1\0\0\0" + tag.to_bytes(4, "little") + b"\1\0\0\0" + counted(value) + bytes(-len(value) % 4)


@pytest.mark.parametrize("kind", ["application/ms-tnef", "application/octet-stream; name=WINMAIL.DAT"])
@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (attribute(1, 0x2800C, b"Plain kites\0"), "Plain kites"),
        (attribute(1, 0x69003, one_property(0x10130102, b"<p>Rich <b>kites")), "Rich kites"),
        (attribute(2, 0x6800F, bytes(90_000)) + attribute(2, 0x18010, b"KITES.PDF\0"), "KITES.PDF"),
        (attribute(2, 0x69005, one_property(0x3707001F, "Reçu 1.pdf\0".encode("utf-16-le"))), "Reçu 1.pdf"),
    ],
    ids=["text", "HTML", "short name", "long name"],
)
def test_winmail_dat_gives_its_text_and_its_names(kind, attributes, expected):
    assert expected in shown(multipart("mixed", NOTE, encoded(kind, b"\x78\x9f\x3e\x22\1\0" + attributes)))


def test_attached_messages_are_read_and_named_however_they_are_encoded():
    def attached(name, wrap):
        return wrap(
            "message/rfc822", b"Subject: On %b\r\n\r\nBody" % name, "Content-Disposition: attachment; filename=a"
        )

    def quoted(kind, data, field):
        return part(kind, binascii.b2a_qp(data), "Content-Transfer-Encoding: quoted-printable", field)

    entity = multipart("mixed", NOTE, attached(b"one", encoded), attached(b"two", quoted), attached(b"three", part))
    assert shown(entity) == "See this. On one Body On two Body On three Body a a a"


def test_the_first_fragment_of_a_message_is_decoded():
    assert shown(part("message/partial; number=1; id=a", encoded("text/plain", b"Kites"))) == "Kites"


def test_an_empty_attached_multipart_ends_at_the_outer_boundary():
    inner = part("message/rfc822", b"Subject: Quiz\r\n" + part("multipart/mixed; boundary=in", ""))
    assert shown(multipart("mixed", inner)) == "Quiz"


@pytest.mark.parametrize("backtick", [False, True])
def test_a_uuencoded_file_gives_its_name(backtick):
    lines = b"".join(binascii.b2a_uu(bytes(range(size)), backtick=backtick) for size in (45, 45, 7, 0))
    text = b"Before\nbegin 644 a kite.png\n%bend\nAfter" % lines
    assert shown(part("text/plain", text.replace(b"\n", b"\r\n"))) == "Before a kite.png After"


def test_a_uuencoded_file_may_be_cut_short():
    text = b"begin 644 a.png\n%bAfter" % (binascii.b2a_uu(bytes(range(45))) * 3)
    assert shown(part("text/plain", text)) == "a.png After"


def test_a_uuencoded_file_may_have_lost_its_trailing_spaces():
    lines = b"".join(binascii.b2a_uu(data).rstrip() + b"\n" for data in [b"kite".ljust(45, b"\0")] * 5)
    assert shown(part("text/plain", b"begin 644 a.png\n\n%b\nend\nAfter" % lines)) == "a.png After"


@pytest.mark.parametrize("data", [b"%PDF-1.4\n1 0 obj", b"PK\3\4" + bytes(range(0, 256, 7)) * 20])
@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
def test_a_binary_file_that_is_labelled_as_text_is_not_text(kind, data):
    read = excerpt(encoded(f"{kind}; name=bill", data, "Content-Disposition: attachment"))
    assert (read.text, read.hidden) == (b"Hello bill", b"")


def test_text_cannot_pass_for_a_binary_file_to_go_unread():
    assert b"Buy now" in excerpt(part("text/plain", "%PDF- Buy now")).hidden


def test_the_report_in_which_spamassassin_wraps_spam_is_not_learned():
    report = part("text/plain", 'Spam detection software, running on the system "mx", has its doubts.')
    assert shown(multipart("mixed", report, part("message/rfc822", b"Subject: Kites\r\n\r\nCheap"))) == "Kites Cheap"
