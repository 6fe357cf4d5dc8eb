"""A queue in shared memory, by which one worker hands what it has scored to the Learner.

Putting takes no system call and never waits. What has been put can be taken at once, even if the worker has died.
Each side advances a counter of its own, and only once it has copied, so there is no lock for a dead process to hold.

Python has no memory barrier, and on ARM the counter may be seen before the bytes that it counts. So each item has a
checksum, which starts from its position, and is taken only once that is right. Each side's writes depend on what it
has read, and no processor makes such a write early.
"""

import mmap
import struct
import zlib

HEAD = struct.Struct("II")  # an item's length and checksum
SIZE = 8 << 20  # about 1,500 messages: a third of a second at a worker's full speed


class RingBuffer:
    def __init__(self, size: int = SIZE) -> None:
        memory = memoryview(mmap.mmap(-1, 16 + size))
        self._totals = memory[:16].cast("Q")  # bytes put, and bytes taken
        self._data = memory[16:]

    def put(self, item: bytes) -> bool:
        """False if there is no room."""
        put, taken = self._totals
        frame, size = HEAD.pack(len(item), _checksum(item, put)) + item, len(self._data)
        if put + len(frame) - taken > size:
            return False
        start = put % size
        first, rest = frame[: size - start], frame[size - start :]
        self._data[start : start + len(first)] = first
        self._data[: len(rest)] = rest
        self._totals[0] = put + len(frame)
        return True

    def take(self) -> list[bytes]:
        put, taken = self._totals
        items = []
        while taken < put:
            length, checksum = HEAD.unpack(self._read(taken, HEAD.size))
            end = taken + HEAD.size + length
            if end > put or _checksum(item := self._read(taken + HEAD.size, length), taken) != checksum:
                break
            items.append(item)
            taken = end
        self._totals[1] = taken
        return items

    def _read(self, offset: int, length: int) -> bytes:
        start = offset % len(self._data)
        first = bytes(self._data[start : start + length])
        return first + self._data[: length - len(first)]


def _checksum(item: bytes, position: int) -> int:
    return zlib.crc32(item, ~position)  # inverted, so that untouched memory is not a valid empty item
