"""The daemon's first process. It takes the lock, opens the sockets, shares the memory and forks the others.

It has one thread and no database, so it is always safe to fork, and the others share the code that it has loaded.
"""

import contextlib
import functools
import gc
import mmap
import os
import resource
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from filterd import __version__, log, metrics
from filterd.config.load import load
from filterd.control.async_client import AsyncClient
from filterd.control.wire import SOCKET
from filterd.daemon import learner, listeners, systemd, worker
from filterd.daemon.child import READY, SIGNALS, STOP, Child
from filterd.daemon.reload import reload
from filterd.daemon.ring_buffer import RingBuffer
from filterd.errors import FilterdError
from filterd.model.counts import SIZE, Counts
from filterd.store import state
from filterd.worker.core import Core
from filterd.worker.reader import INTERRUPT, InlineReader, ReadFailed, note_failure

# In seconds. A worker is given up well within the 100 s that Postfix waits for a proxy.
WORKER_TIMEOUT, LEARNER_TIMEOUT = 10, 60
STOP_TIMEOUT = 35
POLL_INTERVAL = 0.1
POLLS_TO_INTERRUPT, POLLS_TO_KILL = 2, 20  # of a worker that stays in the reading of one message


def serve(path: Path | None) -> None:
    """Run until SIGTERM or SIGINT. Raises FilterdError if the daemon cannot start."""
    settings = load(path)
    counts = Counts(mmap.mmap(-1, SIZE), mixed=settings.learning.mixed_features)
    core = Core(settings, counts, AsyncClient(settings.state))
    with state.locked(settings.state), contextlib.closing(Supervisor(path, core)) as supervisor:
        supervisor.start()
        supervisor.watch()


class Supervisor:
    def __init__(self, path: Path | None, core: Core) -> None:
        self.path, self.core, settings = path, core, core.settings
        state.make_tokens(settings.state)  # before any port opens, so that whoever waits for one finds them
        self.doors = {door: listeners.for_door(door, address) for door, address in settings.addresses.items()}
        self.control = listeners.for_learner(settings.state)
        self.rings = [RingBuffer() for _ in range(settings.workers)]
        self.lifeline = os.pipe()
        self.learner = Child("learner", 1, self._learn, LEARNER_TIMEOUT)
        self.workers = [
            Child("worker", 2 + number, functools.partial(self._work, number), WORKER_TIMEOUT)
            for number in range(settings.workers)
        ]
        self.children = [self.learner, *self.workers]
        self.inline = {child: InlineReader() for child in self.workers}

    def _learn(self, child: Child) -> None:
        for listener in self.doors.values():
            listener.close()
        learner.run(
            child, self.path, self.core.settings, self.core.counts, self.core.personal, self.control, self.rings
        )

    def _work(self, number: int, child: Child) -> None:
        self.control.close()
        self.core.inline = self.inline[child]
        self.core.inline.start()
        self.core.spam_runs.worker = number
        worker.run(child, self.path, self.core, self.doors, self.rings[number], is_first=number == 0)

    def start(self) -> None:
        log.never_wait(metrics.LOG_DROPPED.inc)
        log.capture_libraries()
        worker.import_doors(self.core.settings)
        with contextlib.suppress(ValueError, OSError):  # the usual 1,024 is less than `limits.connections`
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        metrics.INFO.set(1, __version__)
        metrics.STARTED.set(time.time())
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        gc.freeze()  # or each child's collector would copy the pages that it shares with the others
        for child in self.children:  # the Learner first: no mail is scored until the counts are loaded
            self._start_and_wait(child)
        addresses = {door: str(address) for door, address in self.core.settings.addresses.items()}
        log.event("ready", version=__version__, **addresses)
        systemd.notify("READY=1")

    def _start_and_wait(self, child: Child) -> None:
        reading, writing = os.pipe()
        child.start(self.lifeline, writing)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            if (answer := pipe.read()) != READY:
                raise FilterdError(answer.decode() or f"the {child.role} has died while starting")

    def watch(self) -> None:
        next_check = 0.0
        while True:
            caught = signal.sigtimedwait(SIGNALS, POLL_INTERVAL)
            number = caught.si_signo if caught else None
            if number in (signal.SIGTERM, signal.SIGINT):
                return
            if number == signal.SIGHUP:
                self._reload()
            self._replace_the_dead()
            self._watch_readings()
            if time.monotonic() >= next_check:
                next_check = time.monotonic() + 0.99
                systemd.notify("WATCHDOG=1")
                for child in filter(Child.is_hung, self.children):
                    child.kill_as_hung()

    def _watch_readings(self) -> None:
        for child, inline in self.inline.items():
            if (polls := inline.poll()) == POLLS_TO_INTERRUPT:
                child.signal(INTERRUPT)
            elif polls == POLLS_TO_KILL:
                child.kill_as_hung()

    def _replace_the_dead(self) -> None:
        for child in self.children:
            if (code := child.reap()) is not None:
                log.event("died", role=child.role, code=code, effect="it is replaced")
                metrics.RESTARTS.inc(child.role)
                if child in self.inline and (raw := self.inline[child].take_unfinished()) is not None:
                    self.core.reader.quarantine.add(raw)
                    cause = "time" if child.has_hung else "crash"
                    note_failure(ReadFailed(cause, f"the worker has ended with code {code}"))
                elif code > 0:  # it gave up by itself, and may well do so again
                    time.sleep(1)
                child.start(self.lifeline)

    def _reload(self) -> None:
        taken = reload(self.path, self.core.settings, self.core.reload)
        metrics.RELOAD_FAILED.set(not taken)
        for child in self.children if taken else ():
            child.signal(signal.SIGHUP)

    def close(self) -> None:
        """Workers finish their deliveries. Then the Learner, which they may need for that, writes its snapshot."""
        systemd.notify("STOPPING=1")
        for listener in self.doors.values():
            listener.close()
        self._stop(self.workers)
        (self.core.settings.state / SOCKET).unlink(missing_ok=True)
        self._stop([self.learner])

    def _stop(self, children: Sequence[Child]) -> None:
        for child in children:
            child.signal(STOP)
        deadline = time.monotonic() + STOP_TIMEOUT
        for child in children:
            while child.pid and child.reap() is None:
                if time.monotonic() > deadline:
                    child.signal(signal.SIGKILL)
                signal.sigtimedwait({signal.SIGCHLD}, 0.1)
