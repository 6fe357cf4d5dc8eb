import pytest

from filterd.doors.smtp.metrics import REFUSALS, RELAY_FAILURES
from filterd.errors import FilterdError
from tests.support import mail
from tests.support.programs import eventually
from tests.support.relay import Relay, unstamped
from tests.support.wire import Wire, send

LARGE = mail.ham() + (b"x" * 998 + b"\r\n") * 3000


def test_starttls_works_once_and_brings_no_auth(start_proxy, certify):
    tls = certify()
    proxy = start_proxy(smtp={"tls": tls.files, "local_domains": ["example.com"]})
    wire = proxy.connect()
    assert "STARTTLS" in wire.offers
    wire.start_tls(tls.client)
    assert wire.ask("MAIL FROM:<>").startswith("503")
    wire.hello()
    assert not {"STARTTLS", "AUTH"} & wire.offers.keys()
    assert wire.ask("STARTTLS").startswith("503")
    assert wire.send(LARGE).startswith("250")
    assert b" with ESMTPS;" in proxy.relay.messages[0]
    assert proxy.relay.messages[0].endswith(LARGE)


def test_commands_sent_in_the_clear_are_not_obeyed_under_tls(start_proxy, certify):
    tls = certify()
    wire = start_proxy(smtp={"tls": tls.files}).connect()
    wire.start_tls(tls.client, behind="\r\nQUIT")
    assert wire.ask("NOOP").startswith("250")


def test_a_failed_handshake_ends_the_connection(start_proxy, certify, rise):
    proxy, refusals = start_proxy(smtp={"tls": certify().files}), rise(REFUSALS, "tls")
    wire = proxy.connect()
    wire.ask("STARTTLS")
    wire.socket.sendall(b"MAIL FROM:<>\r\n")
    assert b"250" not in wire.lines.read()
    eventually(lambda: refusals() == 1 and proxy.core.budget.connections == 0)


def test_a_reload_takes_a_renewed_certificate_and_keeps_it_if_the_next_is_bad(start_daemon, certify):
    daemon = start_daemon(smtp={"tls": certify().files})
    renewed = certify()
    daemon.reload()
    daemon.reload(smtp={"tls": {"key": certify("another").files["key"]}})
    assert "its own unencrypted key" in daemon.events("reload_failed")[0]
    with Relay(daemon.relay_port), Wire(daemon.smtp_port) as wire:
        wire.start_tls(renewed.client)
        assert wire.ask("NOOP").startswith("250")


@pytest.mark.parametrize("smtp", [{"tls": {"certificate": "/no/file"}}, {"relay_tls": True, "relay_ca": "/no/file"}])
def test_a_missing_file_is_named(start_proxy, smtp):
    with pytest.raises(FilterdError, match="/no/file: No such file"):
        start_proxy(smtp=smtp)


def test_mail_goes_to_the_relay_under_tls(start_proxy, certify):
    tls = certify()
    smtp = {"relay_tls": True, "relay_ca": tls.files["certificate"], "relay_name": "mx.example.com"}
    proxy = start_proxy({"tls": tls.server}, smtp=smtp)
    send(proxy.port, LARGE)
    assert [command[:4] for command in proxy.relay.commands[:4]] == ["EHLO", "STAR", "EHLO", "MAIL"]
    assert unstamped(proxy.relay.messages[0]) == LARGE


@pytest.mark.parametrize("flaw", ["no TLS", "another name", "another authority"])
def test_no_mail_goes_to_a_relay_that_cannot_prove_itself(start_proxy, certify, rise, flaw):
    tls, failures = certify(), rise(RELAY_FAILURES, "tls")
    trusted = certify("another") if flaw == "another authority" else tls
    name = "other.example.com" if flaw == "another name" else "mx.example.com"
    smtp = {"relay_tls": True, "relay_ca": trusted.files["certificate"], "relay_name": name}
    proxy = start_proxy({"tls": None if flaw == "no TLS" else tls.server}, smtp=smtp)
    assert (proxy.connect().begin(), failures()) == (["451"] * 3, 1)


def test_a_tls_client_that_never_closes_does_not_keep_its_connection(start_proxy, certify):
    tls = certify()
    proxy = start_proxy(smtp={"tls": tls.files})
    wire = proxy.connect()
    wire.start_tls(tls.client)
    assert (wire.ask("QUIT")[:3], wire.reply()) == ("221", "")
    eventually(lambda: proxy.core.budget.connections == 0)
