"""The guarded way to read a message: whatever `filterd.mail` does with it costs bounded time and memory, and once.

`Reader` reads in a process of its own, which can be killed. To hand a message over takes a tenth of an ordinary scan,
so a worker first gives small mail a short try itself, with `InlineReader`.
"""

import contextlib
import gc
import io
import mmap
import os
import resource
import signal
import time
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn, TypeVar

from filterd import log, metrics
from filterd.errors import FilterdError, Unavailable
from filterd.mail.excerpt import Mail
from filterd.mail.read import read
from filterd.worker.quarantine import Quarantine

# Each is several times what docs/reading.md allows the costliest message, and grows for very large ones.
CPU_TIME, WALL_TIME, BYTES_PER_SECOND = 2, 5, 16 << 20
MEMORY, MEMORY_PER_BYTE = 512 << 20, 4
INLINE_SIZE = 256 * 1024  # beside the reading of more than this, handing it over costs little
INTERRUPT = signal.SIGUSR2
UNLIMITED = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
TIMERS = {signal.SIGPROF, signal.SIGALRM}

CAUSES = {
    "time": "it takes too long",
    "memory": "it takes too much memory",
    "crash": "it crashes the reader",
    "repeat": "it has failed before",
}

Value = TypeVar("Value")


class ReadFailed(FilterdError):
    """The message is in quarantine. `cause` is one of CAUSES, and `detail` is for a bug report."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"the message cannot be read: {CAUSES[cause]}")
        self.cause, self.detail = cause, detail


def note_failure(failure: ReadFailed, **logged: str) -> None:
    metrics.UNREADABLE.inc(failure.cause)
    effect = "the message passes unscored, and no report of it is learned"
    log.event("unreadable", cause=failure.cause, detail=failure.detail, **logged, effect=effect)


class Reader:
    """It blocks. Several threads may use it at once, and each then has a process."""

    def __init__(self) -> None:
        self.quarantine = Quarantine()
        self._idle: deque[_Process] = deque()

    def run(self, parse: Callable[[bytes], Value], raw: bytes) -> Value:
        """`parse(raw)`, for a function that pickle can name. Raises ReadFailed or Unavailable."""
        if raw in self.quarantine:
            raise ReadFailed("repeat")
        process = self._take()
        try:
            value = process.run(parse, raw)
        except BaseException as error:
            process.close()
            if isinstance(error, ReadFailed):
                self.quarantine.add(raw)
            raise
        self._idle.append(process)
        return value

    def close(self) -> None:
        """End the idle processes. Others are started when they are needed."""
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take(self) -> "_Process":
        with contextlib.suppress(IndexError):
            while (process := self._idle.pop()).pipe.poll():  # it has died, and not of this message
                process.close()
            return process
        try:
            return _Process()
        except OSError as error:
            raise Unavailable(f"cannot start a process to read the message: {error.strerror}") from None


def read_mail(raw: bytes) -> Mail:
    """What most callers give to `Reader.run`."""
    return read(raw)


class _Process:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            self.pid = os.fork()
            if not self.pid:
                _serve(theirs)

    def run(self, parse: Callable[[bytes], Value], raw: bytes) -> Value:
        value: Value
        try:
            self.pipe.send((parse, len(raw)))
            rest = memoryview(raw)
            while rest:  # `send_bytes` would have the other side copy it twice more
                rest = rest[os.write(self.pipe.fileno(), rest) :]
            if not self.pipe.poll(WALL_TIME + len(raw) / BYTES_PER_SECOND):
                raise ReadFailed("time")
            value, failure = self.pipe.recv()
        except (EOFError, OSError):
            code = self.close()
            raise ReadFailed("time") if -code in TIMERS else ReadFailed("crash", f"exit code {code}") from None
        if failure:
            raise ReadFailed(*failure)
        return value

    def close(self) -> int:
        """Its exit code, the first time."""
        if self.pipe.closed:
            return 0
        self.pipe.close()
        os.kill(self.pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _serve(pipe: Connection) -> NoReturn:
    """The life of a reading process. It keeps none of its parent's sockets and locks, and ends when the pipe does."""
    try:
        gc.freeze()
        for number in TIMERS:
            signal.signal(number, signal.SIG_DFL)  # the kernel then ends the process, even inside C code
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - TIMERS)
        os.closerange(0, pipe.fileno())
        os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        memory, stream = _MemoryLimit(), io.BufferedReader(io.FileIO(pipe.fileno()))
        while True:
            parse, size = pipe.recv()
            pipe.send(_answer(parse, stream.read(size), memory))
    finally:
        os._exit(0)


def _answer(parse: Callable[[bytes], object], raw: bytes, memory: "_MemoryLimit") -> tuple[object, tuple[str, ...]]:
    signal.setitimer(signal.ITIMER_PROF, CPU_TIME + len(raw) / BYTES_PER_SECOND)
    signal.setitimer(signal.ITIMER_REAL, WALL_TIME + len(raw) / BYTES_PER_SECOND)  # the parent may be gone by then
    try:
        return memory.run(parse, raw), ()
    except MemoryError:
        return None, ("memory",)
    except Exception as error:
        return None, ("crash", " in ".join(log.describe(error)))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


class _MemoryLimit:
    """A limit on what the process that made this may allocate, beyond what it has."""

    def __init__(self) -> None:
        self._statm = None
        # The site may have a limit of its own, a sandbox may forbid one, and a chroot may lack /proc.
        with contextlib.suppress(OSError, ValueError):
            if resource.getrlimit(resource.RLIMIT_DATA) == UNLIMITED:
                resource.setrlimit(resource.RLIMIT_DATA, UNLIMITED)
                self._statm = os.open("/proc/self/statm", os.O_RDONLY)

    def run(self, parse: Callable[[bytes], Value], raw: bytes) -> Value:
        if self._statm is None:
            return parse(raw)
        used = int(os.pread(self._statm, 200, 0).split()[5]) * mmap.PAGESIZE  # proc_pid_statm(5): data and stack
        try:
            limit = used + MEMORY + MEMORY_PER_BYTE * len(raw)
            resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
            return parse(raw)
        finally:
            self.lift()

    def lift(self) -> None:
        if self._statm is not None:
            resource.setrlimit(resource.RLIMIT_DATA, UNLIMITED)


class _Interrupted(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


class InlineReader:
    """A worker's own try at a small message, which the supervisor watches through shared memory.

    If it lasts, the supervisor sends INTERRUPT, which stops Python code. Against C code that hangs or crashes, the
    message is first copied to where the supervisor finds it, and puts it in quarantine, once the worker is dead.
    """

    def __init__(self) -> None:
        shared = memoryview(mmap.mmap(-1, 16 + INLINE_SIZE))
        self._progress, self._message = shared[:16].cast("Q"), shared[16:]  # when the reading began, or 0; and the size
        self._seen = self._polls = 0

    def poll(self) -> int:
        """For the supervisor: at how many earlier polls the worker was already in its present reading."""
        began = self._progress[0]
        self._seen, self._polls = began, self._polls + 1 if began == self._seen != 0 else 0
        return self._polls

    def take_unfinished(self) -> bytes | None:
        """For the supervisor: the message that the worker was reading when it died."""
        began, size = self._progress
        self._progress[0] = 0
        return bytes(self._message[:size]) if began else None

    def start(self) -> None:
        """Call this and `read` in the worker's main thread."""
        self._memory = _MemoryLimit()
        signal.signal(INTERRUPT, self._interrupt)

    def read(self, raw: bytes) -> Mail | None:
        """None if the message is not read with ease. A busy host can be the cause, so that is no verdict on it."""
        self._message[: len(raw)], self._progress[1] = raw, len(raw)
        try:
            try:
                self._progress[0] = time.monotonic_ns()
                return self._memory.run(read, raw)
            finally:
                self._progress[0] = 0
        except (_Interrupted, Exception):
            self._progress[0] = 0  # the signal may have cut short what undoes these
            self._memory.lift()
            return None

    def _interrupt(self, *_: object) -> None:
        if self._progress[0]:
            raise _Interrupted
