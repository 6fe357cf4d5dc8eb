"""A file for mail that comes as a stream, since shuffled reading needs to seek.

It has no name, so no mail is left behind however the process ends. It is in /var/tmp: /tmp is memory on many systems.
"""

import functools
import os
import tempfile
from typing import IO


@functools.cache
def file() -> IO[bytes]:
    folder = os.environ.get("TMPDIR") or "/var/tmp"
    try:
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        raise OSError(error.errno, f"it cannot be unpacked in {folder}: {error.strerror}; set TMPDIR") from None


def path() -> str:
    """By which another process of this user can open it."""
    return f"/proc/{os.getpid()}/fd/{file().fileno()}"


def append(data: bytes) -> int:
    """Returns the offset at which the data starts."""
    start = file().seek(0, os.SEEK_END)
    file().write(data)
    file().flush()
    return start
