import contextlib
import select

from filterd.doors.smtp.metrics import REFUSALS
from filterd.metrics import LIMITED
from tests.support import mail
from tests.support.programs import eventually
from tests.support.wire import ALICE, BOB, STRANGER

SMALL = {"message_size": "2MB", "buffered": "4MB"}
KILOBYTE = b"x" * 1022 + b"\r\n"


def drip(wire, text, times):
    """Send the text ten times a second, until the proxy speaks."""
    for _ in range(times):
        if select.select([wire.socket], [], [], 0.1)[0]:
            return
        wire.socket.sendall(text)


def test_a_message_that_is_too_large_is_refused_and_not_kept(start_proxy, rise):
    proxy, hits = start_proxy(limits=SMALL), rise(LIMITED, "message_size")
    wire = proxy.connect()
    assert wire.ask(f"MAIL FROM:<> SIZE={3 << 20}").startswith("552")
    wire.begin()
    wire.socket.sendall(KILOBYTE * 3000)
    eventually(lambda: hits() == 2 and proxy.core.budget.buffered == 0)
    assert wire.ask(".").startswith("552")
    assert wire.send(KILOBYTE * 2048).startswith("250")


def test_lmtp_refuses_a_large_message_for_each_recipient(start_proxy):
    wire = start_proxy(limits=SMALL, smtp={"protocol": "lmtp"}).connect("LHLO")
    assert [wire.send(KILOBYTE * 2049, to=[ALICE, BOB])[:3], wire.reply()[:3]] == ["552", "552"]


def test_large_messages_share_one_budget_and_leave_room_for_small_ones(start_proxy):
    proxy = start_proxy(limits=SMALL)
    first, second = proxy.connect(), proxy.connect()
    first.begin()
    first.socket.sendall(KILOBYTE * 2000)
    eventually(lambda: proxy.core.budget.buffered > 1999 * 1024)
    assert second.send(KILOBYTE * 2000).startswith("452")
    assert second.send(mail.ham()).startswith("250")
    assert first.ask(".").startswith("250")
    assert second.send(KILOBYTE * 2000).startswith("250")


def test_stalled_messages_that_fill_the_budget_give_way_to_ordinary_mail(start_proxy, rise):
    proxy, hits = start_proxy(limits=SMALL), rise(LIMITED, "buffered")
    stalled = {kilobytes: proxy.connect() for kilobytes in (2000, 1000, 999, 96)}
    for kilobytes, wire in stalled.items():
        full = proxy.core.budget.buffered + kilobytes * 1024 - 2
        wire.begin()
        wire.socket.sendall(KILOBYTE * kilobytes)
        eventually(lambda full=full: proxy.core.budget.buffered == full)
    assert proxy.connect().send(mail.ham() + KILOBYTE * 10).startswith("250")
    assert ([wire.ask(".")[:3] for wire in stalled.values()], hits()) == (["452", "250", "250", "250"], 1)


def test_recipients_past_the_limit_are_deferred(start_proxy, rise):
    wire, hits = start_proxy(limits={"recipients": 100}).connect(), rise(LIMITED, "recipients")
    assert wire.begin(to=[f"user{number}@example.com" for number in range(101)])[-3:] == ["250", "452", "354"]
    assert hits() == 1


def test_connections_are_limited_in_all_and_for_each_address(start_proxy):
    proxy = start_proxy(limits={"connections": 3, "connections_per_client": 2})
    sources = [STRANGER, STRANGER, STRANGER, "127.0.0.3", "127.0.0.4"]
    assert [proxy.connect(source=source).greeting[:3] for source in sources] == ["220", "220", "421", "220", "421"]


def test_a_slow_upload_survives_and_silence_does_not(start_proxy, rise):
    proxy, hits = start_proxy(limits={"idle_time": 1}), rise(LIMITED, "idle_time")
    slow, idle, stalled = proxy.connect(), proxy.connect(), proxy.connect()
    stalled.begin()
    slow.begin()
    drip(slow, KILOBYTE, 14)
    assert slow.ask(".").startswith("250")
    assert (idle.reply()[:3], stalled.reply()[:3], hits()) == ("421", "421", 2)


def test_an_endless_drip_is_cut_off(start_proxy, rise):
    proxy, hits = start_proxy(limits={"message_time": 1}), rise(LIMITED, "message_time")
    wire = proxy.connect()
    wire.begin()
    drip(wire, b"x", 100)
    assert (wire.reply()[:3], hits(), proxy.relay.messages) == ("421", 1, [])


def test_a_stranger_cannot_go_on_guessing_recipients(start_proxy):
    wire = start_proxy({"replies": {"RCPT": "550 Unknown"}}, smtp={"local_domains": ["example.com"]}).connect()
    assert wire.begin(to=[ALICE] * 21) == ["250", *["550"] * 20, "421", ""]


def test_our_own_mail_server_may_name_many_unknown_recipients(start_proxy):
    wire = start_proxy({"replies": {"RCPT": "550 Unknown"}}, smtp={"local_domains": ["example.com"]}).connect()
    wire.ask("XFORWARD ADDR=192.0.2.1")
    assert wire.begin(to=[ALICE] * 30) == ["250", *["550"] * 30, "503"]


def test_a_flood_of_commands_is_cut_off(proxy, rise):
    wire, refusals = proxy.connect(), rise(REFUSALS, "errors")
    with contextlib.suppress(ConnectionError):
        wire.socket.sendall(b"NOOP\r\n" * 10_000)
    eventually(lambda: refusals() == 1 and proxy.core.budget.connections == 0)


def test_a_fifth_unknown_command_ends_the_connection_at_once(proxy):
    wire = proxy.connect()
    assert [*wire.pipeline(*["WHAT"] * 5), wire.reply()] == ["500"] * 4 + ["502", ""]


def test_no_part_of_a_long_line_is_taken_for_a_command(proxy):
    wire = proxy.connect()
    lines = [" " * size + "QUIT" for size in (3000, 8192, 500_000)]
    assert wire.pipeline(*lines, "NOOP") == ["500", "500", "500", "250"]
