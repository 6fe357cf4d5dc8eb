"""Recognise a text that has been reported, from the same sender, however little that report has changed the counts.

A text has a key and three cells. A report adds the key to those cells if it says spam, and takes it away if it says
ham, so the cells are a sum like all other counts. A cell that is a multiple of the key holds this text alone. A full
table thus recognises fewer texts, and does not mistake one for another.
"""

import hashlib
import re
import struct

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt

CELLS = 1 << 19  # with 50,000 texts, 98% have a cell to themselves
WRAP = 1 << 64
TALLY = 1 << 24  # every key ends in 1 at this width, so a cell ends in its number of reports
AUTHOR = re.compile(rb"\nfrom:(.*)")


def remember(cells: NDArray[np.uint64], excerpt: Excerpt, votes: int) -> None:
    key, own = _key_and_cells(excerpt)
    for at in own:
        cells[at] = (cells.item(at) + votes * key) % WRAP


def recall(cells: NDArray[np.uint64], excerpt: Excerpt) -> int:
    """The remembered reports of this text as spam, less those as ham."""
    key, own = _key_and_cells(excerpt)
    for at in own:
        cell = cells.item(at)
        votes = (cell + TALLY // 2) % TALLY - TALLY // 2
        if cell == votes * key % WRAP:
            return votes
    return 0


def _key_and_cells(excerpt: Excerpt) -> tuple[int, tuple[int, int, int]]:
    author = AUTHOR.search(b"\n" + excerpt.header)
    digest = hashlib.sha256(b"%b\n%b" % (author[1] if author else b"", excerpt.text)).digest()
    key, first, second, third = struct.unpack("<4Q", digest)
    return key * TALLY + 1, (first % CELLS, second % CELLS, third % CELLS)
