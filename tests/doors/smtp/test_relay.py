"""Whatever the relay does, the client hears 250 only for a message that it took."""

import threading
import time

import pytest

from filterd.config.smtp import Smtp
from filterd.doors.smtp import pool
from filterd.doors.smtp.metrics import RELAY_FAILURES
from tests.support import mail
from tests.support.programs import eventually
from tests.support.relay import HANG_UP, SILENCE, Relay, unstamped
from tests.support.wire import ALICE, BOB, SENDER, Wire, send


def test_with_the_relay_down_the_client_is_told_to_try_again(proxy, rise):
    failures = rise(RELAY_FAILURES, "connect")
    proxy.relay.stop()
    wire = proxy.connect()
    assert {"SMTPUTF8", "8BITMIME"} <= wire.offers.keys()  # or the client would bounce mail that needs them
    assert (wire.begin(), failures()) == (["451", "451", "451"], 1)
    proxy.relay.start()
    assert wire.send(mail.ham()).startswith("250")


def test_smtputf8_that_was_offered_in_vain_is_a_temporary_failure(start_proxy):
    proxy = start_proxy({"extensions": []})
    proxy.relay.stop()
    wire = proxy.connect()
    proxy.relay.start()
    assert wire.ask(f"MAIL FROM:<{SENDER}> SMTPUTF8").startswith("451")
    wire.hello()
    assert wire.ask(f"MAIL FROM:<{SENDER}> SMTPUTF8").startswith("555")


@pytest.mark.parametrize(
    ("at_mail", "at_rcpt"), [("SIZE=9", ""), ("BODY=8BITMIME", ""), ("RET=HDRS", ""), ("", "ORCPT=rfc822;a@b")]
)
def test_no_parameter_that_was_invited_in_vain_is_refused_for_good(start_proxy, at_mail, at_rcpt):
    proxy = start_proxy({"extensions": [], "replies": {"MAIL FROM:<> ": "555 What?", "RCPT": "555 What?"}})
    proxy.relay.stop()
    wire = proxy.connect()
    proxy.relay.start()
    commands = f"MAIL FROM:<> {at_mail}", f"RCPT TO:<{ALICE}> {at_rcpt}"
    assert wire.pipeline(*commands) == ["451" if at_mail else "250", "451"]


@pytest.mark.parametrize("step", ["CONNECT", "EHLO", "MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("reply", [HANG_UP, "nonsense", "250 One\r\n250 Too many", "399 Odd"])
def test_a_relay_that_fails_at_any_step_means_a_temporary_failure(start_proxy, step, reply):
    wire = start_proxy({"replies": {step: reply}}).connect()
    codes = wire.begin()
    assert (wire.ask(mail.ham() + b".")[:3] if codes[-1] == "354" else codes[-1]) == "451"


def test_a_250_in_answer_to_data_is_not_taken_for_a_delivery(start_proxy):
    assert start_proxy({"replies": {"DATA": "250 Ok"}}).connect().send(mail.ham()).startswith("451")


@pytest.mark.parametrize("step", ["CONNECT", "."])
def test_a_silent_relay_means_a_temporary_failure(start_proxy, rise, step):
    timeouts = rise(RELAY_FAILURES, "timeout")
    wire = start_proxy({"replies": {step: SILENCE}}, smtp={"relay_timeout": 1}).connect()
    assert (wire.send(mail.ham()) if step == "." else wire.ask("MAIL FROM:<>")).startswith("451")
    assert timeouts() == 1


@pytest.mark.parametrize(("step", "code"), [(".", "250"), ("DATA", "451")])
def test_the_relay_has_ten_minutes_for_a_message_and_90_seconds_for_a_command(proxy, monkeypatch, step, code):
    assert (Smtp().message_timeout, Smtp().command_timeout) == (600, 90)
    wire = proxy.connect()
    monkeypatch.setattr(Smtp, "command_timeout", 0.5)
    proxy.relay.replies[step] = lambda: time.sleep(0.8)
    assert wire.send(mail.ham())[:3] == code


@pytest.mark.parametrize("step", ["DATA", "."])
@pytest.mark.parametrize("reply", ["452 4.3.1 Full", "554 5.7.1 No"])
def test_the_relays_refusal_of_a_message_comes_back_as_it_is(start_proxy, step, reply):
    assert start_proxy({"replies": {step: reply}}).connect().send(mail.ham()) == reply


def test_the_relays_421_ends_the_connection(start_proxy):
    wire = start_proxy({"replies": {"RCPT": "421 4.7.0 Go away"}}).connect()
    assert wire.begin() == ["250", "421", ""]


def test_a_delivery_stands_if_the_relay_shuts_down_straight_after_it(start_proxy):
    assert start_proxy({"replies": {".": "250 Queued\r\n421 Shutting down"}}).connect().send(mail.ham()) == "250 Queued"


def test_a_relay_without_esmtp_is_greeted_with_helo(start_proxy):
    proxy = start_proxy({"replies": {"EHLO": "502 What?"}})
    send(proxy.port, mail.ham())
    assert unstamped(proxy.relay.messages[0]) == mail.ham()


def test_one_connection_serves_clients_in_turn_and_is_then_closed(proxy, monkeypatch):
    for _ in range(3):
        send(proxy.port, mail.ham())
    assert (len(proxy.relay.messages), len(proxy.relay.connections)) == (3, 1)
    monkeypatch.setattr(pool, "IDLE_TIMEOUT", 0)
    send(proxy.port, mail.ham())
    eventually(lambda: proxy.relay.commands[-1] == "QUIT")


@pytest.mark.parametrize("reply", [HANG_UP, "421 Too many messages"])
def test_a_kept_connection_that_has_gone_stale_is_replaced(proxy, reply):
    send(proxy.port, mail.ham())
    once = [reply]
    proxy.relay.replies["MAIL"] = lambda: once and once.pop()
    send(proxy.port, mail.ham())
    assert len(proxy.relay.messages) == 2


def test_a_slow_upload_outlasts_the_relays_patience(proxy):
    wire = proxy.connect()
    wire.begin(to=[ALICE, BOB])
    proxy.relay.hang_up()
    wire.socket.sendall(mail.ham() + b"a line\r\n" * 500_000)
    assert wire.ask(".").startswith("250")
    assert [len(delivery.rcpts) for delivery in proxy.relay.deliveries] == [2]


def test_no_recipient_is_dropped_when_the_envelope_is_given_again(proxy):
    wire = proxy.connect()
    wire.begin(to=[ALICE, BOB])
    proxy.relay.replies[f"RCPT TO:<{BOB}"] = "550 Not now"
    proxy.relay.hang_up()
    assert wire.ask(mail.ham() + b"a line\r\n" * 500_000 + b".").startswith("451")
    assert not proxy.relay.deliveries


def test_a_client_that_leaves_in_mid_delivery_does_not_pass_its_reply_to_the_next(proxy):
    reached, release = threading.Event(), threading.Event()
    proxy.relay.replies["."] = lambda: reached.set() or (release.wait(20) and "250 For the first")
    with proxy.connect() as wire:
        wire.begin()
        wire.socket.sendall(mail.ham() + b".\r\n")
        assert reached.wait(20)
    proxy.relay.replies["."] = "554 For the second"
    assert proxy.connect().send(mail.ham()) == "554 For the second"
    release.set()
    eventually(lambda: len(proxy.relay.messages) == 1)


def test_an_lmtp_relay_that_dies_between_replies_fails_only_the_rest(start_proxy):
    wire = start_proxy({"replies": {f". RCPT TO:<{BOB}": HANG_UP}}, smtp={"protocol": "lmtp"}).connect("LHLO")
    assert [wire.send(mail.ham(), to=[ALICE, BOB])[:3], wire.reply()[:3]] == ["250", "451"]


def test_stopping_finishes_the_delivery_under_way_and_sends_the_idle_away(start_daemon):
    daemon = start_daemon()
    with Relay(daemon.relay_port) as relay, Wire(daemon.smtp_port) as idle, Wire(daemon.smtp_port) as busy:
        busy.begin()
        daemon.process.terminate()
        assert idle.reply().startswith("421")
        assert busy.ask(mail.ham() + b".").startswith("250")
        assert busy.reply().startswith("421")
        assert daemon.process.wait(20) == 0
    assert unstamped(relay.messages[0]) == mail.ham()
