"""The IMAP door: a thread for each account in the settings, which reports its moves into and out of Junk."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import AsyncIterator

from filterd import log
from filterd.config.feedback import Account
from filterd.core import Core
from filterd.doors.imap.memory import MemoryFile
from filterd.doors.imap.moves import Look
from filterd.errors import FilterdError, Unavailable
from filterd.mailboxes.imap import Head, Session, connect
from filterd.meters import Counter, Gauge
from filterd.values import LABELS, Label, user

FIRST_RETRY, LAST_RETRY = 1, 300  # seconds; many wrong logins get an account locked
BREATH = 0.2  # seconds between looks at least, however busy Junk is
STOP_PATIENCE = 5

FAILING = Gauge("filterd_imap_accounts_failing", "Watched accounts whose latest look has failed.")
FAILURES = Counter("filterd_imap_failures_total", "Connections to watched accounts that failed or broke.")
MOVES = Counter("filterd_imap_moves_total", "Moves into and out of Junk seen in watched accounts.", label=LABELS)


@contextlib.asynccontextmanager
async def serve(core: Core) -> AsyncIterator[None]:
    watchers = [Watcher(core, account) for account in core.settings.feedback.imap]
    for watcher in watchers:
        watcher.start()
    try:
        yield
    finally:
        for watcher in watchers:
            watcher.stop()
        deadline = time.monotonic() + STOP_PATIENCE
        for watcher in watchers:
            await asyncio.to_thread(watcher.join, deadline - time.monotonic())


class Watcher(threading.Thread):
    def __init__(self, core: Core, account: Account) -> None:
        super().__init__(daemon=True)
        self.core, self.account, self.reporter = core, account, user(account.user)
        self.loop = asyncio.get_running_loop()
        self.stopping = threading.Event()
        self.session: Session | None = None
        self.failure = ""
        self.retry = FIRST_RETRY

    def stop(self) -> None:
        self.stopping.set()
        if session := self.session:
            session.interrupt()

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                with connect(self.account) as self.session:
                    self._watch(self.session)
            except Exception as error:
                if not self.stopping.is_set():
                    self._failed(error)
            self.stopping.wait(self.retry)
            self.retry = min(2 * self.retry, LAST_RETRY)

    def _watch(self, session: Session) -> None:
        file = MemoryFile(self.core.settings.state, self.account)
        memory, is_first = file.load(), True
        while not self.stopping.is_set():
            look = Look(session, memory, functools.partial(self._report, session))
            try:
                look.run()
            finally:
                file.save(memory)
            if is_first:
                log.event("imap_watching", account=self.account.user, junk=look.main)
                FAILING.inc(by=-bool(self.failure))
                self.failure, self.retry, is_first = "", FIRST_RETRY, False
            self.stopping.wait(BREATH)
            if not look.is_stale() and not session.idle(self.account.poll):
                self.stopping.wait(self.account.poll)

    def _report(self, session: Session, label: Label, head: Head) -> None:
        try:
            if head.size > self.core.settings.limits.message_size:
                raise FilterdError("the message is over limits.message_size")
            for raw in session.bodies([head.uid]).values():
                asyncio.run_coroutine_threadsafe(self.core.report(raw, label, self.reporter), self.loop).result()
        except Unavailable:
            raise
        except FilterdError as error:
            log.event("report_refused", door="imap", reporter=self.reporter.name, cause=str(error))
        MOVES.inc(label)

    def _failed(self, error: Exception) -> None:
        FAILURES.inc()
        FAILING.inc(by=not self.failure)
        if (cause := str(error) or repr(error)) == self.failure:
            return
        self.failure = cause
        if isinstance(error, FilterdError):
            log.event("imap_failed", account=self.account.user, cause=cause, effect="moves are learned once it is back")
        else:
            log.fault("watching an IMAP account has failed", error, account=self.account.user)
