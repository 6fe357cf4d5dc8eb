"""One message has one id and one score, by whichever door it comes."""

import re

import pytest

from tests.support import mail
from tests.support.clients import spamd
from tests.support.framed import FORGED, deliver, exim_with, filterd, postfix_with, smtp, trained  # noqa: F401
from tests.support.relay import Relay

# A mail server adds these to local mail that lacks them.
DATED = "Date: Sat, 2 Jan 2027 10:00:00 +0000\r\nMessage-ID: <1@example.org>\r\n"
HTML = "MIME-Version: 1.0\r\nContent-Type: text/html;\r\n\tcharset=utf-8\r\nX-Tight:a\r\nX-Wide:  \t b\r\nX-Empty:\r\n"
MESSAGES = {
    "ham": mail.ham(fields=DATED),
    "spam": mail.spam(fields=DATED + FORGED),
    "mixed": mail.message("winner prize agenda minutes\r\n.\r\nFrom here on", fields=DATED),
    "html": mail.message("<p>Grüße, " + "free lunch " * 200, subject="Grüße\r\n  aus Köln", fields=DATED + HTML),
    "large": mail.spam(fields=DATED) + b"budget review garden bonus pills\r\n" * 10_000,
    "bodiless": mail.message("", subject="urgent notes", fields=DATED)[:-4],
}


@pytest.fixture(scope="module")
def servers(trained):  # noqa: F811
    ports = {door: trained.settings[door]["listen"] for door in ("milter", "spamd")}
    with (
        Relay(trained.relay_port) as relay,
        postfix_with(ports["milter"]) as postfix,
        exim_with(ports["spamd"]) as exim,
    ):
        yield relay, postfix, exim


def stamped(copy):
    found = re.search(rb"X-Filterd: (\w+); probability=([0-9.]+); id=(\w+)", copy)
    score = re.search(rb"X-Spam-Status: \w+, score=(\S+)", copy)
    return found[1].decode(), found[2].decode(), found[3].decode(), float(score[1])


@pytest.mark.parametrize("name", MESSAGES)
def test_all_doors_give_a_message_the_same_verdict(filterd, servers, name):  # noqa: F811
    raw, (relay, postfix, exim) = MESSAGES[name], servers
    result = filterd.check(raw)
    with smtp(filterd.smtp_port) as client:
        client.sendmail("sender@example.org", ["alice@example.com"], raw)
    copies = {
        "smtp": relay.messages[-1],
        "milter": deliver(postfix, raw),
        "exim": deliver(exim, raw),
        "spamd": spamd(filterd.settings["spamd"]["listen"], raw, "PROCESS").body,
    }
    expected = result["verdict"], f"{result['probability']:.4f}", result["id"], result["score"]
    assert {door: stamped(copy) for door, copy in copies.items()} == dict.fromkeys(copies, expected)
