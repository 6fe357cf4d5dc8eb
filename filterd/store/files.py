"""Files that appear whole or not at all, and leave nothing behind for long after a crash."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

SUFFIX = ".tmp"  # of scratch files, which nobody needs after a crash


@contextlib.contextmanager
def scratch(stem: Path) -> Iterator[BinaryIO]:
    """A new owner-only file, deleted after the block. Meanwhile a lock keeps `delete_abandoned` away from it."""
    while True:
        path = Path(f"{stem}.{os.urandom(4).hex()}{SUFFIX}")
        try:
            with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                if try_lock(file.fileno()) and path.exists():  # or it was taken for abandoned before it was locked
                    yield file
                    return
        finally:
            path.unlink(missing_ok=True)


def delete_abandoned(folder: Path, prefix: str = "") -> None:
    """The scratch files of processes that were killed."""
    for path in folder.glob(f"{prefix}*{SUFFIX}*"):
        with contextlib.suppress(FileNotFoundError, PermissionError), path.open("rb") as file:
            if try_lock(file.fileno()):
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


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
