import contextlib
import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.config import Limits
from filterd.config.types import Size
from filterd.doors.spamd.request import STEP, Request, inflate, unwrap
from filterd.values import Envelope
from filterd.worker.budget import Budget, OverLimit, Reservation
from filterd.worker.connection import Malformed
from tests.support import mail
from tests.support.clients import spamd_request

RAW = mail.ham()
EXIM = b"From a@example.org Mon\nX-Envelope-From: <a@example.org>\nX-Envelope-To: b@example.com, c@example.com\n"


def new_request():
    return Request(Reservation(Budget(Limits(message_size=Size(1000)))))


def parse(data, size=100_000):
    request = new_request()
    assert any(request.feed(data[at : at + size]) for at in range(0, len(data), size)) or request.end()
    return request


@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
@pytest.mark.parametrize(
    "head",
    [
        b"CHECK SPAMC/1.5\r\nUser: ann\r\nContent-length: %d\r\n\r\n" % len(RAW),
        b"CHECK SPAMC/1.2\nCONTENT-LENGTH:%d \nuser: ann\nUnknown: header\n\n" % len(RAW),
        b"CHECK SPAMC/1.4\r\nUser: ann\r\n\r\n",
    ],
)
def test_a_request_is_read_however_it_is_written_and_cut(head, size):
    request = parse(head + RAW, size)
    assert (request.verb, request.headers["user"], request.reservation.take()) == ("CHECK", "ann", RAW)


def test_a_request_with_a_length_is_complete_at_its_last_byte():
    request, data = new_request(), spamd_request(RAW)
    assert [request.feed(bytes([byte])) for byte in data] == [False] * (len(data) - 1) + [True]


def test_a_ping_needs_no_empty_line():
    assert new_request().feed(b"PING SPAMC/1.2\r\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", "first line"),
        (b"\r\n", "first line"),
        (b"x" * 9000, "longer than 8192"),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 2000 + b"\r\n", "longer than 8192"),
        (b"CHECK SPAMC/1.5\r\nUser\r\n\r\n", "no colon"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "number"),
        ("CHECK SPAMC/1.5\r\nContent-length: ²\r\n\r\n".encode(), "number"),
        (b"CHECK SPAMC/1.5\r\nContent-length: " + b"9" * 5000 + b"\r\n\r\n", "number"),
        (b"CHECK SPAMC/1.5\r\nCompress: gzip\r\n\r\n", "zlib"),
        (b"CHECK SPAMC/1.5\r\nUser: ann", "cut short"),
        (spamd_request(RAW)[:-1], "cut short"),
        (spamd_request(RAW) + b"more", "longer than its Content-length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_with_its_cause(data, cause):
    with pytest.raises(Malformed, match=cause):
        parse(data)


@pytest.mark.parametrize("rest", [b"Content-length: 1001\r\n\r\n", b"\r\n" + b"x" * 1001], ids=["declared", "sent"])
def test_a_message_over_the_limit_is_refused_before_its_end(rest):
    with pytest.raises(OverLimit):
        new_request().feed(b"CHECK SPAMC/1.5\r\n" + rest)


@pytest.mark.parametrize("raw", [b"", bytes(STEP), bytes(3 * STEP + 1), random.Random(0).randbytes(2 * STEP)], ids=len)
def test_a_message_is_inflated_in_bounded_steps(raw):
    pieces = list(inflate(zlib.compress(raw)))
    assert b"".join(pieces) == raw
    assert max(map(len, pieces)) <= STEP


@pytest.mark.parametrize("packed", [b"", RAW, zlib.compress(RAW)[:-1]], ids=["empty", "plain", "cut"])
def test_broken_compression_is_refused(packed):
    with pytest.raises(Malformed):
        list(inflate(packed))


def test_exims_envelope_is_taken_off_the_message():
    envelope = Envelope("spamd", "", "a@example.org", ("b@example.com", "c@example.com"), is_traced=True)
    assert unwrap(parse(spamd_request(b"", "REPORT", version="1.2")), EXIM + RAW) == (RAW, envelope)


def test_a_sender_cannot_name_recipients_by_writing_exims_lines():
    assert unwrap(parse(spamd_request(b"", "REPORT")), EXIM + RAW) == (EXIM + RAW, Envelope("spamd"))


words = [b"CHECK SPAMC/1.5\r\n", b"\r\n", b"\n", b"Content-length: ", b"Compress: zlib", b"7", b":", b"x" * 600]


@given(st.lists(st.sampled_from(words) | st.binary(max_size=5)), st.integers(1, 700))
def test_any_bytes_are_taken_or_refused_within_the_limits(parts, size):
    request, data = new_request(), words[0] + b"".join(parts)
    with contextlib.suppress(Malformed, OverLimit):
        assert any(request.feed(data[at : at + size]) for at in range(0, len(data), size)) or request.end()
    assert len(request.reservation.take()) == request.reservation.size <= 1000
