"""A command's way to the Learner."""

import socket
from pathlib import Path
from typing import Protocol, get_args

import msgspec

from filterd import errors
from filterd.control.requests import Reply, Request
from filterd.control.wire import frame, receive, socket_address

UNREACHABLE = "the learner has stopped; try again"


class Asker(Protocol):
    """The Learner, near or far."""

    def ask(self, request: Request[Reply]) -> Reply: ...


def reply_to(request: Request[Reply], answer: bytes) -> Reply:
    """The reply in the server's answer. If that is an error, it is raised here."""
    error, value = msgspec.msgpack.decode(answer, type=tuple[str, msgspec.Raw])
    if error:
        raise getattr(errors, error)(msgspec.msgpack.decode(value))
    [reply_type] = get_args(request.__orig_bases__[0])  # type: ignore[attr-defined]
    reply: Reply = msgspec.msgpack.decode(value, type=reply_type)
    return reply


class Client:
    """For one thread. Making it raises OSError if the daemon cannot be reached."""

    def __init__(self, state: Path) -> None:
        self._connection = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(state) as name:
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


def connect_if_running(state: Path) -> Client | None:
    try:
        return Client(state)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
