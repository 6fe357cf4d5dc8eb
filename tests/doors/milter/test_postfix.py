"""The real Postfix, with config/postfix/milter.cf."""

import smtplib

import pytest

from tests.support import mail
from tests.support.framed import FORGED, REJECTING, deliver, postfix_with, smtp, verdict_fields
from tests.support.programs import free_port

# XCLIENT stands in for a login. The site's list of macros has none about logins, and its fields may be huge.
MAIN = "smtpd_authorized_xclient_hosts = 127.0.0.1\nmilter_mail_macros = i\nheader_size_limit = 1000000\n"
SPAM_FIELDS = ["X-Spam-Flag", "X-Spam-Status", "X-Spam-Level", "X-Filterd"]


@pytest.fixture(scope="module")
def postfix(trained):
    with postfix_with(trained.settings["milter"]["listen"], MAIN) as postfix:
        yield postfix
        assert "warning: milter" not in postfix.log


def test_messages_of_one_session_get_their_fields_on_top_and_lose_forged_ones(filterd, postfix):
    forged = FORGED + "X-Spam-Flag \t: NO\r\nX-Spam-Level:\r\n"
    with smtp(postfix.port) as client:
        spam = deliver(postfix, mail.spam(1, fields=forged), client=client)
        client.mail("aborted@example.org"), client.rcpt("bob@example.com"), client.rset()
        ham = deliver(postfix, mail.ham(1, fields=forged), client=client)
    assert [name for name, _ in verdict_fields(spam)] == SPAM_FIELDS
    assert [name for name, _ in verdict_fields(ham)] == SPAM_FIELDS[1:]
    assert dict(verdict_fields(spam))["X-Spam-Status"].startswith("Yes, score=")
    assert ham.index(b"\nX-Filterd: ham;") < ham.index(b"\nReceived: ")
    assert ham.endswith(mail.ham(1).partition(b"\r\n\r\n")[2].replace(b"\r", b""))
    assert 'client="127.0.0.1" sender="sender@example.org" recipients="alice@example.com"' in filterd.log
    assert filterd.check(spam)["id"] in dict(verdict_fields(spam))["X-Filterd"]


def test_spam_is_refused_with_its_id_and_the_session_goes_on(filterd, postfix):
    filterd.reload(**REJECTING)
    with smtp(postfix.port) as client:
        with pytest.raises(smtplib.SMTPDataError, match=f"550.*5.7.1 .* {filterd.check(mail.spam(2))['id']}"):
            client.sendmail("sender@example.org", ["alice@example.com"], mail.spam(2))
        assert b"X-Spam-Flag: YES" in deliver(postfix, mail.spam(2), "postmaster", client)


def test_a_login_is_seen_whatever_macros_the_site_has_chosen(filterd, postfix):
    with smtp(postfix.port) as client:
        assert client.docmd("XCLIENT LOGIN=ann")[0] == 220
        assert verdict_fields(deliver(postfix, mail.spam(3), client=client)) == []
    assert 'login="ann"' in filterd.events("outgoing")[-1]


def test_neither_a_huge_body_nor_a_huge_field_gets_round_the_filter(filterd, postfix):
    filterd.reload(limits={"message_size": "200KB"})
    field = "X-Filterd: ham" + "\r\n padding padding padding" * 10_000 + "\r\n"
    copy = deliver(postfix, mail.spam(4, fields=field + FORGED) + b"winner prize casino bonus\r\n" * 40_000)
    assert [name for name, _ in verdict_fields(copy)] == SPAM_FIELDS
    assert len(copy) > 1_000_000


def test_mail_flows_while_filterd_is_down_and_is_filtered_when_it_is_back(start_daemon):
    daemon = start_daemon(milter={"listen": free_port()})
    with postfix_with(daemon.settings["milter"]["listen"]) as postfix, smtp(postfix.port) as cut_off:
        assert verdict_fields(deliver(postfix, mail.ham(1), client=cut_off))
        daemon.kill()
        assert not verdict_fields(deliver(postfix, mail.ham(2), client=cut_off))
        assert not verdict_fields(deliver(postfix, mail.ham(3)))
        daemon.start()
        assert verdict_fields(deliver(postfix, mail.ham(4)))
