"""The log: one line an event on standard error, as `event key="value" ...`.

Every value is written as ASCII JSON, so no text from a message can end a line, add a field or steer a terminal.
"""

import json
import logging
import os
from json.encoder import encode_basestring_ascii

LONGEST_VALUE = 500  # keeps a line under PIPE_BUF, so that lines from different processes do not mix


def event(name: str, /, **fields: object) -> None:
    line = name
    for key, value in fields.items():
        if type(value) is str:
            line += f" {key}={encode_basestring_ascii(value[:LONGEST_VALUE])}"
        else:  # json.dumps takes 5 us to print a score
            line += f" {key}={value if type(value) is float else json.dumps(value)}"
    try:  # noqa: SIM105  (contextlib.suppress costs as much as the write)
        os.write(2, f"{line}\n".encode())
    except OSError:
        pass  # a full disk under the log must not stop mail


def fault(what: str, error: BaseException, /, **fields: object) -> None:
    """Log a bug in filterd or a library, with the calls that led to it. Not its repr: that may hold a whole message."""
    import traceback

    calls = [f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-8:]]
    event("fault", what=what, error=f"{type(error).__name__}: {str(error)[:200]}", calls=" > ".join(calls), **fields)


class _Bridge(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            fault(record.getMessage(), record.exc_info[1], source=record.name)
        else:
            event("warning", text=record.getMessage(), source=record.name)


def capture_libraries() -> None:
    """Give the libraries' warnings the same form and the same guarantee."""
    logging.basicConfig(level=logging.WARNING, handlers=[_Bridge()], force=True)


class Alarm:
    """A failure that lasts: it is logged when it starts or changes, and when it is over."""

    def __init__(self, subject: str, effect: str) -> None:
        self.subject, self.effect = subject, effect
        self.cause: str | None = None

    def sound(self, error: Exception) -> None:
        if str(error) != self.cause:
            self.cause = str(error)
            event(f"{self.subject}_failed", cause=self.cause, effect=self.effect)

    def clear(self) -> None:
        if self.cause:
            self.cause = None
            event(f"{self.subject}_recovered")
