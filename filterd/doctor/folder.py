"""The state folder: whose it is, who can read it, and whether it has room."""

import contextlib
import os
import pwd
import shutil
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from filterd.config import Settings
from filterd.doctor.findings import Findings, ok, problem, warning
from filterd.model.counts import SIZE
from filterd.store.state import ADMIN_TOKEN, REPORT_TOKEN, read_secret

LEAST_ROOM = 2 * SIZE  # a new snapshot is written beside the old one
LITTLE_ROOM = 1 << 30


def check(settings: Settings) -> Findings:
    state = settings.state
    try:
        paths = sorted(state.iterdir())
    except FileNotFoundError:
        yield warning(f"{state} does not exist", "The first start makes it. If there has been one, correct `state`.")
        return
    except PermissionError:
        yield problem(
            f"no access to {state}", "Run this as root or as the daemon's user, who must be able to reach it."
        )
        return
    yield from list(_permissions(state, paths)) or [ok(f"{state} is private")]
    for token in {state / ADMIN_TOKEN, state / REPORT_TOKEN} & set(paths):
        read_secret(token)
    free = shutil.disk_usage(state).free
    text, advice = f"{free >> 20:,} MB are free", "Make room, or lower `history.max_messages`."
    if free < LITTLE_ROOM:
        yield (problem if free < LEAST_ROOM else warning)(f"only {text}, and a full disk takes no reports", advice)
    else:
        yield ok(text)


def _permissions(state: Path, paths: list[Path]) -> Findings:
    folder, name = state.stat(), quote(str(state))
    files = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # a scratch file of the running daemon
            files[path] = path.lstat()
    files.pop(state / "lost+found", None)
    if not os.access(state, os.W_OK, effective_ids=True):
        yield problem(f"{state} cannot be written", f"Run `chmod 700 {name}`, and see that its disk is not read-only.")
    if foreign := [path.name for path, file in files.items() if file.st_uid != folder.st_uid]:
        text = f"the folder's owner does not own {', '.join(foreign)}"
        yield problem(text, f"Run `chown -R {folder.st_uid}:{folder.st_gid} {name}`.")
    if folder.st_mode & 0o077:
        advice = f"Run `chmod -R go= {name}`."
        if exposed := [path.name for path, file in files.items() if file.st_mode & 0o044]:
            yield problem(f"other users can read {', '.join(exposed)}", advice)
        else:
            yield (problem if folder.st_mode & 0o022 else warning)(f"{state} is open to other users", advice)


@contextlib.contextmanager
def as_owner(state: Path) -> Iterator[None]:
    """Root can read files that the daemon cannot, so for this block root has the rights of the folder's owner."""
    try:
        owner = pwd.getpwuid(state.stat().st_uid)
    except (OSError, KeyError):
        owner = None
    if os.geteuid() or not owner or not owner.pw_uid:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    os.initgroups(owner.pw_name, owner.pw_gid)
    os.setegid(owner.pw_gid)
    os.seteuid(owner.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
