"""The Learner's end of the control socket. An answer is the name of an error and its text, or "" and the reply."""

import contextlib
import socket
import threading
from typing import Any, Union

import msgspec

from filterd import log
from filterd.control.client import Asker
from filterd.control.requests import Request
from filterd.control.wire import frame, receive
from filterd.errors import FilterdError, Unavailable

REQUESTS = msgspec.msgpack.Decoder(Union[tuple(Request.__subclasses__())])  # noqa: UP007


def accept(listener: socket.socket, learner: Asker) -> None:
    """Wait for one connection, and serve it in a thread of its own."""
    threading.Thread(target=_serve, args=(listener.accept()[0], learner), daemon=True).start()


def _serve(connection: socket.socket, learner: Asker) -> None:
    with connection, contextlib.suppress(OSError):
        while True:
            connection.sendall(frame(_answer(receive(connection), learner)))


def _answer(data: bytes, learner: Asker) -> tuple[str, Any]:
    try:
        request = REQUESTS.decode(data)
    except msgspec.DecodeError:
        return FilterdError.__name__, "the daemon does not know this request: restart it after an upgrade"
    try:
        return "", learner.ask(request)
    except FilterdError as error:
        return type(error).__name__, str(error)
    except Exception as error:
        log.fault("a request has failed", error)
        return Unavailable.__name__, "the learner has failed: see the daemon's log"
