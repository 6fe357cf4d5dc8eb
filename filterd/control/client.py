"""The socket in the state folder on which the Learner answers workers and commands, and its client.

A frame is a length and a MessagePack value. Only the folder's owner and root can connect.
"""

import contextlib
import functools
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, get_args

import msgspec

from filterd import errors
from filterd.control.requests import Reply, Request

NAME = "control"
LONGEST_PATH = 100  # of a Unix socket: 104 bytes on BSD, 108 on Linux
UNREACHABLE = "the learner has stopped; try again"

_ENCODER = msgspec.msgpack.Encoder()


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


def frame(value: object) -> bytearray:
    data = bytearray(4)
    _ENCODER.encode_into(value, data, 4)
    data[:4] = (len(data) - 4).to_bytes(4)
    return data


def receive(connection: socket.socket) -> bytearray:
    return _exactly(connection, int.from_bytes(_exactly(connection, 4)))


def _exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := connection.recv_into(rest)):
            raise ConnectionResetError
        rest = rest[count:]
    return data


def reply_to(request: Request[Reply], data: bytes | bytearray) -> Reply:
    """The reply in the Learner's answer. If that is an error, it is raised here."""
    answer = msgspec.msgpack.decode(data, type=Answer)
    if answer.error:
        raise getattr(errors, answer.error)(msgspec.msgpack.decode(answer.value))
    reply: Reply = _decoder(type(request)).decode(answer.value)
    return reply


@functools.cache
def _decoder(request: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(get_args(request.__orig_bases__[0])[0])


class Client:
    """A command's connection, for one thread. Making it raises OSError if the daemon cannot be reached."""

    def __init__(self, state: Path) -> None:
        self._connection = socket.socket(socket.AF_UNIX)
        try:
            with address(state) as name:
                self._connection.connect(name)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def ask(self, request: Request[Reply]) -> Reply:
        try:
            self._connection.sendall(frame(request))
            return reply_to(request, receive(self._connection))
        except OSError:
            raise errors.Unavailable(UNREACHABLE) from None


def connect(state: Path) -> Client | None:
    """None if the daemon is stopped."""
    try:
        return Client(state)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
