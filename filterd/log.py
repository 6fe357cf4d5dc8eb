"""The log: one line an event on standard error, as `event key="value" ...`.

Every value is written as ASCII JSON, so no text from a message can end a line, add a field or steer a terminal.
A line fits in PIPE_BUF, so that lines from different processes do not mix.
"""

import contextlib
import functools
import json
import logging
import os
import select
import socket
import stat
import traceback
from collections.abc import Callable
from json.encoder import encode_basestring_ascii  # what `json.dumps` does with a string, without its set-up

LONGEST_VALUE = 500  # characters

_write: Callable[[bytes], int] = functools.partial(os.write, 2)
_on_drop: Callable[[], None] = lambda: None  # noqa: E731


def event(name: str, /, **fields: object) -> None:
    line = name
    for key, value in fields.items():
        written = encode_basestring_ascii(value[:LONGEST_VALUE]) if isinstance(value, str) else json.dumps(value)
        line += f" {key}={written}"
    if len(line) >= select.PIPE_BUF:  # one character can take 12 bytes
        longest = max(fields, key=lambda key: len(json.dumps(fields[key])))
        text = str(fields[longest])[:LONGEST_VALUE]
        event(name, **fields | {longest: text[: len(text) // 2]})
        return
    try:
        is_written = _write(f"{line}\n".encode()) > len(line)
    except OSError:  # a full disk or pipe under the log must not stop mail
        is_written = False
    if not is_written:
        _on_drop()


def never_wait(on_drop: Callable[[], None]) -> None:
    """From now on, drop each line for which the log's reader has no room.

    O_NONBLOCK cannot be set on standard error itself: a shell, or the other writers to a pipe, would get it too.
    """
    global _write, _on_drop
    _on_drop = on_drop
    with contextlib.suppress(OSError):
        mode = os.fstat(2).st_mode
        if stat.S_ISSOCK(mode):  # the journal
            journal = socket.socket(fileno=os.dup(2))
            _write = lambda line: journal.send(line, socket.MSG_DONTWAIT)  # noqa: E731
        elif not stat.S_ISREG(mode):
            _write = _write_if_ready  # for another user's pipe or terminal, which cannot be opened anew
            own = os.open("/proc/self/fd/2", os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            _write = functools.partial(os.write, own)


def _write_if_ready(line: bytes) -> int:
    return os.write(2, line) if select.select([], [2], [], 0)[1] else 0


def describe(error: BaseException) -> tuple[str, str]:
    """An exception, and the calls that led to it. Not its repr: that may hold a whole message."""
    calls = [f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-8:]]
    return f"{type(error).__name__}: {str(error)[:200]}", " > ".join(calls)


def fault(what: str, error: BaseException, /, **fields: object) -> None:
    """Log a bug in filterd or a library."""
    text, calls = describe(error)
    event("fault", what=what, error=text, calls=calls, **fields)


class _Bridge(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            fault(record.getMessage(), record.exc_info[1], source=record.name)
        else:
            event("warning", text=record.getMessage(), source=record.name)


def capture_libraries() -> None:
    """Give the libraries' warnings the same form and the same guarantee."""
    logging.basicConfig(level=logging.WARNING, handlers=[_Bridge()], force=True)
    logging.captureWarnings(True)


class Alarm:
    """A failure that lasts: it is logged when it starts or changes, and when it is over."""

    def __init__(self, subject: str, effect: str, **fields: object) -> None:
        self.subject, self.effect, self.fields = subject, effect, fields
        self.cause: str | None = None

    def sound(self, error: Exception) -> None:
        if str(error) != self.cause:
            self.cause = str(error)
            event(f"{self.subject}_failed", **self.fields, cause=self.cause, effect=self.effect)

    def clear(self) -> None:
        if self.cause is not None:
            self.cause = None
            event(f"{self.subject}_recovered", **self.fields)
