"""Whom the proxy takes the client to be, what it lets that client do, and what it tells the relay."""

import asyncio
import re
from email.utils import parsedate_to_datetime

import pytest
from aiosmtpd.proxy_protocol import get_proxy

from filterd.config.load import load
from filterd.doors.smtp import client
from filterd.doors.smtp.metrics import REFUSALS, RELAY_FAILURES
from filterd.errors import FilterdError
from filterd.mail.read import read
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.programs import eventually
from tests.support.relay import HANG_UP, Relay, unstamped
from tests.support.wire import ALICE, SOURCE_ROUTES, STRANGER, Wire, send

EDGE = {"local_domains": ["example.com"], "hostname": "mx.example.com", "xforward_from": [], "forward": "xforward"}
XCLIENT = {"extensions": ["XCLIENT NAME ADDR HELO"]}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("listen: 0.0.0.0:25", "open relay"),
        ("listen: '[::]:25'", "open relay"),
        ("proxy_from: [127.0.0.1]", "open relay"),
        ("xclient_from: [127.0.0.1]", "open relay"),
        ("local_domains: [example.com], xclient_from: [0.0.0.0/0]", "anyone"),
        ("relay: 10025", "loop"),
        ("local_domains: [example.com], listen: 0.0.0.0:25, relay: 127.0.0.1:25", "loop"),
        ("local_domains: [example.com], listen: '[::]:25', relay: localhost:25", "loop"),
        ("local_domains: [example.com], listen: 0.0.0.0:25", "Set `forward: proxy_v2`"),
        ("local_domains: [example.com], listen: 192.0.2.1:2525, xforward_from: [10.0.0.4]", "choice of `forward`"),
        ("local_domains: [example.com], proxy_from: [127.0.0.1]", "choice of `forward`"),
        ("local_domains: [example.com], xclient_from: [127.0.0.1]", "choice of `forward`"),
        ("relay_ca: ca.pem", "relay_tls"),
    ],
)
def test_settings_that_cannot_be_safe_are_refused(tmp_path, settings, cause):
    (tmp_path / "filterd.yaml").write_text(f"smtp: {{{settings}}}")
    with pytest.raises(FilterdError, match=f"smtp: .*{cause}"):
        load(tmp_path / "filterd.yaml")


def test_only_local_recipients_reach_the_relay(start_proxy, rise):
    proxy, refusals = start_proxy(smtp=EDGE), rise(REFUSALS, "not_local")
    assert send(proxy.port, mail.ham(), to=["victim@example.net", ALICE, "postmaster"]).keys() == {"victim@example.net"}
    assert proxy.connect().begin(to=SOURCE_ROUTES) == ["250", *["550"] * len(SOURCE_ROUTES), "503"]
    assert not any("victim" in command for command in proxy.relay.commands)
    assert refusals() == len(SOURCE_ROUTES) + 1


def test_the_first_hop_adds_a_received_line_that_no_greeting_can_break(start_proxy):
    proxy = start_proxy(smtp=EDGE)
    wire = proxy.connect("EHLO a\rX-Evil:(b);")
    wire.send(mail.ham())
    received = (
        rb"Received: from [\w:.-]+ \(\[127.0.0.2\]\)\r\n\tby mx.example.com \(filterd\) with ESMTP;\r\n\t(.*)\r\n"
    )
    found = re.fullmatch(received + re.escape(mail.ham()), unstamped(proxy.relay.messages[0]))
    assert parsedate_to_datetime(found[1].decode()).tzinfo
    assert (proxy.scored[0].envelope.client, proxy.scored[0].envelope.first_hop) == (STRANGER, True)
    assert not any("\r" in command for command in proxy.relay.commands)


@pytest.mark.parametrize("top", [b"", b"From a\r\n", b"X-Spam-Flag: NO\r\n", b" folded\r\n", b"no field\r\n", b"\r\n"])
def test_the_model_sees_the_received_line_of_the_delivered_copy_and_the_id_stays(start_proxy, top):
    proxy, raw = start_proxy(smtp=EDGE | {"proxy_from": [STRANGER]}), top + mail.ham()
    proxy.connect(first=b"PROXY TCP4 192.0.2.1 192.0.2.2 4000 25\r\n").send(raw)
    scored, delivered = proxy.scored[0].mail, read(proxy.relay.messages[0])
    assert b"received: from client.example.org ([192.0.2.1]) by mx.example.com" in scored.excerpt.header
    assert (scored.excerpt, scored.id, scored.id) == (delivered.excerpt, delivered.id, read(raw).id)


@pytest.mark.parametrize(
    ("forward", "step", "reply", "is_passed_on"),
    [
        ("proxy_v1", "CONNECT", "554 5.7.1 Client host rejected", True),
        ("proxy_v1", "CONNECT", "421 4.7.0 Too many connections from you", True),
        ("proxy_v1", "EHLO", "550 5.7.1 Bad name", True),
        ("xclient", "XCLIENT", "554 5.7.1 Client host rejected", True),
        ("xclient", "XCLIENT", "550 5.7.1 Client host rejected", True),
        ("xclient", "EHLO client", "504 5.5.2 Bad name", True),
        ("xclient", "CONNECT", "554 5.7.1 Client host rejected", False),
        ("xclient", "EHLO", "550 5.7.1 Bad name", False),
        ("xforward", "CONNECT", "554 5.7.1 Client host rejected", False),
        ("proxy_v1", "CONNECT", "554 SMTP synchronization error", False),
        ("proxy_v1", "EHLO", "502 5.5.2 Command not recognized", False),
    ],
)
@pytest.mark.parametrize("hangs_up", [False, True])
def test_only_a_refusal_of_the_client_itself_is_passed_on(
    start_proxy, rise, forward, step, reply, is_passed_on, hangs_up
):
    replies = {step: reply, "HELO": HANG_UP if hangs_up else reply}
    feedback = {"spam_addresses": ["secret@example.com"] * (hangs_up and is_passed_on)}
    proxy = start_proxy(XCLIENT | {"replies": replies}, smtp=EDGE | {"forward": forward}, feedback=feedback)
    failures = [rise(RELAY_FAILURES, reason) for reason in ("greeting", "xclient", "closed")]
    answer = proxy.connect().ask("MAIL FROM:<>")
    assert answer == reply if is_passed_on else answer.startswith("451")
    assert sum(failure() for failure in failures) == (not is_passed_on)


def test_xforward_is_passed_on_for_one_message(proxy):
    wire = proxy.connect()
    assert wire.pipeline("XFORWARD NAME=a.example.org ADDR=IPv6:2001:DB8::1", "XFORWARD HELO=a+20b") == ["250", "250"]
    wire.send(mail.ham())
    wire.send(mail.ham())
    forwarded = [command for command in proxy.relay.commands if command.startswith("XFORWARD")]
    assert forwarded == ["XFORWARD HELO=a+20b NAME=a.example.org ADDR=IPv6:2001:DB8::1"]
    assert [scored.envelope.client for scored in proxy.scored] == ["2001:db8::1", STRANGER]
    assert not proxy.scored[0].envelope.first_hop


@pytest.mark.parametrize("argument", ["", "ADDR", "LOGIN=boss", "HELO=a\x7f", "HELO=a\rQUIT"])
def test_a_malformed_attribute_is_refused(proxy, argument):
    assert proxy.connect().ask(f"XFORWARD {argument}").startswith("501")


def test_long_attributes_are_spread_over_commands_with_the_address_last():
    lines = client.commands("XCLIENT", {"ADDR": "192.0.2.1", "NAME": "n" * 255, "HELO": "h" * 255}, "ADDR NAME HELO")
    assert [len(line) <= 510 for line in lines] == [True, True]
    assert lines[-1].endswith(" ADDR=192.0.2.1")


def test_an_unlisted_client_cannot_claim_an_address(start_proxy):
    listed = ["127.0.0.9"]
    proxy = start_proxy(smtp=EDGE | {"xforward_from": listed, "xclient_from": listed, "proxy_from": listed})
    wire = proxy.connect()
    assert not {"XFORWARD", "XCLIENT"} & wire.offers.keys()
    claims = ["XFORWARD ADDR=192.0.2.1", "XCLIENT ADDR=192.0.2.1", "PROXY TCP4 192.0.2.1 192.0.2.2 1 25"]
    assert wire.pipeline(*claims) == ["550", "550", "500"]
    wire.send(mail.ham())
    assert proxy.scored[0].envelope.client == STRANGER


def test_after_xclient_the_connection_has_only_the_new_clients_rights(start_proxy):
    proxy = start_proxy(smtp=EDGE | {"xclient_from": [STRANGER], "xforward_from": [STRANGER]})
    wire = proxy.connect()
    assert wire.ask("XCLIENT ADDR=192.0.2.1 HELO=far.example.org").startswith("220")
    wire.hello()
    assert wire.pipeline("XCLIENT ADDR=127.0.0.1", "XFORWARD ADDR=127.0.0.1") == ["550", "550"]
    wire.send(mail.ham())
    assert b"Received: from far.example.org ([192.0.2.1])" in proxy.relay.messages[0]


@pytest.mark.parametrize("version", ["proxy_v1", "proxy_v2"])
@pytest.mark.parametrize("address", ["192.0.2.1", "2001:db8::1"])
def test_a_proxy_header_names_the_client_even_after_starttls(start_proxy, certify, version, address):
    tls = certify()
    proxy = start_proxy(smtp=EDGE | {"proxy_from": [STRANGER], "xforward_from": [STRANGER], "tls": tls.files})
    wire = proxy.connect(first=client.proxy_header(version, (address, 4000), ("192.0.2.2", 25)))
    wire.start_tls(tls.client)
    wire.hello()
    assert "XFORWARD" not in wire.offers
    wire.send(mail.ham())
    assert (proxy.scored[0].envelope.client, proxy.scored[0].envelope.first_hop) == (address, True)


@pytest.mark.parametrize("first", [b"EHLO a\r\n", b"PROXY TCP4 nonsense\r\n", b"PROXY " + b"x" * 5000])
def test_a_load_balancer_must_send_a_proxy_header(start_proxy, first):
    assert start_proxy(smtp=EDGE | {"proxy_from": [STRANGER]}).connect(first=first).greeting.startswith("421")


@pytest.mark.parametrize("version", ["proxy_v1", "proxy_v2"])
def test_a_client_without_an_address_still_gets_a_valid_proxy_header(version):
    async def parse():
        reader = asyncio.StreamReader()
        reader.feed_data(client.proxy_header(version, client.NO_ADDRESS, client.NO_ADDRESS))
        return await get_proxy(reader)

    header = asyncio.run(parse())
    assert (header.valid, header.src_addr) == (True, None)


def test_each_client_gets_a_connection_of_its_own_with_xclient(start_proxy):
    proxy = start_proxy(XCLIENT, smtp=EDGE | {"forward": "xclient"})
    first, second = proxy.connect(source="127.0.0.3"), proxy.connect(source="127.0.0.4")
    for wire in (first, second, first):
        assert wire.send(mail.ham()).startswith("250")
    assert [command for command in proxy.relay.commands if command.startswith("XCLIENT")] == [
        f"XCLIENT HELO=client.example.org NAME=[UNAVAILABLE] ADDR=127.0.0.{number}" for number in (3, 4)
    ]


@pytest.mark.parametrize("relay", [{}, XCLIENT | {"replies": {"XCLIENT": "550 5.7.0 No"}}])
def test_no_mail_goes_to_a_relay_that_does_not_take_xclient(start_proxy, rise, relay):
    proxy, failures = start_proxy(relay, smtp=EDGE | {"forward": "xclient"}), rise(RELAY_FAILURES, "xclient")
    assert (proxy.connect().begin(), failures()) == (["451"] * 3, 1)
    assert not any(command.startswith("MAIL") for command in proxy.relay.commands)


def test_ipv6_works_from_end_to_end(tmp_path):
    daemon = Daemon(tmp_path)
    daemon.configure(smtp=EDGE | {"listen": f"[::1]:{daemon.smtp_port}", "forward": "proxy_v1"})
    with daemon, Relay(daemon.relay_port) as relay, Wire(daemon.smtp_port, source="::1") as wire:
        wire.send(mail.ham())
        assert relay.commands[0] == f"PROXY TCP6 ::1 ::1 {wire.socket.getsockname()[1]} {daemon.smtp_port}"
        assert b"([IPv6:::1])" in relay.messages[0]
        eventually(lambda: 'client="::1"' in daemon.log)


def test_an_ipv4_client_of_a_dual_stack_socket_has_its_ipv4_address():
    assert client.endpoint(("::ffff:192.0.2.1", 4000, 0, 0)) == ("192.0.2.1", 4000)
