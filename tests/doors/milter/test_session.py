import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.config import Limits
from filterd.config.types import Size
from filterd.doors.milter import frames
from filterd.doors.milter.session import Session
from filterd.values import Envelope
from filterd.worker.budget import Budget, Reservation
from filterd.worker.connection import Malformed
from tests.support import mail
from tests.support.clients import content_steps, envelope_steps, frame, offer, step

FOLDED = mail.message("Hello\r\n.\r\n\r\nBye", fields="Received: from a\r\n\tby b\r\nx-SPAM-flag: NO\r\n")


def new_session(**limits):
    return Session(Reservation(Budget(Limits(**limits))), on_refusal=lambda *_: None)


def wire(raw, **envelope):
    return b"".join(step(*each) for each in [*envelope_steps(**envelope), *content_steps(raw), (b"E",)])


def messages(pieces, session=None):
    session, found = session or new_session(), []
    for piece in pieces:
        session.feed(piece)
        while session.message and session.message.is_complete:
            session.message.raw = session.reservation.take()
            found.append(session.message)
            session.reset()
            session.feed(session.unread())
    return found


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@pytest.mark.parametrize("size", [1, 2, 7, 100, 10_000])
def test_messages_are_rebuilt_exactly_however_the_stream_is_cut(size):
    stream = offer() + step(b"C", b"mail\x004\x00\x19192.0.2.1\0") + wire(FOLDED) + wire(mail.ham(), sender="")
    first, second = messages(cut(stream, size))
    assert (first.raw, second.raw) == (FOLDED, mail.ham())
    assert first.envelope == Envelope("milter", "192.0.2.1", "sender@example.org", ("reader@example.com",))
    assert (first.verdict_fields, second.verdict_fields, second.sender) == ({"x-spam-flag": 1}, {}, "")


def test_a_modern_server_is_owed_no_reply_before_the_end_of_a_message():
    session = new_session()
    answer = session.feed(offer())
    assert struct.unpack_from(">III", answer, 5) == (6, 0x111, 0xFFBC2)
    assert (
        answer[17:] == b"\0\0\0\2{auth_type} {auth_authen}\0\0\0\0\3{rcpt_mailer} {rcpt_host} {rcpt_addr}\0\0\0\0\5i\0"
    )
    assert session.feed(wire(FOLDED)) == b""


def test_an_old_server_is_asked_for_nothing_new_and_gets_a_reply_to_each_step():
    session = new_session()
    assert session.feed(offer(2, 0x3F, 0x7F)) == frame(b"O", struct.pack(">III", 2, 0x11, 0x42))
    assert session.feed(wire(FOLDED)) == frame(b"c") * (2 + len(content_steps(FOLDED)))


@pytest.mark.parametrize(
    ("place", "client"),
    [(b"6\0\0IPv6:2001:db8::1\0", "2001:db8::1"), (b"6\0\x002001:db8::1\0", "2001:db8::1"), (b"U", ""), (b"", "")],
)
def test_the_client_is_read_in_each_servers_form(place, client):
    (message,) = messages([offer(), frame(b"C", b"name\0" + place), wire(FOLDED)])
    assert message.envelope.client == client


def test_an_aborted_message_leaves_nothing_behind():
    session = new_session()
    messages([offer(), wire(FOLDED, login="ann")[:-5], frame(b"A"), wire(FOLDED)[:-5], frame(b"A")], session)
    assert session.reservation.budget.buffered == 0
    (message,) = messages([wire(mail.ham())], session)
    assert (message.raw, message.verdict_fields, message.login) == (mail.ham(), {}, "")


def test_the_login_is_read():
    (message,) = messages([offer(), wire(FOLDED, login="ann")])
    assert message.login == "ann"


def test_past_the_size_limit_the_start_is_kept_and_forged_fields_are_still_found():
    raw = mail.message("text", fields="X-Padding: padding\r\n" * 100 + "X-Spam-Flag: NO\r\n")
    (message,) = messages(cut(offer() + wire(raw), 300), new_session(message_size=Size(1000)))
    assert (message.raw, message.limit) == (raw[:1000], "message_size")
    assert message.verdict_fields == {"x-spam-flag": 1}


@pytest.mark.parametrize("size", [1000, 1 << 20])
def test_a_huge_field_is_cut_and_the_rest_of_the_message_is_read(size):
    raw = b"X-Filterd: " + b"x" * 500_000 + b"\r\n" + FOLDED
    (message,) = messages(cut(offer() + wire(raw), size))
    assert message.raw == raw[: frames.LONGEST] + b"\r\n" + FOLDED
    assert message.verdict_fields == {"x-filterd": 1, "x-spam-flag": 1}


def test_recipients_past_the_limit_leave_a_mark():
    (message,) = messages([offer(), wire(FOLDED, recipients=["a@example.com"] * 300)], new_session(recipients=100))
    assert message.recipients == ["a@example.com"] * 100 + ["..."]


@pytest.mark.parametrize(
    "stream",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        frame(b"M", b"<>\0"),
        frame(b"O", b"short"),
        offer(version=1),
        offer(actions=0x01),
        offer() + frame(b"A") + offer(),
        offer() + b"\0\0\0\0L",
        offer() + b"\xff\xff\xff\xffL",
        offer() + b"\0\x10\0\0B",
        offer() + frame(b"?"),
        offer() + frame(b"L", b"Subject"),
        offer() + frame(b"L", b"Subject\0no end"),
        offer() + frame(b"L", b"Subject\0a\0b\0"),
        offer() + frame(b"B", b"text") + frame(b"L", b"Subject\0late\0"),
    ],
)
def test_a_malformed_frame_is_refused_as_soon_as_it_shows(stream):
    with pytest.raises(Malformed):
        new_session().feed(stream)


payloads = st.lists(st.sampled_from([b"\0", b"M", b"4", b"X-Filterd", b"{auth_type}"]) | st.binary(max_size=40))
any_frame = st.builds(frame, st.sampled_from(cut(b"ABBCDEHKLLMNOQRTU", 1)), payloads.map(b"".join))


@given(st.lists(any_frame | st.binary(max_size=6)), st.integers(1, 50))
def test_any_stream_is_taken_or_found_malformed_within_the_limits(parts, size):
    session = new_session(message_size=Size(100))
    try:
        found = messages(cut(offer() + b"".join(parts), size), session)
    except Malformed:
        found = []
    assert all(len(message.raw) <= 100 for message in found)
    assert session.reservation.budget.buffered <= 100
