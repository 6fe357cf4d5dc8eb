"""From an excerpt to the slots of its tokens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt

TOKENIZER = "1"
BITS, VIEWS = 20, 4
SLOTS = VIEWS << BITS
WORD_BYTES = bytes(c if c > 127 or chr(c).isalnum() or c == 36 else 0 for c in bytes(range(256)).lower())
MIX = np.uint64(0x9E3779B97F4A7C15)
POWERS = np.cumprod(np.full(6002, MIX))
INVERSES = np.cumprod(np.full(6002, pow(int(MIX), -1, 1 << 64), np.uint64))
STARTS = np.arange(VIEWS + 1, dtype=np.uint32) << BITS


class Tokens(NamedTuple):
    slots: NDArray[np.intp]
    sizes: NDArray[np.intp]


def grams(text: bytes) -> NDArray[np.uint32]:
    text = text.ljust(4)
    return np.ndarray(len(text) - 3, "<u4", text, strides=(1,)) * np.uint32(0x9E3779B1) >> 32 - BITS


def words(text: bytes) -> NDArray[np.uint64]:
    data = np.frombuffer(b"\0" + text.translate(WORD_BYTES) + b"\0", np.uint8)
    inside = data != 0
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    sums = (data * POWERS[: len(data)]).cumsum()[edges]
    hashes: NDArray[np.uint64] = (sums[1::2] - sums[::2]) * INVERSES[edges[::2]]
    return hashes


def tokenize(excerpt: Excerpt) -> Tokens:
    single = words(excerpt.text[:6000]) * MIX
    pairs = (single[1:] ^ single[:-1] >> 17) * MIX
    views = grams(excerpt.header), grams(excerpt.text[:4000]), single >> 64 - BITS, pairs >> 64 - BITS
    slots = np.concatenate([view.astype(np.uint32) | start for view, start in zip(views, STARTS, strict=False)])
    slots.sort()
    slots = slots[np.concatenate(([True], slots[1:] != slots[:-1]))]
    return Tokens(slots.astype(np.intp), np.diff(slots.searchsorted(STARTS)))
