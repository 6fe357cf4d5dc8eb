"""A worker: one event loop that serves every door."""

import asyncio
import contextlib
import importlib
import signal
import socket
from pathlib import Path
from types import ModuleType

import uvloop

from filterd import log, metrics
from filterd.config import DOORS, Settings
from filterd.daemon.child import STOP, Child
from filterd.daemon.reload import reload
from filterd.daemon.ring_buffer import RingBuffer
from filterd.store import history
from filterd.values import Outcome, Scored
from filterd.worker.core import Core

READER_LIFE = 60  # seconds; a reading process pins the memory that the worker had when it was forked


def import_doors(settings: Settings) -> dict[str, ModuleType]:
    """The doors that are on, and no others. The supervisor calls this first, so that the workers share their code."""
    modules = {door.name: door.module or door.name for door in DOORS}
    return {name: importlib.import_module(f"filterd.doors.{modules[name]}") for name in settings.doors}


def run(
    child: Child,
    path: Path | None,
    core: Core,
    listeners: dict[str, socket.socket],
    ring: RingBuffer,
    *,
    is_first: bool,
) -> None:
    def remember(item: Scored | Outcome) -> None:
        if not ring.put(history.encode(item)) and isinstance(item, Scored):
            metrics.HISTORY_DROPPED.inc()

    def on_hangup() -> None:
        if reload(path, core.settings, core.reload):
            log.event("reloaded", role="worker")

    async def heartbeat() -> None:
        while True:
            child.beat()
            await asyncio.sleep(0.5)

    async def retire_readers() -> None:
        while True:
            await asyncio.sleep(READER_LIFE)
            await asyncio.to_thread(core.reader.close)
            await asyncio.to_thread(core.prover.reader.close)

    async def main() -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(STOP, stopping.set)
        loop.add_signal_handler(signal.SIGHUP, on_hangup)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {STOP, signal.SIGHUP})
        doors = [
            door.serve(core, listeners[name]) if name in listeners else door.serve(core)
            for name, door in import_doors(core.settings).items()
            if name in listeners or is_first  # one worker watches the mailboxes and the spool
        ]
        stacks = [contextlib.AsyncExitStack() for _ in doors]
        for stack, door in zip(stacks, doors, strict=True):
            await stack.enter_async_context(door)
        upkeep = asyncio.gather(heartbeat(), retire_readers())
        await stopping.wait()
        await asyncio.gather(*(stack.aclose() for stack in stacks))  # all stop accepting at once
        upkeep.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await upkeep

    if core.settings.history.enabled:
        core.remember = remember
    uvloop.run(main())
    core.reader.close()
    core.prover.reader.close()
