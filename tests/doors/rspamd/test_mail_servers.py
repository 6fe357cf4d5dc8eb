"""The real Exim and OpenSMTPD, set up as they would be for Rspamd."""

import smtplib

import pytest

from tests.support import mail
from tests.support.dns import name_server, sign
from tests.support.exim import Exim
from tests.support.framed import FORGED, REJECTING, deliver, smtp, verdict_fields
from tests.support.opensmtpd import opensmtpd
from tests.support.programs import eventually, free_port
from tests.support.relay import Relay

ACL = """
warn  spam = nobody:true
      add_header = X-Spam-Score: $spam_score $spam_action
deny  condition = ${if eq{$spam_action}{reject}}
warn  spam = nobody
      add_header = X-Spam-Beyond-Reject: yes
"""


def exim_asking(port):
    return Exim(f"spamd_address = 127.0.0.1 {port} variant=rspamd", ACL)


def test_exim_gets_the_score_and_the_action(filterd, port):
    filterd.reload(thresholds={"reject": 99})
    with exim_asking(port) as exim, smtp(exim.port) as client:
        for raw, action in (mail.ham(1), "no action"), (mail.spam(1), "add header"):
            result = filterd.check(raw)
            assert verdict_fields(deliver(exim, raw, client=client)) == [
                ("X-Spam-Score", f"{result['score']} {action}")
            ]
            assert result["id"] in filterd.events("message")[-1]
        envelope = 'client="127.0.0.1" sender="sender@example.org" recipients="alice@example.com"'
        assert envelope in filterd.events("message")[-1]
        filterd.reload(**REJECTING)
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            client.sendmail("", ["alice@example.com"], mail.spam(2))


def test_opensmtpd_stamps_mail_removes_forged_fields_and_refuses(filterd, port):
    with Relay(filterd.relay_port) as relay, opensmtpd(port, filterd.relay_port) as smtpd, smtp(smtpd) as client:

        def fields(raw):
            before = len(relay.messages)
            client.sendmail("sender@example.org", ["alice@example.com"], raw)
            return sorted(verdict_fields(eventually(lambda: relay.messages[before:])[0]))

        ham, spam = fields(mail.ham(1, fields=FORGED)), fields(mail.spam(1, fields=FORGED))
        assert [name for name, _ in ham] == ["X-Filterd", "X-Spam-Level", "X-Spam-Status"]
        assert [name for name, _ in spam] == sorted(["X-Spam", "X-Spam-Flag", "X-Spam-Score", *dict(ham)])
        assert (dict(spam)["X-Spam-Flag"], dict(spam)["X-Spam-Status"][:4]) == ("YES", "Yes,")
        id = filterd.check(mail.spam(1))["id"]
        assert id in dict(spam)["X-Filterd"]
        filterd.reload(**REJECTING)
        with pytest.raises(smtplib.SMTPDataError, match=f"550.*5.7.1 Refused as spam.*{id}"):
            fields(mail.spam(1))


def test_a_signature_still_proves_its_sender(start_daemon):
    raw = mail.spam(3, sender="ann@example.org") + b".a dot\r\n\r\n"
    with name_server() as dns:
        settings = {"lists": {"allow": {"domains": ["example.org"]}}, "proof": {"resolver": dns.address, "timeout": 15}}
        daemon = start_daemon(rspamd={"listen": (port := free_port())}, **settings).train()
        with exim_asking(port) as exim, opensmtpd(port, daemon.relay_port) as smtpd:
            for server in exim.port, smtpd:
                with smtp(server) as client:
                    for copy in raw, sign(raw):
                        client.sendmail("", ["alice@example.com"], copy)
    assert ["score=-100" in line for line in daemon.events("message")] == [False, True] * 2
