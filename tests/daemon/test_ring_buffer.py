from hypothesis import given
from hypothesis import strategies as st

from filterd.daemon.ring_buffer import HEAD, RingBuffer


@given(st.lists(st.none() | st.binary(max_size=40), max_size=60))
def test_what_fits_comes_out_in_order_across_the_wrap(steps):
    ring, waiting = RingBuffer(64), []
    for item in [*steps, None]:
        if item is None:
            assert ring.take() == waiting
            waiting = []
        else:
            fits = sum(HEAD.size + len(each) for each in [*waiting, item]) <= 64
            assert ring.put(item) == fits
            waiting += [item] * fits


def test_an_item_whose_bytes_arrive_after_its_counter_waits_for_them():
    ring = RingBuffer(32)
    for item in (b"first of", b"two laps", b"the next", b"lap here"):
        before = bytes(ring._data)
        ring.put(item)
        after, ring._data[:] = bytes(ring._data), before
        assert ring.take() == []
        ring._data[:] = after
        assert ring.take() == [item]
