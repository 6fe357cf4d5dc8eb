from hypothesis import given
from hypothesis import strategies as st

from filterd.daemon.ring import Ring


@given(st.lists(st.none() | st.binary(max_size=40), max_size=60))
def test_what_fits_comes_out_in_order_across_the_wrap(steps):
    ring, waiting = Ring(64), []
    for item in [*steps, None]:
        if item is None:
            assert ring.take() == waiting
            waiting = []
        else:
            fits = sum(4 + len(each) for each in [*waiting, item]) <= 64
            assert ring.put(item) == fits
            waiting += [item] * fits
