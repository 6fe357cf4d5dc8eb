"""Which of an account's new messages are moves into or out of Junk.

IMAP does not tell of moves: a message has a new UID in one folder, and is gone from another. So each has a Stage:

    from               event                                    to        report
    UNKNOWN            new in Junk                              IN_JUNK   spam, unless it came with a verdict of spam
    IN_JUNK, LEAVING   new in Junk                              IN_JUNK   spam, if the earlier copy is gone
    RESCUED            new in Junk                              IN_JUNK   spam
    IN_JUNK            new in a good folder                     LEAVING
    UNKNOWN            the same, if it slipped through Junk     LEAVING
    LEAVING            gone from Junk                           RESCUED   ham
    LEAVING            still in Junk after COPY_TIMEOUT         IN_JUNK

A position moves past a message only once it is reported or deferred, so a poll that fails can be repeated.
"""

import contextlib
import time
from collections.abc import Callable
from typing import Literal

from filterd import log
from filterd.doors.imap.state import Stage, SyncState, UidRef, key
from filterd.errors import FilterdError
from filterd.mailboxes import Unreadable
from filterd.mailboxes.imap import Session, Summary
from filterd.values import LABELS, Label

COPY_TIMEOUT = 300  # seconds; a client without MOVE copies, then deletes

Event = Label | Literal["sent"]


class Poll:
    """One pass over Junk, Sent and the good folders. `report` is given a message of the open folder, and its kind."""

    def __init__(self, session: Session, sync: SyncState, report: Callable[[Event, Summary], None]) -> None:
        self.session, self.sync, self.report = session, sync, report
        kinds = {name: kind for name, kind in session.folders() if kind in (*LABELS, "sent")}
        self.sent = [name for name in kinds if kinds[name] == "sent"]
        self.junk = [name for name in kinds if kinds[name] == "spam"]
        if not self.junk:
            raise FilterdError("the account has no Junk folder: name it under `junk`")
        self.main = session.account.junk if session.account.junk in self.junk else min(self.junk, key=len)
        self.start = session.open(self.main)
        # The good folders first, so that whatever has left Junk for one of them has a UID in Junk that is seen too.
        self.folders = {}
        for name in sorted(kinds, key=self.junk.__contains__):
            with contextlib.suppress(Unreadable):
                status = session.open(name) if name in self.junk else session.status(name)
                self.folders[key(name, status.validity)] = name, status
        self.is_complete = len(self.folders) == len(kinds)

    def run(self) -> None:
        sync = self.sync
        for ref in sync.deferred.keys() - {ref for ref, _ in sync.leaving.values()}:
            if self.is_complete or ref[0] in self.folders:
                self._attempt(ref, self._arrive, ref)
        for folder in sorted(self.folders, key=lambda folder: self.folders[folder][0] not in self.junk):
            with contextlib.suppress(Unreadable):  # the folder keeps its position
                self._read(folder)
        for message, (ref, since) in list(sync.leaving.items()):
            self._attempt(ref, self._settle, message, ref, since)
        if self.is_complete:
            sync.positions = {folder: uid for folder, uid in sync.positions.items() if folder in self.folders}
        sync.is_new, sync.unseen = False, 0

    def is_stale(self) -> bool:
        """Open Junk, and say whether it has changed during the poll."""
        return self.session.open(self.main) != self.start

    def _read(self, folder: int) -> None:
        sync, (name, status) = self.sync, self.folders[folder]
        is_junk, is_known, start = name in self.junk, folder in sync.positions, sync.positions.get(folder, 1)
        if start < status.next and (is_junk or not sync.is_new):
            self.session.open(name, status.validity)
            for summary in self.session.summaries(start, status.next):
                self._attempt(ref := (folder, summary.uid), self._arrive, ref, summary)
                if self.session.folder != name:
                    self.session.open(name, status.validity)
                if is_junk and is_known:
                    sync.unseen += summary.uid - sync.positions[folder]
                    sync.positions[folder] = summary.uid + 1
        if is_junk and is_known:
            sync.unseen += status.next - sync.positions[folder]
        sync.positions[folder] = status.next

    def _arrive(self, ref: UidRef, summary: Summary | None = None) -> None:
        if summary := summary or self._find(ref):
            if (name := self.folders[ref[0]][0]) in self.sent:
                self.report("sent", summary)
                return
            arrive = self._arrive_in_junk if name in self.junk else self._arrive_in_good
            arrive(key(summary.fields()), ref, summary, is_known=ref[0] in self.sync.positions)

    def _arrive_in_junk(self, message: int, ref: UidRef, summary: Summary, is_known: bool) -> None:
        match self.sync.stage(message):
            case Stage.UNKNOWN:
                is_move = not summary.is_flagged()
                self.sync.files_spam |= summary.is_flagged()
            case Stage.IN_JUNK | Stage.LEAVING:  # it may be a second copy, or the same one under a new UIDVALIDITY
                is_move = is_known and not self._find(self.sync.junk.get(message))
                self._open(ref)
            case Stage.RESCUED:
                is_move = True
        if is_move and not summary.is_deleted and not self.sync.is_new:
            self.report("spam", summary)
        self.sync.record(message, ref)

    def _arrive_in_good(self, message: int, ref: UidRef, summary: Summary, is_known: bool) -> None:
        sync = self.sync
        is_from_junk = sync.stage(message) in (Stage.IN_JUNK, Stage.LEAVING)
        if sync.stage(message) is Stage.UNKNOWN and summary.is_flagged() and is_known:
            # Either it was filed and rescued between two polls, or nothing files this account's spam.
            is_from_junk = sync.files_spam = sync.files_spam and sync.unseen > 0
            sync.unseen -= is_from_junk
        if is_from_junk and not summary.is_deleted:
            sync.leaving[message] = ref, time.time()

    def _settle(self, message: int, ref: UidRef, since: float) -> None:
        is_in_junk = self._find(self.sync.junk.get(message))
        if not is_in_junk and (summary := self._find(ref)):
            self.report("ham", summary)
            self.sync.record(message, None)
        elif not is_in_junk or time.time() - since >= COPY_TIMEOUT:
            del self.sync.leaving[message]

    def _attempt(self, ref: UidRef, step: Callable[..., None], *arguments: object) -> None:
        """A message that the server will not send is tried again, ever more rarely, and holds up no other."""
        failures, due = self.sync.deferred.get(ref, (0, 0))
        if time.time() >= due:
            try:
                step(*arguments)
                self.sync.deferred.pop(ref, None)
            except Unreadable as error:
                if not self.sync.is_new:
                    self.sync.deferred[ref] = failures + 1, time.time() + 2**failures
                if not failures:
                    log.event("imap_deferred", account=self.session.account.user, cause=str(error))

    def _find(self, ref: UidRef | None) -> Summary | None:
        """The message, if it is still there and not marked as deleted. Its folder is left open."""
        if not ref or ref[0] not in self.folders:
            return None
        self._open(ref)
        return next(
            (each for each in self.session.summaries_of([ref[1]]) if each.fields() and not each.is_deleted), None
        )

    def _open(self, ref: UidRef) -> None:
        name, status = self.folders[ref[0]]
        self.session.open(name, status.validity)
