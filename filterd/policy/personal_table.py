"""What is known of each person, as a hash table in shared memory, so that scoring waits for no database.

A cell is 64 bits: a 56-bit key, and a signed byte. One process may write while others read, since a cell changes in one
store and never moves. Names are only hashed.
"""

import hashlib
import mmap

import numpy as np
from numpy.typing import NDArray

from filterd.values import Kind

# 24 MiB. With the 2.3 million keys that the store allows, a bucket has 187 on average, and 256 is 5 deviations away.
BUCKETS, WIDTH = 12_288, 256
SIZE = 8 * (BUCKETS * WIDTH + 1)
MOST_VALUE = 127


def key_of(person: str, kind: Kind, name: str) -> int:
    text = f"{person}\n{kind}\n{name}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())


def cell_of(key: int, value: int) -> int:
    return key << 8 | max(-MOST_VALUE, min(value, MOST_VALUE)) & 0xFF


class PersonalTable:
    """Processes that are forked later share it."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, SIZE)
        self._buckets = np.ndarray((BUCKETS, WIDTH), "<u8", self._memory)

    @property
    def is_empty(self) -> bool:
        """Whether nothing has ever been put in. Until then, the table takes no memory."""
        return not self._memory[-1]

    def get(self, person: str, kind: Kind, name: str) -> int:
        """How many times running the person has said spam or, below 0, ham. It is 0 if they have said nothing."""
        key = key_of(person, kind, name)
        start, wanted = key % BUCKETS * WIDTH * 8, key.to_bytes(7, "little")
        if self.is_empty or (at := self._memory.find(wanted, start + 1, start + WIDTH * 8)) < 0:
            return 0
        cell = self._memory[at - 1 : at + 7]  # read whole, since it may just have gone to another key
        return int.from_bytes(cell[:1], signed=True) if cell[1:] == wanted else 0

    def set(self, key: int, value: int) -> None:
        """A value of 0 removes the key. A full bucket takes no new one."""
        bucket = self._buckets[key % BUCKETS]
        places = np.flatnonzero(bucket >> 8 == key)
        bucket[(places if len(places) else np.flatnonzero(bucket == 0))[:1]] = cell_of(key, value) if value else 0
        self._memory[-1] = 1

    def dump(self) -> bytes:
        """The cells that are in use."""
        return b"" if self.is_empty else self._buckets[self._buckets != 0].tobytes()

    def load(self, dump: bytes | memoryview) -> None:
        """Replace all cells with these, which may be in any order."""
        if self.is_empty and not dump:
            return
        cells = np.frombuffer(dump, "<u8")
        homes: NDArray[np.uint16] = ((cells >> 8) % BUCKETS).astype(np.uint16)
        groups = np.split(cells[homes.argsort(kind="stable")], np.bincount(homes, minlength=BUCKETS).cumsum()[:-1])
        for bucket, group in zip(self._buckets, groups, strict=True):
            bucket[: len(group)], bucket[len(group) :] = group[:WIDTH], 0
        self._memory[-1] = 1
