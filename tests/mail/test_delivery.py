import smtplib

from filterd.mail.read import read
from filterd.mail.stamp import stamp
from tests.mail.made_up import TOP
from tests.support.generate import generate
from tests.support.postfix import Postfix

MESSAGES = [
    generate(1, 40_000, True),
    TOP + b"X-Spam-Flag: NO\r\n\r\nFrom the top\r\n>From below\r\n" + b"long " * 1000 + b"\r\n",
    b"Subject: No author\r\n\r\nHi\r\n",
    b"From: odd@name@example.net\r\nSubject: Quoted by Postfix\r\n\r\nHi\r\n",
    b"To: a@example.com\r\nbroken fold\r\n" + TOP + b"\r\nHi\r\n",
    b" by mx.example.org\r\n" + TOP + b"\r\nHi\r\n",
    b"From desk@example.com Thu May  1 09:00:00 2025\r\n" + TOP + b"\r\nSaved\r\n",
    b"No header at all\r\n",
]


def test_the_copies_that_postfix_delivers_have_the_ids_that_were_scored():
    with Postfix() as postfix:
        with smtplib.SMTP("127.0.0.1", postfix.port) as client:
            for raw in MESSAGES:
                stamped = b"".join(stamp(raw, b"X-Filterd: ham\r\n"))
                client.sendmail("bounce@example.net", ["alice@example.com", "mbox@example.com"], stamped)
        for user in ("alice", "mbox"):
            copies = postfix.delivered(user, len(MESSAGES))
            assert {read(copy).id for copy in copies} == {read(raw).id for raw in MESSAGES}
