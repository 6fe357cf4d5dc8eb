"""A process that the supervisor forks and watches, as both of them see it."""

import contextlib
import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from filterd import log
from filterd.errors import FilterdError
from filterd.metrics import shared

# Blocked in the supervisor, which waits for them, and so in a new child until it is ready for them.
SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGUSR1}
STOP = signal.SIGUSR1  # not SIGTERM: when that goes to the whole group, the Learner must still outlast the workers
READY = b"\n"
STARTING, BEATEN, SILENT = range(3)  # the states of the heartbeat; a start may take as long as a replay does


class Child:
    def __init__(self, role: str, row: int, main: Callable[["Child"], None], timeout: int) -> None:
        """It counts as hung after `timeout` checks, a second apart, without a beat."""
        self.role, self.row, self.main, self.timeout = role, row, main, timeout
        self.pid = 0
        self.has_hung = False
        self._heartbeat = mmap.mmap(-1, 1)
        self._silence = 0

    def start(self, lifeline: tuple[int, int], report_to: int | None = None) -> None:
        """`lifeline` is a pipe that only the supervisor can write. `report_to` gets READY, or why it cannot start."""
        self._heartbeat[0], self._silence, self._report_to = STARTING, 0, report_to
        self.has_hung = False
        self.pid = os.fork()
        if not self.pid:
            self._run(lifeline)
        log.event("started", role=self.role, pid=self.pid)

    def signal(self, number: int) -> None:
        if self.pid:
            os.kill(self.pid, number)

    def kill_as_hung(self) -> None:
        log.event("hung", role=self.role, pid=self.pid, effect="it is killed")
        self.has_hung = True
        self.signal(signal.SIGKILL)

    def reap(self) -> int | None:
        """Its exit code if it has just ended; minus the signal, if one killed it."""
        pid, status = os.waitpid(self.pid, os.WNOHANG) if self.pid else (0, 0)
        if not pid:
            return None
        self.pid = 0
        return os.waitstatus_to_exitcode(status)

    def is_hung(self) -> bool:
        """Checks are counted, and not seconds, so that a host that was paused does not kill all of its processes."""
        if self._heartbeat[0] == SILENT:
            self._silence += 1
        elif self._heartbeat[0] == BEATEN:
            self._heartbeat[0], self._silence = SILENT, 0
        return bool(self.pid) and self._silence >= self.timeout

    # The rest runs in the child.

    def beat(self) -> None:
        """Call at least once a second, from when it is serving."""
        self._heartbeat[0] = BEATEN
        self._report(READY)

    def _report(self, text: bytes) -> bool:
        if self._report_to is None:
            return False
        with contextlib.suppress(OSError):
            os.write(self._report_to, text)
        os.close(self._report_to)
        self._report_to = None
        return True

    def _run(self, lifeline: tuple[int, int]) -> NoReturn:
        code = 1
        try:
            os.close(lifeline[1])
            threading.Thread(target=_die_with_supervisor, args=[lifeline[0]], daemon=True).start()
            # A thread that computes makes each of the others' system calls wait this long.
            sys.setswitchinterval(0.0001)
            shared.use_row(self.row)
            self.main(self)
            code = 0
        except FilterdError as error:
            if not self._report(str(error).encode()):
                log.event("start_failed", role=self.role, cause=str(error))
        except BaseException as error:
            log.fault(f"the {self.role} has failed", error)
        finally:
            os._exit(code)


def _die_with_supervisor(lifeline: int) -> None:
    """After kill -9 of the supervisor, no orphan keeps the ports and the lock from the next daemon."""
    os.read(lifeline, 1)
    os._exit(1)
