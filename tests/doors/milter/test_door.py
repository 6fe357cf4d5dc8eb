import contextlib
import random
import select
import socket
import subprocess

import pytest

from tests.support import mail
from tests.support.clients import Milter, connect, exchange, frame, offer, read_all
from tests.support.framed import FORGED, REJECTING
from tests.support.programs import eventually, require

PADDING = b"x" * 78 + b"\r\n"


@pytest.mark.parametrize("offered", [{}, {"version": 2, "actions": 0x3F, "steps": 0x7F}], ids=["6", "2"])
def test_each_message_of_a_connection_gets_its_own_verdict_fields(filterd, port, offered):
    with Milter(port, **offered) as milter:
        spam, ham = milter.check(mail.spam(1)), milter.check(mail.ham(1))
    assert list(spam.fields) == ["X-Spam-Flag", "X-Spam-Status", "X-Spam-Level", "X-Filterd"]
    assert list(ham.fields) == ["X-Spam-Status", "X-Spam-Level", "X-Filterd"]
    assert ham.fields["X-Filterd"].endswith(filterd.check(mail.ham(1))["id"])
    assert (spam.refusal, spam.removed) == ("", [])


def test_messages_sent_without_waiting_are_all_answered(port):
    with Milter(port) as milter:
        stream = b"".join(part[0] for seed in range(200) for part in milter.prepare(mail.ham(seed)))
    assert exchange(port, offer() + stream).count(b"X-Filterd\0ham") == 200


def test_a_client_that_floods_and_never_reads_is_not_buffered(filterd, port):
    flood = (frame(b"D", b"M{auth_type}\0PLAIN\0") + frame(b"M", b"<>\0") + frame(b"E")) * 2_000_000
    with connect(port) as client:
        client.sendall(offer())
        client.setblocking(False)
        sent = 0
        while sent < len(flood) and select.select([], [client], [], 0.05)[1]:
            sent += client.send(memoryview(flood)[sent:])
        assert sent < len(flood) / 2
        with Milter(port) as bystander:
            assert bystander.check(mail.spam()).fields["X-Spam-Flag"] == "YES"


def test_a_mail_server_on_another_host_is_not_turned_away_for_its_many_sessions(filterd, port):
    filterd.reload(limits={"connections_per_client": 1})
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            session = stack.enter_context(socket.create_connection(("127.0.0.1", port), 20, ("127.0.0.2", 0)))
            session.sendall(offer())
            assert session.recv(100)[4:5] == b"O"


def test_the_log_line_has_the_envelope(filterd, port):
    with Milter(port, client="2001:db8::7") as milter:
        milter.check(mail.ham(2), sender="a@example.org", recipients=["b@example.com", "c@example.com"])
    expected = 'door="milter" client="2001:db8::7" sender="a@example.org" recipients="b@example.com,c@example.com"'
    assert expected in filterd.events("message")[-1]


def test_forged_fields_are_removed_last_first(port):
    with Milter(port) as milter:
        removed = milter.check(mail.spam(fields=FORGED)).removed
    assert removed == [("x-spam-flag", 2), ("x-spam-flag", 1), ("x-filterd", 1), ("x-spam-status", 1)]


def test_more_forged_fields_than_can_be_removed_do_not_get_through(port):
    with Milter(port) as milter:
        assert milter.check(mail.ham(fields=FORGED * 100)).refusal.startswith("550 5.7.1 Too many")


def test_observing_leaves_the_fields_of_the_filter_in_charge(filterd, port):
    filterd.reload(action="observe")
    with Milter(port) as milter:
        reply = milter.check(mail.spam(fields=FORGED))
    assert (list(reply.fields), reply.removed) == (["X-Filterd"], [("x-filterd", 1)])


def test_spam_is_refused_if_the_site_asks_but_never_to_postmaster(filterd, port):
    filterd.reload(**REJECTING)
    before = filterd.metric("filterd_rejected_total")
    with Milter(port) as milter:
        assert milter.check(mail.spam()).refusal.startswith("550 5.7.1")
        assert milter.check(mail.spam(), recipients=["Postmaster@example.com"]).fields["X-Spam-Flag"] == "YES"
        assert not milter.check(mail.ham()).refusal
    assert filterd.metric("filterd_rejected_total") == before + 1


def test_authenticated_mail_is_not_stamped_and_the_next_is(filterd, port):
    before = filterd.metric("filterd_messages_total", door="milter")
    with Milter(port) as milter:
        assert milter.check(mail.spam(), login="ann") == ("", [], [])
        assert filterd.metric("filterd_messages_total", door="milter") == before
        assert milter.check(mail.spam()).fields["X-Spam-Flag"] == "YES"


def test_mail_over_the_size_limit_is_judged_by_its_start_and_not_bounced(filterd, port):
    filterd.reload(limits={"message_size": 1000})
    with Milter(port) as milter:
        spam = milter.check(mail.spam(fields=FORGED) + b"\r\n" * 100_000)
        ham = milter.check(mail.ham() + b"\r\n" * 100_000)
    assert (spam.refusal, spam.fields["X-Spam-Flag"], len(spam.removed)) == ("", "YES", 4)
    assert (ham.refusal, ham.fields["X-Filterd"][:4]) == ("", "ham;")
    assert filterd.metric("filterd_limit_hits_total", limit="message_size") == 2


def test_without_memory_mail_is_deferred_and_not_let_through(filterd, port):
    filterd.reload(limits={"message_size": 100_000, "buffered": 200_000})
    raw = mail.ham() + PADDING * 1000
    with Milter(port) as first, Milter(port) as second, Milter(port) as third:
        for holder, padding in (first, 550), (second, 500):
            holder.socket.sendall(frame(b"B", PADDING * padding) * 2)
        eventually(lambda: filterd.metric("filterd_buffered_bytes") > 2 * 1050 * len(PADDING))
        assert "X-Filterd" in third.check(raw).fields
        first.socket.sendall(frame(b"B", PADDING) + frame(b"E"))
        assert b"y452 " in first.socket.recv(1000)
    eventually(lambda: filterd.metric("filterd_buffered_bytes") == 0)


def test_a_stalled_client_is_dropped_but_a_server_may_wait_for_a_slow_sender(filterd, port):
    filterd.reload(limits={"idle_time": 1})
    with Milter(port) as waiting, connect(port) as silent, connect(port) as stalled:
        prepared = waiting.prepare(mail.spam())
        waiting.begin(prepared)
        stalled.sendall(offer() + frame(b"B", b"cut short")[:-1])
        assert read_all(silent) == b""
        assert read_all(stalled)[4:5] == b"O"
        assert waiting.finish(prepared).fields["X-Spam-Flag"] == "YES"
    assert filterd.metric("filterd_limit_hits_total", limit="idle_time") == 2


def test_broken_streams_cost_other_clients_nothing(filterd, port):
    chance = random.Random(7)
    before = filterd.metric("filterd_protocol_errors_total", door="milter")
    with Milter(port) as bystander:
        prepared = bystander.prepare(mail.spam(fields=FORGED))
        whole = offer() + prepared[0][0] + prepared[1][0]
        bystander.begin(prepared)
        for _ in range(300):
            stream = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
            for _ in range(chance.randrange(4)):
                stream[chance.randrange(len(stream))] = chance.choice([0, 255, chance.randrange(256)])
            with contextlib.suppress(ConnectionResetError):
                exchange(port, stream)
        assert bystander.finish(prepared).fields["X-Spam-Flag"] == "YES"
    assert filterd.metric("filterd_protocol_errors_total", door="milter") > before
    eventually(lambda: filterd.metric("filterd_buffered_bytes") == 0)
    assert not filterd.events("fault")


def test_stopping_finishes_the_message_under_way_and_closes_the_rest(start_daemon, tmp_path):
    path = tmp_path / "milter"
    daemon = start_daemon(milter={"listen": str(path)})
    with Milter(path) as busy, connect(path) as resting:
        resting.sendall(offer())
        prepared = busy.prepare(mail.ham())
        busy.begin(prepared)
        with Milter(path) as other:
            other.check(mail.ham())
        daemon.process.terminate()
        assert read_all(resting)[4:5] == b"O"
        assert "X-Filterd" in busy.finish(prepared).fields
    assert daemon.process.wait(10) == 0


def test_sendmails_own_test_client_gets_the_fields(port, tmp_path):
    script = tmp_path / "script.lua"
    script.write_text(f"""
        conn = mt.connect("inet:{port}@127.0.0.1")
        assert(mt.conninfo(conn, "mail.example.org", "192.0.2.1") == nil)
        assert(mt.mailfrom(conn, "<sender@example.org>") == nil)
        assert(mt.rcptto(conn, "<reader@example.com>") == nil)
        assert(mt.header(conn, "X-Spam-Flag", "NO") == nil)
        assert(mt.header(conn, "Subject", "winner prize casino") == nil)
        assert(mt.bodystring(conn, "claim your free bonus\\r\\n") == nil)
        assert(mt.eom(conn) == nil)
        assert(mt.getreply(conn) == SMFIR_CONTINUE)
        assert(mt.eom_check(conn, MT_HDRDELETE, "x-spam-flag"))
        assert(mt.eom_check(conn, MT_HDRINSERT, "X-Filterd"))
        mt.disconnect(conn)
    """)
    done = subprocess.run([require("miltertest"), "-s", script], capture_output=True, timeout=30)
    assert done.returncode == 0, done.stderr
