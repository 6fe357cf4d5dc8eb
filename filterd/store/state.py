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
TRANSFER = "transfer"  # the prefix of those by which a backup passes between a command and the Learner
SERVICE_USER = "filterd"  # as in the systemd unit
LOCK_TIMEOUT = 3  # seconds; the processes of a daemon that was killed let go within milliseconds


@contextlib.contextmanager
def writing_to(state: Path) -> Iterator[None]:
    """Name the folder in an error, which for a full disk names nothing."""
    try:
        yield
    except OSError as error:
        raise FilterdError(f"cannot write to the state folder {state}: {error.strerror}") from None


@contextlib.contextmanager
def locked(state: Path, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
    """Make the folder if need be, and hold its lock. Whoever holds it is this host's Learner."""
    with writing_to(state):
        state.mkdir(0o700, parents=True, exist_ok=True)
        owner = state.stat().st_uid
        if owner != os.geteuid():  # files made by anyone else, root too, would lock the daemon out
            raise FilterdError(f"the state folder {state} belongs to {_user(owner)}: run this command as that user")
        lock = os.open(state / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + timeout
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


def refuse_making_for_another(state: Path, default: Path) -> None:
    """The daemon refuses a folder that is not its own, so root does not make one that seems meant for another user."""
    if os.geteuid() or state.exists():
        return
    owner = next(folder for folder in state.absolute().parents if folder.exists()).stat().st_uid
    if state == default:
        with contextlib.suppress(KeyError):
            owner = pwd.getpwnam(SERVICE_USER).pw_uid
    if owner:
        raise FilterdError(f"{state} does not exist yet: start the daemon first, or run this command as {_user(owner)}")


@contextlib.contextmanager
def scratch(stem: Path) -> Iterator[BinaryIO]:
    """A new owner-only file, deleted after the block. Meanwhile a lock keeps `delete_abandoned` away from it."""
    while True:
        path = Path(f"{stem}.{os.urandom(4).hex()}{SCRATCH}")
        try:
            with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                if _try_lock(file.fileno()) and path.exists():  # or it was taken for abandoned before it was locked
                    yield file
                    return
        finally:
            path.unlink(missing_ok=True)


def delete_abandoned(state: Path, prefix: str = "") -> None:
    """The scratch files of processes that were killed."""
    for path in state.glob(f"{prefix}*{SCRATCH}*"):
        with contextlib.suppress(FileNotFoundError, PermissionError), path.open("rb") as file:
            if _try_lock(file.fileno()):
                path.unlink()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write an owner-only file that takes the place of `path` once it is whole and on disk."""
    with scratch(path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        Path(file.name).replace(path)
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
