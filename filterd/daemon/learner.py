"""The Learner's process: a thread for each connection to its socket, and one for each recurring job."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from filterd import log, metrics
from filterd.config import Settings
from filterd.control import server
from filterd.daemon.child import STOP, Child
from filterd.daemon.reload import reload
from filterd.daemon.ring_buffer import RingBuffer
from filterd.errors import FilterdError
from filterd.learner import history_writer
from filterd.learner.service import Learner
from filterd.model.counts import Counts
from filterd.policy.personal_table import PersonalTable

POLL = 1  # seconds between looks at the ledger, should a notification get lost
TRIM = 5  # seconds between trimmings of the history


def run(
    child: Child,
    path: Path | None,
    settings: Settings,
    counts: Counts,
    table: PersonalTable,
    listener: socket.socket,
    rings: Sequence[RingBuffer],
) -> None:
    learner = Learner(settings, counts, lambda: [item for ring in rings for item in ring.take()], table=table)
    with contextlib.suppress(OSError):
        os.nice(5)  # mail comes first
    metrics.MODEL_SLOTS.set(counts.slots_used())
    _repeat("accepting", lambda: server.accept(listener, learner), lambda: None)
    _repeat("following", learner.maintenance.follow, lambda: learner.ledger.database.wait(POLL))
    _repeat("tidying", learner.maintenance.tidy, lambda: _await_tidying(learner))
    _repeat("trimming", learner.maintenance.trim_history, lambda: time.sleep(TRIM))
    _repeat("refitting", learner.refitter.run_if_due, lambda: time.sleep(history_writer.INTERVAL / 2))
    if learner.history_writer:
        _repeat("recording", learner.history_writer.flush, lambda: time.sleep(history_writer.INTERVAL))
    was_ready = None
    while True:
        if was_ready != (is_ready := counts.is_ready):
            was_ready = is_ready
            _log_readiness(*counts.needs)
        child.beat()
        if caught := signal.sigtimedwait({STOP, signal.SIGHUP}, 0.5):
            if caught.si_signo == STOP:
                return learner.close()
            if reload(path, learner.settings, learner.reload):
                log.event("reloaded", role="learner")


def _log_readiness(ham: int, spam: int) -> None:
    if ham or spam:
        log.event("model_cold", needs_ham=ham, needs_spam=spam, effect="nothing is flagged yet: see `filterd learn`")
    else:
        log.event("model_ready")


def _repeat(name: str, job: Callable[[], None], wait: Callable[[], None]) -> None:
    """Start a thread that no failure ends, and in which none goes unsaid."""
    alarm = log.Alarm(name, effect="it is tried again")

    def loop() -> None:
        while True:
            try:
                wait()
                job()
                alarm.clear()
            except Exception as error:
                if isinstance(error, FilterdError | OSError):
                    alarm.sound(error)
                else:
                    log.fault(f"{name} has failed", error)
                time.sleep(1)  # `wait` may be what failed

    threading.Thread(target=loop, daemon=True).start()


def _await_tidying(learner: Learner) -> None:
    """A reload may shorten the interval, so it is looked at anew each second."""
    started = time.monotonic()
    while time.monotonic() - started < learner.settings.learning.snapshot_interval:
        time.sleep(1)
