"""A table of how often each token was seen in ham and in spam, and what a message's tokens say by it.

It is integers, and exactly the sum of what was added, in any order. One process may write it while others read: a
reader sees each change at once, and a message that is half added gives a finite evidence.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from filterd.model import tuning
from filterd.model.bayes import lift
from filterd.model.tokens import MOST_TOKENS, SLOTS, VIEWS, Bag

HEAD = 128  # bytes for the totals
SIZE = HEAD + SLOTS * 2 * 4
# What a log ratio counts for, by its view and by how many tokens the message has in that view.
SCALES = np.concatenate(
    [view.share / (np.arange(MOST_TOKENS) + view.slack) ** tuning.TEMPER for view in tuning.VIEWS], dtype=np.float32
)
SCALE_ROWS = np.arange(VIEWS) * MOST_TOKENS
ALPHAS = np.array([[view.alpha] for view in tuning.VIEWS])


class Table:
    def __init__(self, buffer: memoryview | None = None) -> None:
        self.buffer = np.zeros(SIZE, np.uint8).data if buffer is None else buffer
        # Here and below, an axis of 2 is ham and spam. The totals are of each view's counts.
        self.totals = np.ndarray((VIEWS, 2), "<i8", self.buffer)
        self.slots = np.ndarray((SLOTS, 2), "<u4", self.buffer, HEAD)

    def without(self, part: "Table") -> "Table":
        """A new table."""
        rest = Table()
        np.subtract(self.totals, part.totals, out=rest.totals)
        np.subtract(self.slots, part.slots, out=rest.slots)
        return rest

    def reweigh(self, bag: Bag, is_spam: bool, old: int, new: int) -> None:
        """Change a message's weight. It is added if `old` is 0, and taken out if `new` is."""
        amounts = _amounts(bag, new) - _amounts(bag, old)
        np.add.at(self.slots[:, int(is_spam)], bag.slots, amounts.astype(np.uint32).repeat(bag.sizes))  # modulo 2**32
        self.totals[:, int(is_spam)] += amounts * bag.sizes

    def evidence(self, bag: Bag, is_spam: bool = False, own: int = 0) -> float:
        """Above 0 for spam. If the table holds the message with the weight `own`, it is as if it did not."""
        counts = self.slots.take(bag.slots, 0)
        if own:
            counts[:, int(is_spam)] -= _amounts(bag, own).astype(np.uint32).repeat(bag.sizes)
        return float(np.add.reduce(shares(bag, counts, self.totals)))


def shares(bag: Bag, counts: NDArray[np.uint32], totals: NDArray[np.int64]) -> NDArray[np.float32]:
    """What each token adds to the evidence, given its counts: log P(token | spam) / P(token | ham), tempered.

    A class's alpha is in proportion to its total. An unseen token is then as likely in ham as in spam, however
    lopsided the reports are, and only the lifts differ.
    """
    lifts = lift(counts.astype(np.float32), _alphas(totals.tobytes()).repeat(bag.sizes, 0))
    ratios: NDArray[np.float32] = np.log(lifts[:, 1] / lifts[:, 0])
    ratios *= SCALES.take(bag.sizes + SCALE_ROWS).repeat(bag.sizes)
    return ratios


@lru_cache(2)  # the totals change only with a report
def _alphas(totals: bytes) -> NDArray[np.float32]:
    sums = np.maximum(np.ndarray((VIEWS, 2), "<i8", totals), 0) + tuning.EMPTY_TOTAL
    alphas: NDArray[np.float32] = (ALPHAS * sums / (sums + sums[:, ::-1])).astype(np.float32)
    return alphas


def _amounts(bag: Bag, weight: int) -> NDArray[np.int64]:
    """What a message adds to each token of each view: less if it is long.

    The most is 2.24 * UNIT, so 1.8 million reports fit in a slot. IEEE 754 rounds division and square root exactly, so
    every machine gets the same integers.
    """
    return np.array([math.ceil(weight * 10 / math.sqrt(size + 20)) for size in bag.sizes.tolist()])
