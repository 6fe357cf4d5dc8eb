"""The socket in the state folder on which the Learner answers workers and commands, and its client.

A frame is a length and a MessagePack value. Only the folder's owner and root can connect.
"""

import contextlib
import functools
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, get_args

import msgspec

from filterd import errors
from filterd.requests import Reply, Request

NAME = "control"
LONGEST_PATH = 100  # of a Unix socket: 104 bytes on BSD, 108 on Linux


class Asker(Protocol):
    """The Learner, near or far."""

    def ask(self, request: Request[Reply]) -> Reply: ...


class Answer(msgspec.Struct, array_like=True):
    error: str  # the name of a class in `errors`, or empty
    value: msgspec.Raw  # the reply, or the error's text


@contextlib.contextmanager
def address(state: Path) -> Iterator[str]:
    """A name for the socket that is short enough, however deep the folder lies."""
    if len(os.fsencode(state / NAME)) <= LONGEST_PATH:
        yield str(state / NAME)
        return
    folder = os.open(state, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{NAME}"
    finally:
        os.close(folder)


def send(connection: socket.socket, value: object) -> None:
    frame = bytearray(4)
    _ENCODER.encode_into(value, frame, 4)
    frame[:4] = (len(frame) - 4).to_bytes(4)
    connection.sendall(frame)


def receive(connection: socket.socket) -> bytearray:
    return _exactly(connection, int.from_bytes(_exactly(connection, 4)))


def _exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := connection.recv_into(rest)):
            raise ConnectionResetError(0, "it closed the connection")
        rest = rest[count:]
    return data


_ENCODER = msgspec.msgpack.Encoder()


@functools.cache
def _decoder(request: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(get_args(request.__orig_bases__[0])[0])


class Client:
    """Each thread gets a connection of its own."""

    def __init__(self, state: Path) -> None:
        self.state = state
        self._local = threading.local()

    def connect(self) -> socket.socket:
        self.close()
        connection = self._local.connection = socket.socket(socket.AF_UNIX)
        with address(self.state) as name:
            connection.connect(name)
        return connection

    def close(self) -> None:
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def ask(self, request: Request[Reply]) -> Reply:
        for _ in range(2):  # a kept connection may be to a Learner that has since been replaced
            try:
                connection = getattr(self._local, "connection", None) or self.connect()
                send(connection, request)
                answer = msgspec.msgpack.decode(receive(connection), type=Answer)
                break
            except OSError as error:
                self.close()
                cause = error.strerror
        else:
            raise errors.Unavailable(f"cannot reach the learner: {cause}")
        if answer.error:
            raise getattr(errors, answer.error)(msgspec.msgpack.decode(answer.value))
        reply: Reply = _decoder(type(request)).decode(answer.value)
        return reply
