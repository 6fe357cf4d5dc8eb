"""The snapshot: a cache of the counts at one position of the ledger. Losing it costs a replay and nothing else.

The file is a line of JSON, the counts as they lie in memory, and a CRC-32 of both.
"""

import sys
import zlib
from pathlib import Path
from typing import BinaryIO

import msgspec

from filterd.errors import FilterdError
from filterd.store.ledger import Position


class Header(msgspec.Struct):
    tokenizer: str
    position: Position
    byte_order: str = sys.byteorder
    fitted: dict[int, int] = {}  # the weights with which the counts hold reports, where these are not the ledger's


def write(file: BinaryIO, header: Header, counts: memoryview) -> None:
    line = msgspec.json.encode(header) + b"\n"
    file.writelines([line, counts, zlib.crc32(counts, zlib.crc32(line)).to_bytes(4)])


def read(path: Path) -> tuple[Header, memoryview]:
    """The header and the counts, or an error with the reason."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FilterdError(error.strerror) from None
    start, view = data.find(b"\n") + 1, memoryview(data)
    if not start or zlib.crc32(view[:-4]).to_bytes(4) != data[-4:]:
        raise FilterdError("its checksum is wrong")
    try:
        return msgspec.json.decode(view[:start], type=Header), view[start:-4]
    except msgspec.DecodeError:
        raise FilterdError("it is in another format") from None


def load(path: Path, tokenizer: str, counts: memoryview) -> tuple[Position, dict[int, int]]:
    """Fill `counts` and say how far they reach, or raise with the reason and leave them as they were."""
    header, saved = read(path)
    if (header.tokenizer, header.byte_order) != (tokenizer, sys.byteorder) or len(saved) != len(counts):
        raise FilterdError("it was made by another tokenizer")
    counts[:] = saved
    return header.position, header.fitted
