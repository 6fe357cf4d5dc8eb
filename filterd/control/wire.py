"""The control socket's address and frames. A frame is a length and a MessagePack value."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import msgspec

SOCKET = "control"
LONGEST_PATH = 100  # of a Unix socket: 104 bytes on BSD, 108 on Linux
HEAD = 4  # bytes of a frame's length


@contextlib.contextmanager
def socket_address(state: Path) -> Iterator[str]:
    """A name for the socket that is short enough, however deep the folder lies."""
    if len(os.fsencode(state / SOCKET)) <= LONGEST_PATH:
        yield str(state / SOCKET)
        return
    folder = os.open(state, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def frame(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(HEAD) + data


def receive(connection: socket.socket) -> bytes:
    """The value of a frame. Each side waits for the other's, so nothing follows it."""
    with connection.makefile("rb") as stream:
        size = int.from_bytes(stream.read(HEAD))
        data = stream.read(size)
    if not data or len(data) < size:
        raise ConnectionResetError
    return data
