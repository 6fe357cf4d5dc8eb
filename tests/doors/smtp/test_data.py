import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.doors.smtp import data
from tests.support.relay import unstamped
from tests.support.smtp_properties import check_data, cut, expected_message
from tests.support.wire import SMUGGLED

TEXTS = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"a"]) | st.binary(max_size=3)).map(b"".join)
PLACES = st.lists(st.integers(0, 200))


@settings(max_examples=400)
@given(TEXTS, PLACES)
def test_any_bytes_in_any_chunks_read_as_they_would_line_by_line(text, places):
    check_data(text, places)


@pytest.mark.parametrize("text", [b"", b".", b"..", b"\r", b"\n", b"a\r\n..b\r\n.\r\nQUIT", *SMUGGLED])
def test_a_byte_at_a_time_is_the_same(text):
    check_data(text, range(len(text) + 5))


@pytest.mark.parametrize("shift", range(4))
def test_a_dot_is_stuffed_wherever_a_block_ends(shift):
    message = b"x" * shift + b"\r\n" + b".\r\n" * data.BLOCK
    blocks, lasts = zip(*data.blocks([memoryview(message)]), strict=True)
    assert b"".join(blocks) == message.replace(b".", b"..") + b".\r\n"
    assert lasts == (False,) * (len(blocks) - 1) + (True,)
    assert max(map(len, blocks)) < 3 * data.BLOCK


def test_the_relay_receives_the_same_message_for_any_bytes_in_any_chunks(proxy):
    wire = proxy.connect()

    @settings(max_examples=100)
    @given(TEXTS.filter(lambda text: data.END not in b"\r\n" + text + b"\r\n"), PLACES)
    def check(text, places):
        sent = b"Subject: Any\r\n\r\n" + text + data.END
        wire.begin()
        for chunk in cut(sent, places):
            wire.socket.sendall(chunk)
            time.sleep(0.0003)
        assert wire.reply() == "250 2.0.0 Queued"
        assert unstamped(proxy.relay.deliveries.pop().message) == expected_message(sent)[0]
        assert not proxy.relay.deliveries

    check()
