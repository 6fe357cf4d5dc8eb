"""SIGHUP. Each process reads the settings again, and takes all of them or none."""

from collections.abc import Callable
from pathlib import Path

from filterd import log
from filterd.config import DOORS, Settings
from filterd.config.load import load
from filterd.errors import FilterdError

# Only a restart can change these, and those that a door registers as fixed.
FIXED = ("state", "workers", "database", "learning.mixed_features", "history.enabled")


def reload(path: Path | None, old: Settings, take: Callable[[Settings], None]) -> bool:
    try:
        new = load(path)
        fixed = [*FIXED, *(name for door in DOORS for name in door.fixed)]
        changed = ["a door's listen"] if new.addresses != old.addresses else []
        changed += [name for name in fixed if new.lookup(name) != old.lookup(name)]
        if changed:
            raise FilterdError(f"{path}: changing {' or '.join(changed)} takes a restart")
        take(new)
    except FilterdError as error:
        log.event("reload_failed", cause=str(error), effect="the old settings stay in force")
        return False
    return True
