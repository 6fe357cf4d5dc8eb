import contextlib
import select
import smtplib
import socket
import struct

import pytest

from filterd import metrics
from filterd.config import Limits
from filterd.worker.budget import Budget, OverLimit, Reservation
from tests.support import mail
from tests.support.programs import eventually, free_port
from tests.support.relay import Relay

MB = 1 << 20


def test_a_connection_that_ends_makes_room_for_another():
    budget, before = Budget(Limits(connections=2)), metrics.LIMITED.total("connections")
    assert [budget.admit(f"192.0.2.{number}", "smtp") for number in range(3)] == [True, True, False]
    budget.leave("192.0.2.0", "smtp")
    assert budget.admit("192.0.2.2", "smtp")
    assert set(budget.clients) == {"192.0.2.1", "192.0.2.2"}
    assert metrics.LIMITED.total("connections") == before + 1


@pytest.mark.parametrize(
    ("first", "second", "admitted"),
    [
        ("192.0.2.1", "192.0.2.1", False),
        ("192.0.2.1", "::ffff:192.0.2.1", False),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", True),
        ("2001:db8::1", "2001:db8::2", False),
        ("2001:db8::1", "2001:db8:0:1::1", True),
        ("127.0.0.1", "127.0.0.1", True),
        ("::1", "::1", True),
        ("", "", True),
    ],
)
def test_each_other_host_has_its_own_share_of_connections(first, second, admitted):
    budget = Budget(Limits(connections_per_client=1))
    assert (budget.admit(first, "smtp"), budget.admit(second, "smtp")) == (True, admitted)


def test_a_message_may_reach_the_size_limit_but_not_pass_it():
    reservation = Reservation(Budget(Limits(message_size=100)))
    reservation.grow(100)
    with pytest.raises(OverLimit, match="message_size"):
        reservation.grow(1)


def test_the_last_quarter_of_the_budget_is_for_small_messages():
    budget = Budget(Limits(message_size=4 * MB, buffered=8 * MB))
    large = [Reservation(budget), Reservation(budget)]
    for reservation in large:
        reservation.grow(3 * MB)
    with pytest.raises(OverLimit, match="buffered"):
        large[0].grow(1)
    Reservation(budget).grow(MB)
    Reservation(budget).grow(MB)
    with pytest.raises(OverLimit, match="buffered"):
        Reservation(budget).grow(1)
    large[0].release()
    large[0].release()
    assert budget.buffered == 5 * MB


def upload(budget, size, evicted):
    reservation = Reservation(budget)
    reservation.on_evict = lambda error: evicted.append(size)
    reservation.grow(size)
    return reservation


def test_a_large_message_takes_the_memory_of_a_dripping_upload_and_not_of_a_quick_one(monkeypatch):
    budget, evicted, now = Budget(Limits(message_size=8 * MB, buffered=16 * MB)), [], 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    quick, dripping = upload(budget, 5 * MB, evicted), upload(budget, 4 * MB, evicted)
    with pytest.raises(OverLimit):
        Reservation(budget).grow(4 * MB)
    while (now := now + 0.5) < 2:
        quick.grow(MB // 4), dripping.grow(100)
    Reservation(budget).grow(4 * MB)
    assert evicted == [4 * MB]


@pytest.mark.parametrize(("uploads", "gone"), [(4, 0), (12, 4)])
def test_slow_ordinary_uploads_give_way_to_a_large_message_only_past_their_quarter(monkeypatch, uploads, gone):
    budget, evicted, now = Budget(Limits(message_size=8 * MB, buffered=16 * MB)), [], 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    for _ in range(uploads):
        upload(budget, MB, evicted)
    now = 10
    with contextlib.suppress(OverLimit):
        for _ in range(3 if uploads == 4 else 1):
            Reservation(budget).grow(4 * MB)
    assert (len(evicted), budget.buffered) == (gone, 12 * MB)


def test_an_ordinary_message_takes_the_memory_of_smaller_uploads_but_not_of_finished_ones():
    budget, evicted = Budget(Limits(message_size=MB, buffered=MB)), []
    for _ in range(8):
        upload(budget, MB // 8, evicted)
    Reservation(budget).grow(MB // 2)
    assert len(evicted) == 4
    with pytest.raises(OverLimit):
        Reservation(budget).grow(MB)
    assert len(evicted) == 4


def test_the_connections_of_one_door_do_not_shut_another():
    budget = Budget(Limits(connections=20))
    assert sum(budget.admit("", "http") for _ in range(30)) == 20
    assert sum(budget.admit("", "smtp") for _ in range(30)) == 2


@pytest.mark.parametrize("door", ["http", "spamd", "milter"])
def test_stalled_uploads_hold_only_what_they_sent_and_give_way_to_mail(start_daemon, door):
    port = free_port()
    daemon = start_daemon(limits={"message_size": "1MB", "buffered": "2MB"}, **{door: {"listen": f"127.0.0.1:{port}"}})
    if door == "http":
        daemon.http_port = port
    start, part = {
        "http": (
            f"POST /v1/reports/spam HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {daemon.token('report-token')}\r\n"
            f"Content-Length: {MB}\r\n\r\n".encode(),
            b"x" * 65_000,
        ),
        "spamd": (b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % MB, b"x" * 65_000),
        "milter": (
            struct.pack("!IcIII", 13, b"O", 6, 0x1FF, 0x1FFFFF),
            struct.pack("!Ic", 65_001, b"B") + b"x" * 65_000,
        ),
    }[door]
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(4)]
        for client in stalled:
            client.sendall(start)
        assert daemon.check(mail.ham()) and daemon.metric("filterd_buffered_bytes") == 0
        for client in stalled:
            client.sendall(part * 8)
        eventually(lambda: daemon.metric("filterd_buffered_bytes") >= 32 * 65_000)
        with Relay(daemon.relay_port), smtplib.SMTP("127.0.0.1", daemon.smtp_port, "client.example.org") as smtp:
            smtp.sendmail("ann@example.org", ["bob@example.com"], mail.ham() + b"padding\r\n" * 90_000)
        assert daemon.metric("filterd_limit_hits_total", limit="buffered") == 2
        if door != "milter":  # which hears of it at the message's end
            told = select.select(stalled, [], [], 30)[0][0].recv(100)
            assert told.split()[1] == {"http": b"503", "spamd": b"75"}[door]
    eventually(lambda: daemon.metric("filterd_buffered_bytes") == 0)
    assert not daemon.events("fault")
