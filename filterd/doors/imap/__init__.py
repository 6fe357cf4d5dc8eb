"""The IMAP door: a thread for each account in the settings, which follows its Junk and Sent folders."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import AsyncIterator

from filterd import log
from filterd.config.feedback import Account
from filterd.doors.imap.moves import Event, Poll
from filterd.doors.imap.state import StateFile
from filterd.errors import FilterdError, Unavailable
from filterd.mailboxes import Unreadable
from filterd.mailboxes.imap import Session, Summary, connect
from filterd.metrics.shared import Counter, Gauge
from filterd.values import LABELS, user
from filterd.worker.core import Core

FIRST_RETRY, LAST_RETRY = 1, 300  # seconds; many wrong logins get an account locked
STABLE = 60  # seconds that a connection must last for the delay to start again from FIRST_RETRY
MIN_INTERVAL = 0.2  # seconds between polls, however busy Junk is
STOP_TIMEOUT = 5

FAILING = Gauge("filterd_imap_accounts_failing", "Watched accounts whose latest poll has failed.")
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
        deadline = time.monotonic() + STOP_TIMEOUT
        for watcher in watchers:
            await asyncio.to_thread(watcher.join, deadline - time.monotonic())


class Watcher(threading.Thread):
    def __init__(self, core: Core, account: Account) -> None:
        super().__init__(daemon=True)
        self.core, self.account, self.reporter = core, account, user(account.user)
        self.loop = asyncio.get_running_loop()
        self.stopping = threading.Event()
        self.session: Session | None = None
        self.alarm = log.Alarm("imap", effect="moves are learned once it is back", account=account.user)

    def stop(self) -> None:
        self.stopping.set()
        if session := self.session:
            session.interrupt()

    def run(self) -> None:
        delay = FIRST_RETRY
        while not self.stopping.is_set():
            started = time.monotonic()
            try:
                with connect(self.account) as self.session:
                    self._watch(self.session)
            except Exception as error:
                if self.stopping.is_set():
                    return
                FAILURES.inc()
                FAILING.inc(by=self.alarm.cause is None)
                if not isinstance(error, FilterdError) and str(error) != self.alarm.cause:
                    log.fault("watching an IMAP account has failed", error, account=self.account.user)
                self.alarm.sound(error)
            delay = FIRST_RETRY if time.monotonic() - started > STABLE else delay
            self.stopping.wait(delay)
            delay = min(2 * delay, LAST_RETRY)

    def _watch(self, session: Session) -> None:
        file = StateFile(self.core.settings.state, self.account)
        sync, is_first = file.load(), True
        while not self.stopping.is_set():
            poll = Poll(session, sync, functools.partial(self._report, session))
            try:
                poll.run()
            finally:
                file.save(sync)
            if is_first:
                log.event("imap_watching", account=self.account.user, junk=poll.main)
                FAILING.inc(by=-(self.alarm.cause is not None))
                self.alarm.clear()
                is_first = False
            self.stopping.wait(MIN_INTERVAL)
            if not poll.is_stale() and not session.idle(self.account.poll):
                self.stopping.wait(self.account.poll)

    def _report(self, session: Session, event: Event, summary: Summary) -> None:
        core, now = self.core, time.time()
        if event == "sent" and summary.time < now - core.settings.learning.personal_max_age:
            return
        try:
            if summary.size > core.settings.limits.message_size:
                raise FilterdError("the message is over limits.message_size")
            for raw in session.bodies([summary.uid]).values():
                if isinstance(raw, Unreadable):
                    raise raw
                if event == "sent":
                    done = core.note_sent(raw, self.account.user, min(summary.time, now))
                    asyncio.run_coroutine_threadsafe(done, self.loop).result()
                else:
                    asyncio.run_coroutine_threadsafe(core.report(raw, event, self.reporter), self.loop).result()
        except (Unavailable, Unreadable):
            raise
        except FilterdError as error:
            log.event("report_refused", door="imap", reporter=self.reporter.name, cause=str(error))
        if event != "sent":
            MOVES.inc(event)
