"""What the commands share: the settings, the way to the Learner, and input and output."""

import argparse
import contextlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from filterd.config import Settings
from filterd.config.load import load, locate
from filterd.config.types import Duration
from filterd.control.client import Asker, Client, connect_if_running
from filterd.errors import FilterdError, Unavailable
from filterd.store import files, state

FIELD = re.compile(rb"[A-Za-z0-9-]+:")  # with which a plain message starts
JOB_TIMEOUT = 60  # seconds for which a backup or a restore waits for another command, or for the daemon to stop


def settings_of(args: argparse.Namespace) -> Settings:
    return load(locate(args.config))


@contextlib.contextmanager
def daemon_or_lock(settings: Settings, timeout: float) -> Iterator[Client | None]:
    """The way to the daemon or else, with None, the state folder's lock. One that starts or stops is waited for."""
    deadline = time.monotonic() + timeout
    with contextlib.ExitStack() as stack:
        while True:
            try:
                if client := connect_if_running(settings.state):
                    stack.callback(client.close)
                else:
                    state.refuse_making_for_another(settings.state, default=Settings().state)
                    stack.enter_context(state.locked(settings.state, timeout=0.05))
                break
            except PermissionError:
                raise FilterdError(f"no access to {settings.state}: run this command as its owner or as root") from None
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
        yield client


@contextlib.contextmanager
def learner_of(
    settings: Settings, *, makes_folder: bool = True, timeout: float = state.LOCK_TIMEOUT
) -> Iterator[Asker]:
    """The daemon's Learner (a `Client`) or, while the daemon is stopped, one in this process."""
    with (
        contextlib.nullcontext(settings) if makes_folder else with_folder(settings) as settings,
        daemon_or_lock(settings, timeout) as client,
    ):
        if client:
            yield client
            return
        from filterd.learner.service import Learner  # numpy is slow to import

        with contextlib.closing(Learner(settings)) as learner:
            yield learner


@contextlib.contextmanager
def with_folder(settings: Settings) -> Iterator[Settings]:
    """Until the daemon has made its state folder, an empty one stands in for it."""
    try:
        settings.state.stat()
    except FileNotFoundError:
        with tempfile.TemporaryDirectory() as empty:
            yield msgspec.structs.replace(settings, state=Path(empty))
        return
    except OSError:
        pass  # whoever uses the folder says why it cannot
    yield settings


@contextlib.contextmanager
def transfer(settings: Settings) -> Iterator[BinaryIO]:
    """A file in the state folder, by which a backup passes to or from the daemon, which can write nowhere else."""
    with files.scratch(settings.state / state.TRANSFER) as file:
        os.fchown(file.fileno(), settings.state.stat().st_uid, -1)
        yield file


def message_of(path: Path | None, *, is_for_learning: bool = False) -> bytes:
    """The message in a file or, with no path or "-", on standard input. Gzip and an mbox of one are unpacked.

    A message that holds a git patch looks like an mbox of two. Such input is scored as one message, but not learned.
    """
    if path and str(path) != "-":
        message = path.read_bytes()
    elif sys.stdin.isatty():
        raise FilterdError("name a file, or send the message on standard input")
    else:
        message = sys.stdin.buffer.read()
    if not message or message.isspace():
        raise FilterdError("the message is empty")
    if FIELD.match(message):
        return message
    from filterd.mailboxes.files import unpack  # slow to import

    message, count = unpack(message, name := str(path or "-"))
    if count > 1 and is_for_learning:
        raise FilterdError(f"{name}: it is an mbox of {count:,} messages: use `filterd learn`")
    if count > 1:
        advice = "`filterd check FILE` reads each"
        print(f"filterd: this looks like an mbox of {count:,} messages, but is read as one; {advice}", file=sys.stderr)
    return message


def plain_text(argument: str) -> str:
    """An argument that is not a file's name."""
    if not argument.isprintable():
        raise argparse.ArgumentTypeError(f"expected printable UTF-8 text, got {argument!a}")
    return argument


def moment(text: str) -> float:
    """A time ago, or a date and time (local, unless it has an offset), as seconds since the epoch."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text).timestamp()
    with contextlib.suppress(ValueError):
        if not text.strip().isdigit():  # a year, or days, or seconds?
            return time.time() - Duration(text.removesuffix(" ago"))
    raise argparse.ArgumentTypeError(
        f"expected a time ago such as 12h or 7d, or a date such as 2026-12-31, got {text!r}"
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show(args: argparse.Namespace, result: object, text: str) -> None:
    print(msgspec.json.encode(result).decode() if args.json else text)


def printable(text: str) -> str:
    """Text from a message or a file name, made unable to steer a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
