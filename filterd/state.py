"""The state folder: its lock, its tokens, and files that appear whole or not at all."""

import contextlib
import fcntl
import os
import pwd
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filterd.errors import FilterdError, Unavailable

ADMIN_TOKEN = "token"
REPORT_TOKEN = "report-token"
SCRATCH = ".tmp"  # the suffix of files that nobody needs after a crash
TRANSFER = "transfer."  # the prefix of those by which a backup passes between a command and the Learner
LOCK_PATIENCE = 3  # seconds; the processes of a daemon that was killed let go within milliseconds


@contextlib.contextmanager
def writing_to(state: Path) -> Iterator[None]:
    """Name the folder in an error, which for a full disk names nothing."""
    try:
        yield
    except OSError as error:
        raise FilterdError(f"cannot write to the state folder {state}: {error.strerror}") from None


@contextlib.contextmanager
def locked(state: Path) -> Iterator[None]:
    """Make the folder if need be, and hold its lock. Whoever holds it is this host's Learner."""
    with writing_to(state):
        state.mkdir(0o700, parents=True, exist_ok=True)
        owner = state.stat().st_uid
        if owner != os.geteuid():  # files made by anyone else, root too, would lock the daemon out
            raise FilterdError(f"the state folder {state} belongs to {_user(owner)}: run this command as that user")
        lock = os.open(state / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + LOCK_PATIENCE
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                raise Unavailable(f"the state folder {state} is in use by another filterd")
            time.sleep(0.02)
        yield
    finally:
        os.close(lock)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"


def created(path: Path) -> BinaryIO:
    """A new file, for its owner only."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write an owner-only file that takes the place of `path` once it is whole and on disk."""
    scratch = path.with_name(f"{path.name}.{os.urandom(4).hex()}{SCRATCH}")
    try:
        with created(scratch) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make the folder's new and removed names outlast a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_secret(path: Path) -> str:
    """A token or password from a file, without the line end or byte order mark that an editor adds."""
    try:
        secret = path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise FilterdError(f"cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from None
    if not secret:
        raise FilterdError(f"{path} is empty")
    return secret


def make_tokens(state: Path) -> None:
    for name in (ADMIN_TOKEN, REPORT_TOKEN):
        if not (state / name).exists():
            with writing_to(state), replacing(state / name) as file:
                file.write(f"{os.urandom(24).hex()}\n".encode())
        read_secret(state / name)
