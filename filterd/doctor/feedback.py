"""The spool, and the settings and the copy of the token with which mail users report."""

import stat
import time
from pathlib import Path

from filterd.config import Settings
from filterd.config.load import load
from filterd.doctor import probe
from filterd.doctor.findings import Findings, ok, problem, warning
from filterd.errors import FilterdError
from filterd.store import spool
from filterd.store.state import REPORT_TOKEN, read_secret

DOVECOT = Path("/etc/dovecot/filterd/report.yaml")
STUCK = 60  # seconds; the daemon looks several times a second


def check_spool(settings: Settings) -> Findings:
    if not (folder := settings.feedback.spool):
        return
    state = settings.state.stat() if settings.state.exists() else None  # which shows who the daemon is
    owner, group = (state.st_uid, state.st_gid) if state else ("filterd", "filterd")
    advice = f"{spool.advice(folder, owner, group)}."
    if not folder.is_dir():
        yield problem(f"{folder} does not exist", advice)
        return
    own = folder.stat()
    if stat.S_IMODE(own.st_mode) != spool.MODE or (state and (own.st_uid, own.st_gid) != (owner, group)):
        yield problem(f"{folder} has the wrong owner, group or mode", advice)
    elif not (waiting := spool.entries(folder)):
        yield ok(f"{folder} is empty")
    elif not probe.is_running(settings):
        yield warning(f"reports wait in {folder}: {len(waiting):,}", "Start the daemon, which will learn them.")
    elif time.time() - waiting[0].order / 1e9 > STUCK:
        advice = "See `spool_failed` in the log. The unit must list the folder under ReadWritePaths."
        yield problem(f"reports are stuck in {folder}: {len(waiting):,}", advice)
    else:
        yield ok(f"{folder} is being emptied")


def check_token(settings: Settings) -> Findings:
    if copy := settings.feedback.token_file:
        yield from _compare(copy, settings.state / REPORT_TOKEN)


def check_dovecot(settings: Settings) -> Findings:
    """Users see no error when a report of theirs goes astray, since the move succeeds."""
    if not DOVECOT.exists() or (theirs := load(DOVECOT)).state != settings.state:  # or they are another daemon's
        return
    if theirs.http.listen.port != settings.http.listen.port or theirs.http.listen.path != settings.http.listen.path:
        yield problem(f"its reports go to {theirs.http.listen}", f"Give {DOVECOT} the daemon's `http.listen`.")
    if not theirs.feedback.spool or theirs.feedback.spool != settings.feedback.spool:
        advice = f"Name the same `feedback.spool` in {DOVECOT} and in the daemon's settings, and restart filterd."
        yield problem("moves made while filterd is down are not learned", advice)
    if copy := theirs.feedback.token_file:
        yield from _compare(copy, settings.state / REPORT_TOKEN)


def _compare(copy: Path, original: Path) -> Findings:
    advice = f"Once the daemon has started, copy {original} there, readable by those who report."
    try:
        is_same = original.exists() and copy.exists() and read_secret(copy) == read_secret(original)
    except FilterdError as error:
        yield warning(str(error), "Run this as root to have the two tokens compared.")
        return
    yield ok(f"{copy} is the token for reports") if is_same else problem(f"{copy} is not the token for reports", advice)
