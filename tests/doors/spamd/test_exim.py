"""The real Exim, with config/exim/spamd.acl."""

import smtplib
import subprocess

import pytest

from tests.support import mail
from tests.support.framed import FORGED, REJECTING, deliver, exim_with, smtp, verdict_fields
from tests.support.programs import free_port

ALL_FORGED = FORGED + "X-Spam: no\r\nX-Spam-Level: *\r\nX-Spam-Score : 0\r\nX-Spam-Bar: -\r\n"


@pytest.fixture(scope="module")
def exim(trained):
    with exim_with(trained.settings["spamd"]["listen"]) as exim:
        yield exim
        assert "spam acl condition" not in exim.log


def test_messages_of_one_session_get_their_fields_on_top_and_lose_forged_ones(filterd, exim):
    with smtp(exim.port) as client:
        spam = deliver(exim, mail.spam(1, fields=ALL_FORGED), client=client)
        ham = deliver(exim, mail.ham(1, fields=ALL_FORGED), client=client)
    assert sorted(name for name, _ in verdict_fields(ham)) == ["X-Filterd", "X-Spam-Level", "X-Spam-Status"]
    assert sorted(name for name, _ in verdict_fields(spam)) == sorted(["X-Spam-Flag", *dict(verdict_fields(ham))])
    assert dict(verdict_fields(spam))["X-Spam-Status"].startswith("Yes, score=")
    assert ham.index(b"X-Filterd: ham;") < ham.index(b"Received: ")
    assert 'sender="sender@example.org" recipients="alice@example.com"' in filterd.events("message")[-1]
    assert filterd.check(spam)["id"] in dict(verdict_fields(spam))["X-Filterd"]


def test_spam_is_refused_if_the_site_asks_but_never_to_postmaster(filterd, exim):
    filterd.reload(**REJECTING)
    raw = mail.spam(2, fields="X-Envelope-To: postmaster@example.com\r\n")
    with smtp(exim.port) as client:
        with pytest.raises(smtplib.SMTPDataError, match=f"(?s)550.*5.7.1 .*{filterd.check(raw)['id']}"):
            client.sendmail("", ["alice@example.com"], raw)
        assert b"X-Spam-Flag: YES" in deliver(exim, raw, "postmaster", client)


def test_observing_leaves_the_fields_of_the_filter_in_charge(filterd, exim):
    filterd.reload(action="observe")
    ours, theirs = verdict_fields(deliver(exim, mail.spam(3, fields="X-Spam-Flag: NO\r\nX-Filterd: ham\r\n")))
    assert (ours[1][:5], theirs) == ("spam;", ("X-Spam-Flag", "NO"))


@pytest.mark.parametrize(("login", "scored"), [([], 1), (["-oMaa", "plain", "-oMai", "ann"], 0)])
def test_mail_from_a_client_that_has_logged_in_is_not_scored(filterd, exim, login, scored):
    before = filterd.metric("filterd_messages_total", door="spamd")
    session = (
        b"HELO a\r\nMAIL FROM:<a@example.org>\r\nRCPT TO:<bob@example.com>\r\nDATA\r\n%b.\r\nQUIT\r\n" % mail.ham()
    )
    done = subprocess.run([*exim.command, "-bh", "127.0.0.1", *login], input=session, capture_output=True, timeout=30)
    assert b"250 OK id=" in done.stdout
    assert filterd.metric("filterd_messages_total", door="spamd") == before + scored


def test_mail_flows_unscored_when_filterd_refuses_or_is_down(start_daemon):
    daemon = start_daemon(spamd={"listen": free_port()}, limits={"message_size": "10KB"})
    unscored = [("X-Filterd", "unscored")]
    with exim_with(daemon.settings["spamd"]["listen"]) as exim, smtp(exim.port) as client:
        assert len(verdict_fields(deliver(exim, mail.ham(1), client=client))) == 3
        assert verdict_fields(deliver(exim, mail.ham(2) + b"text\r\n" * 100_000, client=client)) == unscored
        daemon.stop()
        assert verdict_fields(deliver(exim, mail.ham(3, fields=FORGED), client=client)) == unscored


def test_only_exims_own_authentication_results_vouch(start_daemon):
    lists = {"allow": {"domains": ["example.org"]}, "trusted_hosts": ["mx.example.com"]}
    port = start_daemon(spamd={"listen": free_port()}, lists=lists).settings["spamd"]["listen"]
    field = "Authentication-Results: mx.example.com; dkim=pass header.d=example.org"
    with exim_with(port, f"acl_smtp_predata = accept add_header = :at_start:{field}") as exim:
        assert b"score=-100.0" in deliver(exim, mail.ham())
    with exim_with(port) as exim:
        assert b"score=-100.0" not in deliver(exim, mail.ham(fields=f"{field}\r\nReceived: by mx.example.com\r\n"))
