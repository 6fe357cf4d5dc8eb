import contextlib
import os
import random
import re
import select
import socket
import zlib

import pytest

from tests.support import mail
from tests.support.clients import SpamdReply, connect, exchange, read_all, spamd, spamd_request
from tests.support.programs import eventually, free_port

SPAM = mail.spam()


def test_harakas_request_has_no_length_and_gets_one_decimal_and_the_header(filterd, port):
    lines = b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\nX-Envelope-From: a@example.net\r\nX-Haraka-UUID: 1F.1\r\n"
    reply = SpamdReply.parse(exchange(port, lines + SPAM))
    assert re.fullmatch(r"True ; \d+\.\d / 5\.0", reply.headers["Spam"])
    assert reply.body.startswith(b"X-Spam-Flag: YES\r\n")
    assert reply.body.endswith(SPAM[: SPAM.index(b"\r\n\r\n") + 4])
    assert 'sender="a@example.net"' in filterd.events("message")[-1]
    assert reply.score == filterd.check(SPAM)["score"]


@pytest.mark.parametrize("action", ["headers", "observe"])
def test_haraka_gets_the_id_and_the_name_of_each_field_that_it_must_take_off(filterd, port, action):
    filterd.reload(action=action)
    lines = b"HEADERS SPAMC/1.4\r\n\r\nX-Envelope-From: a@example.net\r\nX-Haraka-UUID: 1F.1\r\n"
    raw = mail.ham(fields="X-Spam-Flag: YES\r\nX-Spam-Filterd: spam;\r\n id=0\r\nX-Spam-Other: 1\r\n")
    fields = dict(re.findall(r"(?m)^X-Spam-(\w+): (.*)\r", SpamdReply.parse(exchange(port, lines + raw)).body.decode()))
    assert re.fullmatch(f"ham; .* id={filterd.check(raw)['id']}", fields.pop("Filterd"))
    if action == "headers":
        assert fields.pop("Status").startswith("No")
        assert [fields.pop(name) for name in ("Flag", "Level", "Score", "Bar")] == [""] * 4
    assert not fields


@pytest.mark.parametrize("raw", [SPAM, SPAM + b"more text\r\n" * 200_000], ids=["small", "2MB"])
def test_a_compressed_message_gets_the_same_reply(port, raw):
    plain = spamd(port, raw, "PROCESS")
    assert plain.body.endswith(raw)
    assert spamd(port, zlib.compress(raw, 3), "PROCESS", "Compress: zlib\r\n") == plain


def test_a_client_need_not_half_close(port):
    with connect(port) as client:
        client.sendall(spamd_request(SPAM))
        assert SpamdReply.parse(read_all(client)).is_spam


@pytest.mark.parametrize("data", [b"", b"SKIP SPAMC/1.5\r\n\r\n"])
def test_a_client_that_changes_its_mind_gets_a_quiet_close(port, data):
    assert exchange(port, data) == b""


@pytest.mark.parametrize(
    "data",
    [b"HELO\r\n", spamd_request(SPAM)[:-1], spamd_request(SPAM, headers="Compress: zlib\r\n"), b"x" * 3_000_000],
    ids=["verb", "truncated", "zlib", "endless"],
)
def test_a_malformed_request_gets_one_line_and_is_counted(filterd, port, data):
    before = filterd.metric("filterd_protocol_errors_total", door="spamd")
    assert re.fullmatch(rb"SPAMD/1.0 76 [ -~]+\r\n", exchange(port, data))
    assert filterd.metric("filterd_protocol_errors_total", door="spamd") == before + 1


@pytest.mark.parametrize(
    "data",
    [
        spamd_request(bytes(3_000_000)),
        b"CHECK SPAMC/1.5\r\n\r\n" + bytes(3_000_000),
        spamd_request(zlib.compress(bytes(30_000_000)), headers="Compress: zlib\r\n"),
    ],
    ids=["declared", "undeclared", "bomb"],
)
def test_an_oversized_message_gets_its_error_even_if_the_client_sends_it_all(filterd, port, data):
    filterd.reload(limits={"message_size": "1MB"})
    assert SpamdReply.parse(exchange(port, data)).code == os.EX_DATAERR
    assert filterd.metric("filterd_buffered_bytes") == 0


def test_without_memory_the_error_is_temporary(filterd, port):
    filterd.reload(limits={"message_size": 1000, "buffered": 2000})
    with connect(port) as first, connect(port) as second:
        for holder in first, second:
            holder.sendall(spamd_request(bytes(1000))[:-1])
        eventually(lambda: filterd.metric("filterd_buffered_bytes") == 1998)
        assert spamd(port, SPAM).is_spam
        [evicted] = select.select([first, second], [], [], 30)[0]
        assert SpamdReply.parse(evicted.recv(1000)).code == os.EX_TEMPFAIL
    eventually(lambda: filterd.metric("filterd_buffered_bytes") == 0)


def test_a_reply_that_is_not_read_stays_in_the_budget_until_its_client_is_dropped(filterd, port):
    filterd.reload(limits={"idle_time": 1})
    raw = SPAM + b"more text\r\n" * 1_000_000
    with connect(port) as client:
        client.sendall(spamd_request(raw, "PROCESS"))
        assert client.recv(5) == b"SPAMD"
        assert filterd.metric("filterd_buffered_bytes") == len(raw)
        eventually(lambda: filterd.metric("filterd_buffered_bytes") == 0)


def test_an_endless_drip_is_dropped(filterd, port):
    filterd.reload(limits={"message_time": 1})
    with connect(port) as client, contextlib.suppress(ConnectionError):
        client.sendall(b"CHECK SPAMC/1.5\r\n\r\n")
        eventually(lambda: client.send(b"x") and select.select([client], [], [], 0)[0])
    assert filterd.metric("filterd_limit_hits_total", limit="message_time") == 1


def test_a_connection_over_the_limit_is_told_to_try_again(start_daemon):
    port = free_port()
    start_daemon(spamd={"listen": port}, limits={"connections": 1})
    with connect(port) as first, connect(port) as second:
        assert SpamdReply.parse(read_all(second)).code == os.EX_TEMPFAIL
        first.sendall(spamd_request(SPAM))
        assert SpamdReply.parse(read_all(first)).code == 0
    eventually(lambda: spamd(port, SPAM).code == 0)


@pytest.mark.parametrize(
    "headers", ["", "Set: local\r\n", "Set: local\r\nMessage-class: eggs\r\n", "Set: remote\r\nMessage-class: spam\r\n"]
)
def test_a_tell_that_does_not_say_what_to_learn_is_refused(filterd, port, headers):
    filterd.reload(spamd={"allow_tell": True})
    assert spamd(port, SPAM, "TELL", headers).code == os.EX_PROTOCOL


def test_the_user_header_names_the_reporter_whose_standing_counts(filterd, port):
    filterd.reload(spamd={"allow_tell": True}, learning={"ignore": ["mallory"]})
    assert spamd(port, SPAM, "TELL", "User: Mallory\r\nSet: local\r\nMessage-class: ham\r\n").code == os.EX_NOPERM


def test_broken_requests_cost_other_clients_nothing(filterd, port):
    chance, whole = random.Random(7), spamd_request(SPAM, "PROCESS")
    with connect(port) as bystander:
        bystander.sendall(whole[:100])
        for _ in range(300):
            data = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
            for _ in range(chance.randrange(3)):
                data[chance.randrange(min(len(data), 80))] = chance.randrange(256)
            assert SpamdReply.parse(exchange(port, data)).code in (0, os.EX_PROTOCOL)
            with connect(port) as vanishing:
                vanishing.sendall(data)
                vanishing.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")  # close with a reset
        bystander.sendall(whole[100:])
        assert SpamdReply.parse(read_all(bystander)).is_spam
    eventually(lambda: (filterd.metric("filterd_buffered_bytes"), filterd.metric("filterd_connections")) == (0, 1))
    assert not filterd.events("fault")
