"""An allowed sender's spam gets through with proof, and only with it, by every door."""

import smtplib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import mail
from tests.support.clients import spamd
from tests.support.daemon import Daemon
from tests.support.dns import name_server, sign
from tests.support.framed import deliver, exim_with, postfix_with
from tests.support.postfix import Postfix, shipped
from tests.support.programs import eventually, free_port
from tests.support.relay import Relay

SPAM = mail.spam(sender="ann@example.org")
ALLOWED = {"allow": {"domains": ["example.org"]}}


@pytest.fixture(scope="module")
def dns():
    with name_server({"example.org": "v=spf1 ip4:127.0.0.1 ip4:127.0.0.2 -all"}) as server:
        yield server


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, dns):
    doors = {door: {"listen": free_port()} for door in ("milter", "spamd")}
    proof = {"resolver": dns.address, "timeout": 15}
    with Daemon(tmp_path_factory.mktemp("proof"), lists=ALLOWED, proof=proof, **doors) as daemon:
        yield daemon.train()


def connect(port, address):
    return smtplib.SMTP("127.0.0.1", port, "[127.0.0.2]", 30, (address, 0))


@pytest.mark.parametrize("hook", ["milter", "after-queue", "before-queue", "exim"])
def test_behind_a_real_mail_server(daemon, hook):
    if hook == "milter":
        server = postfix_with(daemon.settings["milter"]["listen"])
    elif hook == "exim":
        server = exim_with(daemon.settings["spamd"]["listen"])
    else:
        server = Postfix("", shipped(f"postfix/{hook}.master.cf", daemon))
    forged = b"Received: from mail.example.org ([127.0.0.2])\r\n" + SPAM
    signed = sign(SPAM + b".dot\r\nFrom here\r\n", canonicalize=(b"simple", b"simple"))
    with server, connect(server.port, "127.0.0.2") as permitted, connect(server.port, "127.0.0.3") as stranger:
        assert b"X-Filterd: ham" in deliver(server, SPAM, client=permitted)
        assert b"X-Filterd: ham" in deliver(server, signed, client=stranger)
        assert b"X-Filterd: spam" in deliver(server, forged, client=stranger)


def test_the_address_of_our_own_mail_server_proves_nothing(daemon):
    with Relay(daemon.relay_port), connect(daemon.smtp_port, "127.0.0.1") as client:
        client.sendmail("ann@example.org", ["bob@example.com"], SPAM)
    assert 'verdict="spam"' in daemon.events("message")[-1]


def test_by_the_api_spamc_and_commands(daemon):
    assert daemon.call("POST", "/v1/check?client=127.0.0.2&sender=a@example.org", SPAM)["verdict"] == "ham"
    for raw, verdict in ((SPAM, "spam"), (sign(SPAM + b"Signed.\r\n"), "ham")):
        spamd(daemon.settings["spamd"]["listen"], raw)
        assert f'verdict="{verdict}"' in daemon.events("message")[-1]
        checked = daemon.check(raw)
        assert checked["verdict"] == daemon.call("POST", "/v1/explain", raw)["verdict"] == verdict
    assert daemon.call("POST", f"/v1/explain?id={checked['id']}")["listed"] == "allow.domains: example.org"
    assert daemon.json("check", input=raw)["verdict"] == daemon.json("explain", input=raw)["verdict"] == "ham"


def test_nothing_is_checked_unless_the_verdict_hangs_on_it(daemon):
    before = daemon.metric("filterd_proofs_total")
    assert daemon.check(sign(mail.ham()))["verdict"] == "ham"
    assert daemon.check(sign(mail.spam(), "example.net"))["verdict"] == "spam"
    assert daemon.metric("filterd_proofs_total") == before


def test_a_silent_resolver_is_no_proof_and_holds_up_no_other_mail(start_daemon):
    daemon = start_daemon(lists=ALLOWED | {"block": {"networks": ["192.0.2.1"]}}, proof={"timeout": 2})
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(daemon.call, "POST", "/v1/check?client=192.0.2.1", sign(SPAM))
        eventually(lambda: daemon.check(mail.ham()) and (waiting.done() or len(daemon.events("message")) > 10))
        assert not waiting.done()
        assert waiting.result()["verdict"] == "spam"
    assert daemon.metric("filterd_proofs_total", result="failed") == len(daemon.events("proof_failed")) == 1
