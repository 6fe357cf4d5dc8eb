"""The dialogue with the client. Many of these are things that aiosmtpd by itself does otherwise."""

import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd import metrics
from filterd.doors.smtp import data, transaction
from filterd.doors.smtp.metrics import REFUSALS
from filterd.policy.decision import Decision
from filterd.worker import core
from tests.support import mail
from tests.support.programs import eventually
from tests.support.relay import unstamped
from tests.support.wire import ALICE, BOB, SENDER, SMUGGLED, send, verdict

REJECTING = {"action": "reject", "lists": {"block": {"domains": ["example.net"]}}}


def broken(*_):
    raise ZeroDivisionError


def test_the_smallest_settings_change_nothing_but_the_verdict_headers(proxy):
    raw = mail.ham() + b".dot\r\n\xff\0 trailing \r\n\r\n"
    send(proxy.port, b"x-spam-flag: NO\r\nX-Filterd: ham;\r\n forged\r\n" + raw, to=["anyone@example.net"])
    assert unstamped(proxy.relay.messages[0]) == raw
    assert b"forged" not in proxy.relay.messages[0]


def test_observing_leaves_another_filters_verdict_alone(start_proxy):
    proxy, raw = start_proxy(action="observe"), mail.ham(fields="X-Spam-Flag: YES\r\n")
    proxy.connect().send(b"X-Filterd: forged\r\n" + raw)
    own, rest = proxy.relay.messages[0].split(b"\r\n", 1)
    assert own.startswith(b"X-Filterd: ") and b"forged" not in own and rest == raw


def test_lines_of_any_length_and_messages_of_many_blocks_pass(proxy):
    raw = mail.ham() + b"x" * 3 * data.BLOCK + b"\r\n" + b".a line\r\n" * data.BLOCK
    send(proxy.port, raw)
    assert unstamped(proxy.relay.messages[0]) == raw


@pytest.mark.parametrize("ending", SMUGGLED)
def test_a_bare_line_end_cannot_end_the_message(proxy, ending):
    assert proxy.connect().smuggle(ending) == "250 2.0.0 Queued"
    (message,) = proxy.relay.messages
    assert b"\r\nMAIL FROM:<boss@example.com>\r\n" in message


@pytest.mark.parametrize(
    "address",
    ["", '"a b"@example.org', "=?utf-8?q?a=0D=0ARSET?=@example.org", "a(b)@Example.ORG", "\udcff@example.org"],
)
def test_a_path_reaches_the_relay_as_it_was_sent(proxy, address):
    proxy.connect().send(mail.ham(), sender=address, to=[address or ALICE])
    (delivery,) = proxy.relay.deliveries
    assert (delivery.mail, delivery.rcpts) == (f"MAIL FROM:<{address}>", [f"RCPT TO:<{address or ALICE}>"])
    assert proxy.scored[0].envelope.sender == address.replace("\udcff", "\N{REPLACEMENT CHARACTER}")


def test_dsn_parameters_are_passed_on_and_auth_is_not(proxy):
    commands = [
        f"MAIL FROM:<{SENDER}> RET=HDRS ENVID=a+2Bb",
        f"RCPT TO:<{ALICE}> NOTIFY=NEVER ORCPT=rfc822;{'o' * 490}",
    ]
    assert proxy.connect().pipeline(commands[0] + " AUTH=<>", commands[1]) == ["250", "250"]
    assert proxy.relay.commands[1:] == commands


def test_the_envelope_holds_those_recipients_whom_the_relay_accepted(start_proxy):
    proxy = start_proxy({"replies": {"RCPT TO:<gone": "550-5.1.1 No such\r\n550 5.1.1 user"}})
    hundred = [f"user{number}@example.com" for number in range(100)]
    assert send(proxy.port, mail.ham(), to=["gone@example.com", *hundred]) == {
        "gone@example.com": (550, b"5.1.1 No such\n5.1.1 user")
    }
    assert [each.envelope.recipients for each in proxy.scored[:2]] == [("gone@example.com",), tuple(hundred)]
    assert len(proxy.relay.deliveries[0].rcpts) == 100


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ([], {}),
        (["AUTH PLAIN", "CHUNKING", "STARTTLS", "8BITMIME", "SIZE 1000"], {"8BITMIME": "", "SIZE": "1000"}),
        (["dsn", "SMTPUTF8", "SIZE"], {"DSN": "", "SMTPUTF8": "", "SIZE": str(64 << 20)}),
    ],
)
def test_extensions_are_offered_only_as_the_relay_offers_them(start_proxy, theirs, ours):
    wire = start_proxy({"extensions": theirs}).connect(source="127.0.0.1")
    del wire.offers["XFORWARD"]
    assert wire.offers == ours | {"PIPELINING": ""}
    assert wire.ask("AUTH PLAIN AGEAYg==").startswith("500")


@pytest.mark.parametrize("command", ["RSET", "EHLO again", "HELO again", "STARTTLS"])
def test_starting_again_resets_the_relay_too(start_proxy, certify, command):
    tls = certify()
    proxy = start_proxy(smtp={"tls": tls.files})
    wire = proxy.connect()
    wire.pipeline("MAIL FROM:<first@example.org>", f"RCPT TO:<{BOB}>")
    if command == "STARTTLS":
        wire.start_tls(tls.client)
        wire.hello()
    else:
        wire.ask(command)
    assert wire.ask("DATA").startswith("503")
    wire.send(mail.ham())
    assert [delivery.rcpts for delivery in proxy.relay.deliveries] == [[f"RCPT TO:<{ALICE}>"]]


def test_commands_out_of_order_are_refused(proxy):
    commands = ["MAIL FROM:<>", "HELO a", "RCPT TO:<a@b>", "MAIL FROM:<>", "MAIL FROM:<>", "DATA", "LHLO a", "STARTTLS"]
    assert proxy.connect(None).pipeline(*commands) == ["503", "250", "503", "250", "503", "503", "500", "502"]


def test_the_commands_that_carry_no_mail_are_answered(proxy):
    wire = proxy.connect()
    commands = ["NOOP", "HELP", "HELP MAIL", "VRFY alice", "EXPN all", "", "EHLO", "MAIL", "NOOP " + "x" * 9000, "QUIT"]
    assert wire.pipeline(*commands) == ["250", "250", "250", "252", "502", "500", "501", "501", "500", "221"]
    assert wire.reply() == ""


def test_a_client_may_send_its_last_commands_and_close_its_side(proxy):
    wire = proxy.connect()
    wire.begin()
    wire.socket.sendall(mail.ham() + b".\r\nNOOP\r\n")
    wire.socket.shutdown(socket.SHUT_WR)
    assert [wire.reply()[:3] for _ in range(3)] == ["250", "250", ""]


def test_a_message_cut_short_is_not_delivered(proxy):
    with proxy.connect() as wire:
        wire.begin()
        wire.socket.sendall(mail.ham())
    eventually(lambda: proxy.relay.commands[-1] == "QUIT")
    assert "DATA" not in proxy.relay.commands


def test_no_name_is_looked_up_for_a_connection(start_proxy, monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", broken)
    assert start_proxy().connect().greeting == f"220 {socket.gethostname()} ESMTP filterd"


def test_a_fault_in_scoring_lets_the_message_pass_unscored(proxy, monkeypatch, rise):
    unscored = rise(metrics.MESSAGES, "smtp", "unscored")
    monkeypatch.setattr(proxy.core._scorer, "evidence", broken)
    send(proxy.port, mail.ham())
    assert (verdict(proxy.relay.messages[0]), unscored()) == ("unscored", 1)


def test_a_fault_at_the_end_of_a_message_is_temporary_and_resets_both_sides(proxy, monkeypatch, rise):
    wire, faults = proxy.connect(), rise(REFUSALS, "fault")
    with monkeypatch.context() as patch:
        patch.setattr(Decision, "stamp", broken)
        assert wire.send(mail.ham(), to=[BOB]).startswith("451")
    assert wire.send(mail.ham()).startswith("250")
    assert ([delivery.rcpts for delivery in proxy.relay.deliveries], faults()) == ([[f"RCPT TO:<{ALICE}>"]], 1)
    assert [outcome.fate for outcome in proxy.outcomes] == ["deferred", "delivered"]


@pytest.mark.parametrize(("reply", "fate"), [("250 Ok", "delivered"), ("452 Full", "deferred"), ("554 No", "refused")])
def test_the_reply_of_the_relay_is_the_fate_of_the_message(start_proxy, reply, fate):
    proxy = start_proxy({"replies": {".": reply}})
    assert proxy.connect().send(mail.ham()) == reply
    assert proxy.outcomes == [(proxy.scored[0].time, fate, reply, "relay")]


def test_after_a_fault_no_pipelined_command_gets_a_permanent_refusal(proxy, monkeypatch):
    wire = proxy.connect()
    with monkeypatch.context() as patch:
        patch.setattr(transaction.Transaction, "add", broken)
        assert wire.begin(to=[ALICE, BOB]) == ["250", "451", "451", "451"]
    assert wire.send(mail.ham()).startswith("250")


def test_spam_is_refused_unless_it_is_for_the_postmaster(start_proxy):
    proxy = start_proxy(**REJECTING)
    wire = proxy.connect()
    assert wire.send(mail.spam()).startswith("550 5.7.1")
    assert wire.send(mail.spam(), to=["Abuse@example.com"]).startswith("250")
    assert [delivery.rcpts for delivery in proxy.relay.deliveries] == [["RCPT TO:<Abuse@example.com>"]]
    assert [(each.fate, each.reply[:3]) for each in proxy.outcomes] == [("refused", "550"), ("delivered", "250")]


@pytest.mark.parametrize(
    ("forwarded", "fields", "code"),
    [
        ("ADDR=192.0.2.1 IDENT=[UNAVAILABLE]", "Received: from a by client.example.org (Postfix)\r\n", "550"),
        ("ADDR=192.0.2.1 IDENT=4F2A1B", "", "250"),
        ("", "DKIM-Signature: a\r\nReceived: from a\r\n\tby Client.example.org (Postfix) id 4F2A1B\r\n", "250"),
        ("", "Received: from client.example.org by elsewhere.example.net id 1\r\n", "550"),
    ],
)
def test_spam_that_our_own_server_has_queued_is_never_refused(start_proxy, forwarded, fields, code):
    wire = start_proxy(**REJECTING).connect()
    if forwarded:
        wire.ask(f"XFORWARD {forwarded}")
    assert wire.send(mail.spam(fields=fields))[:3] == code


@pytest.mark.parametrize(("address", "code"), [("10.0.0.1", "250"), ("100.64.0.1", "550")])
def test_on_port_25_only_a_server_on_the_private_network_counts_as_our_own(start_proxy, address, code):
    proxy = start_proxy(
        smtp={"local_domains": ["example.com"], "proxy_from": ["127.0.0.2"], "forward": "xforward"}, **REJECTING
    )
    wire = proxy.connect(first=f"PROXY TCP4 {address} 192.0.2.2 4000 25\r\n".encode())
    assert wire.send(mail.spam(fields="Received: from a by client.example.org (Postfix)\r\n"))[:3] == code


def test_the_log_says_once_why_spam_is_not_refused(start_proxy, capfd):
    core._log_once_that_spam_is_only_tagged.cache_clear()
    wire = start_proxy(smtp={"local_domains": ["example.com"]}, **REJECTING).connect()
    for _ in range(2):
        assert wire.send(mail.spam(fields="Received: by client.example.org (Postfix)\r\n")).startswith("250")
    (line,) = [line for line in capfd.readouterr().err.splitlines() if line.startswith("reject_withheld")]
    assert "smtp.xforward_from" in line


def test_lmtp_answers_for_each_accepted_recipient_in_order(start_proxy):
    replies = {"RCPT TO:<gone": "550 Unknown", f". RCPT TO:<{ALICE}": "452 Full"}
    wire = start_proxy({"replies": replies}, smtp={"protocol": "lmtp"}, **REJECTING).connect("LHLO")
    assert wire.send(mail.spam(), to=[ALICE, "gone@example.com", BOB]) == "452 Full"
    assert wire.reply() == "250 2.0.0 Saved"
    assert wire.ask("EHLO a").startswith("500")


def test_no_dialogue_causes_a_fault_or_a_250_without_a_delivery(start_proxy, rise):
    proxy = start_proxy(smtp={"local_domains": ["example.com"], "xclient_from": ["127.0.0.2"], "forward": "xforward"})
    faults = rise(REFUSALS, "fault")
    envelope = f"MAIL FROM:<>\r\nRCPT TO:<{ALICE}>".encode()
    verbs = b"EHLO HELO MAIL RCPT DATA RSET HELP VRFY STARTTLS XCLIENT XFORWARD QUIT .".split()
    arguments = [b"", b" a", b" FROM:<> SIZE=\xc2\xb2", b" TO:<\xff@example.com>", b" ADDR=x PORT=99999", b" HELO="]
    command = st.tuples(st.sampled_from(verbs), st.sampled_from(arguments) | st.binary(max_size=8)).map(b"".join)

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from([envelope, envelope + b"\r\nDATA\r\nText\r\n."]) | command, max_size=12))
    def check(lines):
        proxy.relay.deliveries.clear()
        with proxy.connect() as wire:
            wire.socket.sendall(b"\r\n".join(lines) + b"\r\n")
            wire.socket.shutdown(socket.SHUT_WR)
            replies = wire.lines.read()
        assert (replies.count(b"250 2.0.0 Queued"), faults()) == (len(proxy.relay.deliveries), 0)

    check()


def test_text_from_a_message_cannot_add_a_log_line(proxy, capfd):
    raw = mail.ham(fields="Message-ID: <a\r\n message id=forged\x1b@example.org>\r\n")
    proxy.connect().send(raw, sender='"a\\" verdict=\\"ham\u2028"@example.org')
    (line,) = capfd.readouterr().err.splitlines()
    assert line.isprintable()
    assert line.count(' verdict="') == 1
    assert line.endswith('reply="250 2.0.0 Queued"')
