"""The spool: reports that wait for the daemon, a file each, in a folder that any mail user can add to.

The folder is sticky and set-group-id, so a file can be read and removed only by its writer and by the daemon. Each is
signed with a token, so the spool lets nobody teach who could not do so by HTTP.

A name is ORDER-SIZE-SIGNATURE, since writers cannot read each other's files. Anyone can make up a name, so a size
counts only if its name is signed too. Release 0.1.0 wrote random digits there, and its files are taken like any other.
"""

import contextlib
import errno
import hmac
import os
import re
import shlex
import stat
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from filterd.errors import FilterdError, Unavailable
from filterd.store import files
from filterd.values import Action

MODE = 0o3777
NAME = re.compile(r"([0-9]+)-([0-9]+)-[0-9a-f]{8}")
LEAST_SIZE = 64 * 1024  # bounds the number of files too, since each report lists them all
SIGNATURE = 32  # bytes
CENTURY = 100 * 365 * 86400 * 10**9  # nanoseconds; no clock is set back further


class Note(msgspec.Struct, frozen=True):
    """A report as the command makes it: of a message, or of an id."""

    label: Action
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
    content, waiting = msgspec.msgpack.encode(note), entries(folder)
    sizes = [entry.size for entry in waiting if _is_signed(folder / entry.name, token)]
    if sum(max(size, LEAST_SIZE) for size in (len(content), *sizes)) > capacity:
        raise Unavailable(f"the spool {folder} is full (feedback.spool_size), so the report was not taken")
    if not folder.stat().st_mode & stat.S_ISGID:  # the file would get the writer's group, which other users may be in
        raise FilterdError(f"the spool {folder} must have mode {MODE:o}")
    now = time.time_ns()
    last = max((entry.order for entry in waiting if entry.order < now + CENTURY), default=0)
    order = max(now, last + 1 + int.from_bytes(os.urandom(2)))  # random, or two writers could choose one name
    with files.scratch(folder / os.urandom(8).hex()) as file:  # its name must not tell others which one to occupy
        os.fchmod(file.fileno(), 0o640)
        file.writelines([_signature(content, token), content])
        file.flush()
        os.fsync(file.fileno())
        Path(file.name).rename(folder / _name(f"{order}-{len(content)}", os.fstat(file.fileno()).st_uid, token))
    files.sync_folder(folder)


def take(path: Path, tokens: list[str], largest: int) -> tuple[Note, str]:
    """An entry and the token that signed it. Raises FilterdError if it is bad, as a link or a FIFO is."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.ELOOP, errno.ENXIO, errno.ENOENT, errno.EAGAIN):  # the last is a lease
            raise FilterdError(f"it cannot be opened: {error.strerror}") from None
        raise
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or not SIGNATURE < status.st_size <= largest + LEAST_SIZE:
            raise FilterdError("it is not a file, is empty, or is over limits.message_size")
        # Thousands of these cost their maker nothing, and would take an hour to read.
        is_hollow = status.st_nlink > 1 or os.lseek(descriptor, 0, os.SEEK_HOLE) < status.st_size
        if is_hollow and status.st_size > LEAST_SIZE and not any(_is_signed(path, token) for token in tokens):
            raise FilterdError("it is a sparse file or a hard link")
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
    return f"As root, run `install -d -m {MODE:o} -o {owner} -g {group} {shlex.quote(str(folder))}`"


def _name(stem: str, owner: int, token: str) -> str:
    return f"{stem}-{_signature(f'{stem} {owner}'.encode(), token)[:4].hex()}"


def _is_signed(path: Path, token: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return path.name == _name(path.name.rpartition("-")[0], path.lstat().st_uid, token)
    return False


def _signature(content: bytes, token: str) -> bytes:
    return hmac.digest(token.encode(), content, "sha256")
