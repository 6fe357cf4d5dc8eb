"""SIGHUP. Each process reads the settings again, and takes all of them or none."""

from collections.abc import Callable
from pathlib import Path

from filterd import log
from filterd.config import DOORS, Settings
from filterd.config.load import load
from filterd.errors import FilterdError

FIXED = ("state", "workers", "database", "learning.mixed_features", "history.enabled")


def _fixed(settings: Settings) -> dict[str, object]:
    """The settings that only a restart can change."""
    names = [*FIXED, *(name for door in DOORS for name in door.fixed)]
    return {"a door's listen": settings.addresses} | {name: settings.lookup(name) for name in names}


def reload(path: Path | None, old: Settings, take: Callable[[Settings], None]) -> bool:
    try:
        new = load(path)
        if changed := [name for name, value in _fixed(new).items() if value != _fixed(old)[name]]:
            raise FilterdError(f"{path}: changing {' or '.join(changed)} takes a restart")
        take(new)
    except FilterdError as error:
        log.event("reload_failed", cause=str(error), effect="the old settings stay in force")
        return False
    return True
