"""A message on the wire (RFC 5321 4.5.2), read and written in bulk. No I/O.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF as it is read, and dots are stuffed after that, so no text
inside a message can end it at the relay. How the bytes are cut into chunks makes no difference.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

END = b"\r\n.\r\n"
DOT = re.compile(rb"\n\.")
STUFFED = re.compile(rb"\n\.(?<=\r\n\.)")
CR, LF = b"\r\n"
BLOCK = 128 * 1024  # about 0.2 ms of work


class DataReader:
    def __init__(self) -> None:
        self.rest: bytes | None = None  # once the message has ended, what came after it
        self._held = b"\r\n"  # input that may be the start of END; at first, the end of the DATA command
        self._skip = 2

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        has_dots = b"." in data  # base64 has none, and not searching it saves 0.9 ms a megabyte
        end = data.find(END) if has_dots else -1
        if end >= 0:
            data, self.rest = data[: end + 2], data[end + len(END) :]
        else:
            cut = len(data) - next(size for size in (4, 3, 2, 1, 0) if data.endswith(END[:size]))
            data, self._held = data[:cut], data[cut:]
        if has_dots:
            data = STUFFED.sub(b"\n", data)
        if data and self._skip:
            data, self._skip = data[self._skip :], 0
        return _with_crlf(data)


def _with_crlf(data: bytes) -> bytes:
    # Nearly all mail needs no change, and numpy sees that in 0.1 ms a megabyte. The replacing takes 2.5 ms.
    octets = np.frombuffer(data, np.uint8)
    if b"\0" + (octets == CR).tobytes() == (octets == LF).tobytes() + b"\0":  # the LFs are the CRs, moved on by one
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def blocks(pieces: Iterable[bytes | memoryview]) -> Iterator[tuple[bytes, bool]]:
    """A message with CRLF line ends as it is sent, in blocks, each with whether it is the last."""
    block = b"\n"  # each block begins with the byte before it, to show whether a line starts there
    for piece in pieces:
        for start in range(0, len(piece), BLOCK):
            if len(block) > BLOCK:
                yield _stuffed(block), False
                block = block[-1:]
            block += piece[start : start + BLOCK]
    yield _stuffed(block) + (b".\r\n" if block.endswith(b"\n") else END), True


def _stuffed(block: bytes) -> bytes:
    return (DOT.sub(b"\n..", block) if b"." in block else block)[1:]
