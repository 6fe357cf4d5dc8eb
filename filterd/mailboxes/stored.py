"""A handle to one message on disk."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from filterd.errors import FilterdError
from filterd.mailboxes import flags, formats, mbox
from filterd.mailboxes.folders import Kind

LARGEST = 256 * 1024**2  # four times what the daemon accepts by default
TOO_LARGE = f"it is larger than {LARGEST >> 20} MB"


class Unreadable(FilterdError):
    """One file or message cannot be read. The rest of the mailbox still can."""

    @classmethod
    def because(cls, name: object, cause: Exception | str) -> "Unreadable":
        return cls(f"{name}: {getattr(cause, 'strerror', None) or cause}")


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns a failure to read or unpack into Unreadable."""
    try:
        yield
    except formats.READ_ERRORS as error:
        raise Unreadable.because(name, error) from None


class Stored(Struct, frozen=True):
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
    login: str = ""  # of its IMAP account

    @property
    def name(self) -> str:
        return f"{self.path}:{self.number}" if self.number else self.path

    def arrival(self) -> float:
        if self.is_dated_by_header:
            with contextlib.suppress(OSError):  # `read` will say what is wrong
                return flags.arrival(mbox.header_of(self._bytes(mbox.CHUNK)), self.time)
        return self.time

    def read(self) -> bytes:
        """The message, without what an mbox has added to it. Raises Unreadable."""
        with reading(self.name):
            raw = unpacked(self._bytes(LARGEST + 1))  # Dovecot may compress the files of a Maildir
        if self.number and not raw.startswith(b"From "):
            raise Unreadable.because(self.name, "the mailbox has changed since it was listed")
        return mbox.message_of(raw, self.is_quoted) if self.number else raw

    def _bytes(self, most: int) -> bytes:
        with Path(self.copy or self.path).open("rb") as file:
            size = file.seek(0, io.SEEK_END) if self.size < 0 else self.size
            file.seek(self.start)
            return file.read(min(size, most))


def unpacked(raw: bytes) -> bytes:
    """Raises one of READ_ERRORS if that is damaged, empty, too large, or not mail."""
    file = io.BufferedReader(io.BytesIO(raw))
    if (stream := formats.decompressing(file)) is not file:
        raw = stream.read(LARGEST + 1)
    if not raw or raw.isspace():
        raise ValueError("it is empty")
    if len(raw) > LARGEST:
        raise ValueError(TOO_LARGE)
    formats.check(raw[: mbox.CHUNK])
    return raw
