"""Finding, starting and waiting for programs."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

# Exim cannot be installed beside Postfix, so it is unpacked: `dpkg -x exim4-daemon-heavy*.deb /opt/exim`.
FOLDERS = ["/usr/sbin", "/opt/exim/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
_reserved = {}


def lacking(reason):
    """Skip the test. CI sets FILTERD_NO_SKIP, so that a missing program cannot pass unnoticed there."""
    (pytest.fail if os.environ.get("FILTERD_NO_SKIP") else pytest.skip)(reason)


def require(program, package=None, root=False):
    """The path of a Debian program, or a skip that says what is missing."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *FOLDERS]))
    if not path:
        lacking(f"needs {program}, from Debian's package {package or program}")
    if root and os.geteuid():
        lacking(f"only root can start {program}")
    return path


def free_port():
    """A loopback port below the ephemeral range, which no other test process will be given while this one lives."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        # The UDP port of the same number is the reservation.
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            reservation.close()
            continue
        _reserved[port] = reservation
        return port


def release_udp(port):
    """Let a server have the UDP side of a port from `free_port`."""
    _reserved.pop(port).close()


def eventually(condition, seconds=20):
    """Wait until the condition gives a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def kill_family(process):
    """kill -9 of a process and its children. It is stopped beforehand, so that it starts no more."""
    first = psutil.Process(process.pid)
    first.suspend()
    eventually(lambda: first.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
    family = [*first.children(), first]
    for each in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
    eventually(lambda: all(map(_has_ended, family)))


def _has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@contextlib.contextmanager
def running(command, port, **options):
    """A server in the foreground, from when it listens until the block ends."""
    with subprocess.Popen(command, **options) as process:
        try:
            eventually(lambda: process.poll() is not None or listening(port), 100)
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def public_folder():
    """A scratch folder that a server can still reach once it has dropped root, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="filterd-") as name:
        Path(name).chmod(0o755)
        yield Path(name)
