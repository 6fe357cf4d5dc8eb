"""A handle to one message on disk."""

import contextlib
import gzip
import io
import os
import re
import zlib

from msgspec import Struct

from filterd.errors import FilterdError
from filterd.mailboxes import marks, mbox
from filterd.mailboxes.folders import Kind

GZIP = b"\x1f\x8b"
LARGEST = 256 * 1024**2  # four times what the daemon accepts by default
READ_ERRORS = (OSError, EOFError, zlib.error)
QUOTED_FROM = re.compile(rb"\n>(>*From )")


class Unreadable(FilterdError):
    """One file or message cannot be read. The rest of the mailbox still can."""

    @classmethod
    def because(cls, name: object, cause: Exception | str) -> "Unreadable":
        return cls(f"{name}: {getattr(cause, 'strerror', None) or cause}")


class Stored(Struct, frozen=True, gc=False):
    """It can be read by any process of this user, for as long as the process that found it lives."""

    path: str
    folder: str  # the Maildir folder, mbox or directory that it lies in
    kind: Kind
    time: float  # in seconds since the epoch: of its arrival or, if its header knows better, of its file
    number: int = 0  # in an mbox, from 1
    start: int = 0
    size: int = -1  # the whole file
    is_quoted: bool = False  # whether its mbox has put ">" before lines that start with "From "
    copy: str = ""  # the unpacked file to read in place of `path`
    is_dated_by_header: bool = False

    @property
    def name(self) -> str:
        return f"{self.path}:{self.number}" if self.number else self.path

    def arrival(self) -> float:
        """Worked out only when asked for, since it takes as long as finding the message."""
        if self.is_dated_by_header:
            with contextlib.suppress(OSError):  # `read` will say what is wrong
                head = self._bytes(min(self.size, mbox.CHUNK))
                return marks.arrival(mbox.header_of(head), self.time)
        return self.time

    def read(self) -> bytes:
        """The message, without what an mbox has added to it. Raises Unreadable."""
        try:
            raw = gunzipped(self._bytes(self.size), self.name)  # Dovecot may compress the files of a Maildir
        except READ_ERRORS as error:
            raise Unreadable.because(self.name, error) from None
        if not raw or raw.isspace():
            raise Unreadable.because(self.name, "it is empty")
        if not self.number:
            return raw
        if not raw.startswith(b"From "):
            raise Unreadable.because(self.name, "the mailbox has changed since it was listed")
        return (QUOTED_FROM.sub(rb"\n\1", raw) if self.is_quoted else raw).partition(b"\n")[2]

    def _bytes(self, size: int) -> bytes:
        """Its first `size` bytes, or all for -1."""
        file = os.open(self.copy or self.path, os.O_RDONLY)
        try:
            size = os.fstat(file).st_size if size < 0 else size
            _refuse_too_large(size, self.name)
            return os.pread(file, size, self.start)
        finally:
            os.close(file)


def gunzipped(raw: bytes, name: str) -> bytes:
    """Raises Unreadable if that is too large, or one of READ_ERRORS."""
    raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(LARGEST + 1) if raw.startswith(GZIP) else raw
    _refuse_too_large(len(raw), name)
    return raw


def _refuse_too_large(size: int, name: str) -> None:
    if size > LARGEST:
        raise Unreadable.because(name, f"it is larger than {LARGEST >> 20} MB")
