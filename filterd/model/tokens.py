"""From an excerpt to the slots of its tokens, with no Python loop over them and no dictionary of any language.

The hashes are part of the snapshot's format: a change here needs a new `counts.TOKENIZER`.
"""

import zlib
from collections.abc import Collection

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Indices = NDArray[np.intp]

# Each view has slots of its own:
#   0  the header's words, and its pairs of words
#   1  the text's words
#   2  the text's pairs of words
#   3  every four bytes of the lead: they catch misspellings, endings and scripts without spaces
#   4  the shapes of those four bytes, such as "Aaa!" or "$0,0"
#   5  the names that `origin` gives
VIEWS = 6
BITS = 18
SLOTS = VIEWS << BITS
FIRST_SLOTS = np.arange(VIEWS + 1, dtype=np.uint32) << BITS
LEAD = 1024  # bytes at the start of the text. All 6,000 cost more and rank no better.
GRAM = 4
LONGEST = 8000  # bytes of header, and of text: more than an excerpt has
MOST_TOKENS = 2 * LONGEST + 1  # in one view: the header's has a word and a pair for each byte at most

WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == ord("$") else 0 for byte in range(256)).lower()
# In UTF-8, these bytes start U+2000 to U+FFFF: symbols, Chinese, Japanese and Korean. Each such character is a word.
STANDS_ALONE = bytes(0xE2 <= byte <= 0xEF for byte in range(256))
SHAPES = bytes.maketrans(
    bytes([*range(48, 58), *range(65, 91), *range(97, 123), *range(128, 192)]),
    b"0" * 10 + b"A" * 26 + b"a" * 26 + b"\x80" * 64,  # beyond ASCII, a character's first byte tells its script
)
# The factors are odd, with well mixed bits. They are arrays, since numpy takes 0.5 us to convert a number.
MIX, BASE, PAIR, SHIFT = (np.array(number, np.uint32) for number in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 32 - BITS))
POWERS = np.full(2 * LONGEST + 4, BASE).cumprod(dtype=np.uint32)
INVERSES = np.full(2 * LONGEST + 4, pow(int(BASE), -1, 1 << 32), np.uint32).cumprod(dtype=np.uint32)


class Bag(Struct, frozen=True, gc=False):
    """A message's tokens, each once. It holds no text."""

    slots: Hashes  # in order
    sizes: Indices  # how many of them each view has

    @property
    def pairs(self) -> Hashes:
        """The slots of the text's pairs of words."""
        start = self.sizes[:2].sum()
        return self.slots[start : start + self.sizes[2]]


class Occurrences(Struct, frozen=True, gc=False):
    """Every token as often as it occurs: view by view, and in the order of reading."""

    slots: Hashes
    starts: Indices  # of the words, counted in header + newline + text
    in_header: int  # how many of those words
    text_start: int
    grams: int
    names: int

    @property
    def words(self) -> Hashes:
        """The slots of the text's words."""
        first = self.in_header + max(self.in_header - 1, 0)
        return self.slots[first : first + len(self.starts) - self.in_header]

    def distinct(self) -> "Bag":
        """Repeating a word makes it no stronger."""
        slots = self.slots.copy()
        slots.sort()
        is_new = b"\1" + (slots[1:] != slots[:-1]).tobytes()
        slots = slots.compress(np.ndarray(len(slots), bool, is_new))
        edges = slots.searchsorted(FIRST_SLOTS)
        return Bag(slots, edges[1:] - edges[:-1])


def occurrences(header: bytes, text: bytes, names: Collection[bytes] = ()) -> Occurrences:
    header, lead = header[:LONGEST], text[:LEAD]
    starts, words = _words(b"%b\n%b" % (header, text[:LONGEST]))
    split = int(starts.searchsorted(len(header)))
    pairs = words[:-1] * PAIR
    pairs += words[1:]
    header_pairs, text_words, text_pairs = pairs[: max(split - 1, 0)], words[split:], pairs[split:]
    grams, shapes = _grams(lead), _grams(lead.translate(SHAPES))
    named = np.array([zlib.crc32(name) for name in names], np.uint32)
    slots = np.concatenate((words[:split], header_pairs, text_words, text_pairs, grams, shapes, named))
    slots *= MIX
    slots >>= SHIFT
    sizes = split + len(header_pairs), len(text_words), len(text_pairs), len(grams), len(shapes), len(named)
    slots |= FIRST_SLOTS[:-1].repeat(sizes)
    return Occurrences(slots, starts, split, len(header) + 1, len(grams), len(named))


def places(found: Occurrences) -> tuple[Indices, Indices]:
    """Two bytes of header + newline + text that each occurrence comes from: in its first word and in its last.

    The names, which come last, have none.
    """
    in_header, in_text = np.split(found.starts, [found.in_header])
    grams = np.arange(found.grams) + found.text_start
    firsts = in_header, in_header[:-1], in_text, in_text[:-1], grams, grams
    lasts = in_header, in_header[1:], in_text, in_text[1:], grams + GRAM - 1, grams + GRAM - 1
    return np.concatenate(firsts), np.concatenate(lasts)


def _words(data: bytes) -> tuple[Indices, Hashes]:
    """Where each word starts, and a polynomial hash of it. What lies between words is zeros, and adds nothing."""
    padded = b" %b a" % data  # a last word, to end the others
    letters = np.ndarray(len(padded), np.uint8, padded.translate(WORD_BYTES))
    inside = letters.astype(bool)
    is_start = inside[1:] > inside[:-1]
    if not data.isascii():
        alone = np.frombuffer(data.translate(STANDS_ALONE) + bytes(2), bool)
        is_start |= alone
        is_start[3:] |= alone[:-3] & inside[4:]
    starts = is_start.nonzero()[0]
    terms = letters.astype(np.uint32)
    terms *= POWERS[: len(terms)]
    sums = np.add.accumulate(terms, out=terms).take(starts)
    starts, words = starts[:-1], sums[1:] - sums[:-1]
    words *= INVERSES.take(starts)
    return starts, words


def _grams(data: bytes) -> Hashes:
    return np.ndarray(max(len(data) - GRAM + 1, 0), "<u4", data, strides=(1,))
