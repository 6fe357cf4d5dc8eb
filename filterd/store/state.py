"""The state folder: its owner, its lock and its tokens."""

import contextlib
import os
import pwd
import time
from collections.abc import Iterator
from pathlib import Path

from filterd.errors import FilterdError, Unavailable
from filterd.store import files

ADMIN_TOKEN = "token"
REPORT_TOKEN = "report-token"
TRANSFER = "transfer"  # the prefix of the scratch files by which a backup passes between a command and the Learner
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
        while not files.try_lock(lock):
            if time.monotonic() > deadline:
                raise Unavailable(f"the state folder {state} is in use by another filterd")
            time.sleep(0.02)
        yield
    finally:
        os.close(lock)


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
            with writing_to(state), files.replacing(state / name) as file:
                file.write(f"{os.urandom(24).hex()}\n".encode())
        read_secret(state / name)
