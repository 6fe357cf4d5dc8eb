"""SIGHUP. Each process reads the settings again, and takes all of them or none."""

from collections.abc import Callable
from pathlib import Path

from filterd import log
from filterd.config import Settings
from filterd.config.load import load
from filterd.errors import FilterdError


def _fixed(settings: Settings) -> dict[str, object]:
    """The settings that only a restart can change."""
    return {
        "state": settings.state,
        "workers": settings.workers,
        "database": settings.database,
        "a door's listen": settings.addresses,
        "smtp.protocol": settings.smtp.protocol,  # an open session would get the replies of the other one
        "learning.mixed_features": settings.learning.mixed_features,
        "feedback.imap": settings.feedback.imap,
        "feedback.spool": settings.feedback.spool,
        "history.enabled": settings.history.enabled,
    }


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
