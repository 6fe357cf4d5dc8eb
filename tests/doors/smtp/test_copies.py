"""A message with several recipients, of whom some have junked its sender."""

import pytest

from filterd.policy.personal_table import key_of
from tests.support import mail
from tests.support.relay import HANG_UP, unstamped

ALICE, BOB, CAROL = (f"{name}@example.com" for name in ("alice", "bob", "carol"))
NEWS = mail.ham(sender="news@example.org")


def send(start_proxy, protocol, junking, relay=None):
    proxy = start_proxy(relay, smtp={"protocol": protocol})
    for person in junking:
        proxy.core.personal.set(key_of(person, "sender", "news@example.org"), 2)
    wire = proxy.connect("LHLO" if protocol == "lmtp" else "EHLO")
    wire.begin(to=[ALICE, BOB, CAROL])
    replies = [wire.ask(NEWS + b"."), *(wire.reply() for _ in range(2 * (protocol == "lmtp")))]
    return proxy, [reply[:3] for reply in replies]


def flagged(proxy):
    return [(len(each.rcpts), b"X-Spam-Flag: YES" in each.message) for each in proxy.relay.deliveries]


@pytest.mark.parametrize(("junking", "is_flagged"), [([ALICE, BOB], False), ([ALICE, BOB, CAROL], True)])
def test_one_copy_is_flagged_only_if_it_would_be_for_all(start_proxy, junking, is_flagged):
    proxy, _ = send(start_proxy, "smtp", junking)
    assert flagged(proxy) == [(3, is_flagged)]


def test_lmtp_makes_a_copy_for_each_verdict_and_keeps_the_replies_in_order(start_proxy):
    proxy, replies = send(start_proxy, "lmtp", [ALICE, CAROL], {"replies": {f". RCPT TO:<{BOB}": "552 Full"}})
    assert (flagged(proxy), replies) == ([(2, True), (1, False)], ["250", "552", "250"])
    assert {unstamped(message) for message in proxy.relay.messages} == {NEWS}
    assert [each.envelope.recipients for each in proxy.scored if each.fate != "refused"] == [(ALICE, BOB, CAROL)]


def test_a_copy_that_fails_does_not_hold_up_the_others(start_proxy):
    _, replies = send(start_proxy, "lmtp", [ALICE], {"replies": {f". RCPT TO:<{ALICE}": HANG_UP}})
    assert replies == ["451", "250", "250"]
