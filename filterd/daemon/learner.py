"""The Learner's process: a thread for each connection to its socket, and one for each recurring job."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Union

import msgspec

from filterd import log, metrics
from filterd.config import Settings
from filterd.control import client as control
from filterd.control.requests import Request
from filterd.daemon.child import STOP, Child
from filterd.daemon.reload import reload
from filterd.daemon.ring_buffer import RingBuffer
from filterd.errors import FilterdError, Unavailable
from filterd.learner import history_writer
from filterd.learner.service import Learner
from filterd.model.counts import Counts

POLL = 1  # seconds between looks at the ledger, should a notification get lost
TRIM = 5  # seconds between trimmings of the history

_decode = msgspec.msgpack.Decoder(Union[tuple(Request.__subclasses__())]).decode  # noqa: UP007


def run(
    child: Child,
    path: Path | None,
    settings: Settings,
    counts: Counts,
    listener: socket.socket,
    rings: Sequence[RingBuffer],
) -> None:
    learner = Learner(settings, counts, lambda: [item for ring in rings for item in ring.take()])
    with contextlib.suppress(OSError):
        os.nice(5)  # mail comes first
    metrics.MODEL_SLOTS.set(counts.slots_used())
    _repeat("accepting", lambda: _spawn(_converse, learner, listener.accept()[0]), lambda: None)
    _repeat("following", learner.maintenance.follow, lambda: learner.ledger.database.wait(POLL))
    _repeat("tidying", learner.maintenance.tidy, lambda: _await_tidying(learner))
    _repeat("trimming", learner.maintenance.trim_history, lambda: time.sleep(TRIM))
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


def _spawn(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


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

    _spawn(loop)


def _await_tidying(learner: Learner) -> None:
    """A reload may shorten the interval, so it is looked at anew each second."""
    started = time.monotonic()
    while time.monotonic() - started < learner.settings.learning.snapshot_interval:
        time.sleep(1)


def _converse(learner: Learner, connection: socket.socket) -> None:
    with connection, contextlib.suppress(OSError):
        while True:
            connection.sendall(control.frame(_answer(learner, control.receive(connection))))


def _request(frame: bytearray) -> Request[Any]:
    try:
        request: Request[Any] = _decode(frame)
    except msgspec.ValidationError:
        raise FilterdError("the daemon does not know this request: restart it after an upgrade") from None
    return request


def _answer(learner: Learner, frame: bytearray) -> tuple[str, Any]:
    try:
        return "", learner.ask(_request(frame))
    except FilterdError as error:
        return type(error).__name__, str(error)
    except Exception as error:
        log.fault("a request has failed", error)
        return Unavailable.__name__, "the learner has failed: see the daemon's log"
