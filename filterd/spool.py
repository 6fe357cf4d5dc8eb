"""The spool: reports that wait for the daemon, a file each, in a folder that any mail user can add to.

The folder is sticky and set-group-id, so a file can be read and removed only by its writer and by the daemon. Each is
signed with a token, so the spool lets nobody teach who could not do so by HTTP. Names give the order and the sizes.
"""

import errno
import os
import re
import stat
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from filterd import state
from filterd.errors import FilterdError, Unavailable
from filterd.values import Label

MODE = 0o3777
NAME = re.compile(r"([0-9]{1,30})-([0-9]{1,12})-[0-9a-f]{8}")
LEAST_SIZE = 64 * 1024  # bounds the number of files too, since each report lists them all
SIGNATURE = 32  # bytes


class Note(msgspec.Struct, frozen=True):
    """A report as the command makes it: of a message, or of an id."""

    label: Label | None  # None to forget
    reporter: str
    id: str = ""
    message: bytes = b""


class Entry(NamedTuple):
    order: int
    size: int
    name: str


def entries(folder: Path) -> list[Entry]:
    """The reports that wait, oldest first."""
    with os.scandir(folder) as listing:
        found = (NAME.fullmatch(each.name) for each in listing if each.is_file(follow_symlinks=False))
        return sorted(Entry(int(match[1]), int(match[2]), match[0]) for match in found if match)


def put(folder: Path, note: Note, token: str, capacity: int) -> None:
    """When this returns, the report is on disk, behind all others."""
    content, waiting, status = msgspec.msgpack.encode(note), entries(folder), folder.stat()
    if sum(max(size, LEAST_SIZE) for size in (len(content), *(entry.size for entry in waiting))) > capacity:
        raise Unavailable(f"the spool {folder} is full (feedback.spool_size), so the report was not taken")
    if not status.st_mode & stat.S_ISGID:  # the file would get the writer's group, which other users may be in
        raise FilterdError(f"the spool {folder} must have mode {MODE:o}")
    order = max(time.time_ns(), waiting[-1].order + 1 if waiting else 0)  # the clock may have been set back
    with state.replacing(folder / f"{order}-{len(content)}-{os.urandom(4).hex()}") as file:
        os.fchmod(file.fileno(), 0o640)
        file.write(_signature(content, token))
        file.write(content)


def take(path: Path, tokens: list[str], largest: int) -> tuple[Note, str]:
    """An entry and the token that signed it. Raises FilterdError if it is bad, as a link or a FIFO is."""
    import hmac

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.ELOOP, errno.ENXIO, errno.ENOENT):
            raise FilterdError(f"it cannot be opened: {error.strerror}") from None
        raise
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > largest + LEAST_SIZE:
            raise FilterdError("it is not a file, or is over limits.message_size")
        signature = os.pread(descriptor, SIGNATURE, 0)
        content = os.pread(descriptor, status.st_size, SIGNATURE)
    finally:
        os.close(descriptor)
    if not (signers := [token for token in tokens if hmac.compare_digest(signature, _signature(content, token))]):
        raise FilterdError("it is not signed with this daemon's report-token")
    try:
        return msgspec.msgpack.decode(content, type=Note), signers[0]
    except (msgspec.DecodeError, UnicodeError) as error:
        raise FilterdError(f"it is not a report: {error}") from None


def prepare(folder: Path) -> None:
    """Make the folder if need be, and check that it keeps users' mail from each other."""
    try:
        folder.mkdir(0o700, exist_ok=True)
        status = folder.stat()
        is_ours = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
        if is_ours and stat.S_IMODE(status.st_mode) != MODE and not any(folder.iterdir()):
            folder.chmod(MODE)
        if is_ours and stat.S_IMODE(folder.stat().st_mode) == MODE:
            return
        cause = "its owner, group or mode is wrong"
    except OSError as error:
        cause = str(error.strerror)
    raise FilterdError(f"cannot use {folder} as feedback.spool: {cause}. {advice(folder, os.geteuid(), os.getegid())}")


def advice(folder: Path, owner: int | str, group: int | str) -> str:
    """How to make or mend the folder."""
    import shlex  # which `filterd report` does not need

    return f"As root, run `install -d -m {MODE:o} -o {owner} -g {group} {shlex.quote(str(folder))}`"


def _signature(content: bytes, token: str) -> bytes:
    import hmac  # loads OpenSSL, which a report that goes by HTTP should not wait for

    return hmac.digest(token.encode(), content, "sha256")
