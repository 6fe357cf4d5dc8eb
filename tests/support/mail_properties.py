"""What must hold of reading for any input. The property tests and bench/fuzz_excerpt.py both use this."""

from filterd.doors.smtp.forwards import feedback_type, unwrap
from filterd.mail.read import read
from filterd.mail.stamp import stamp

# Random mail is made of these, since random bytes would seldom get past the header.
PIECES = [
    *b"\r\n|\r\n\r\n|\n| |;|\xef\xbb\xbf|\xff\xfe|\xe9|\x1b$B|\xe2\x80\x8b|\xef\xb7\xba|From |From: |Subject: ".split(
        b"|"
    ),
    *b"Received: |X-Spam-Flag: NO\r\n|DKIM-Signature: d=|=?utf-8?b?|=?gb2312?q?|?=|=\r\n|=C3|QUJD|https://".split(b"|"),
    *b"Content-Type: multipart/mixed; boundary=b\r\n\r\n|Content-Type: multipart/digest; boundary=c\r\n".split(b"|"),
    *b"Content-Type: multipart/alternative; boundary=c\r\n\r\n|\r\n--b\r\n|\r\n--c\r\n|\r\n--b--\r\n".split(b"|"),
    *b"Content-Type: text/html\r\n\r\n|Content-Type: message/rfc822\r\n\r\n|Content-Type: text/plain".split(b"|"),
    *b"Content-Type: message/feedback-report\r\n\r\nFeedback-Type:|; charset=|utf-16|; name*0*=|.eml".split(b"|"),
    *b"Content-Transfer-Encoding: base64\r\n|Content-Transfer-Encoding: quoted-printable\r\n".split(b"|"),
    *b"Content-Disposition: attachment|<style>|</style>|{|}|.a|#a|@media |:not(|,|!important|/*|*/".split(b"|"),
    *b"display:none|font-size:|font:|color:|background:|opacity:|rgb(|#fff|0|1px|<p style='|'>|<b class=a>".split(b"|"),
    *b"<table>|<td bgcolor=|<a href=//|<img alt=|<!--|-->|<svg>|<template>|<frameset>|<meta charset=|&#|>".split(b"|"),
    *b"<font color=|</font>|<b hidden>|</b>|<p>|var(|\\61|[a=|:has(|em|hidden|overflow:|begin 644 a\n|\r".split(b"|"),
    *b'Content-Type: application/ms-tnef\n\nx\x9f>"\0\0|\x01\x03\x90\x06\0|\x1f\0\x07\x37\x01\0\0\0'.split(b"|"),
    b"Content-Type: application/pkcs7-mime\r\n\r\n\x06\x09*\x86H\x86\xf7\r\x01\x07\x01\xa0",
]


def check(raw: bytes) -> None:
    """Raise unless all that the mail package promises for any bytes holds for these."""
    mail = read(raw)
    assert len(bytes.fromhex(mail.id)) == 16
    assert len(mail.excerpt.header) <= 4000 and len(mail.excerpt.text) <= 6000
    assert len(mail.excerpt.hidden) <= 6000
    shown = [*mail.excerpt.hidden.decode().split("\n", 5)]
    shown += [mail.excerpt.text.decode(), mail.author, mail.subject, mail.message_id, *mail.authentication]
    assert not {*b"\r\n\0"} & {*"".join(shown).encode()}
    assert "\r" not in mail.excerpt.header.decode()
    stamped = b"".join(stamp(raw, b"X-Filterd: ham\r\n"))
    if b"x-spam" not in raw.lower() and b"x-filterd" not in raw.lower() and not raw.startswith(b"\xef\xbb\xbf"):
        assert read(stamped).id == mail.id
    unwrap(raw)
    feedback_type(raw)
