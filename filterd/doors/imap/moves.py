"""Which of an account's new messages are moves into or out of Junk.

IMAP does not tell of moves: a message has a new UID in one folder, and is gone from another. So:

- New in Junk is spam, unless it came with a verdict of spam and has never been in Junk before.
- New in a good folder is ham, if that very delivery was in Junk and is there no longer.
- Trash, Sent and Drafts are not looked at.

A position moves past a message only after its report is in the ledger, so a look that fails can be repeated.
"""

import time
from collections.abc import Callable, Iterator

from filterd.doors.imap.memory import Memory, Place, key
from filterd.errors import FilterdError, Unavailable
from filterd.mailboxes.imap import Head, Mark, Session
from filterd.values import Label

COPY_LIFE = 300  # seconds; a client without MOVE copies, then deletes. What is still in Junk after this was only copied


class Look:
    """One look at every folder. `report` is given the label and a message of the open folder."""

    def __init__(self, session: Session, memory: Memory, report: Callable[[Label, Head], None]) -> None:
        self.session, self.memory, self.report = session, memory, report
        folders = session.folders()
        junk = [folder.name for folder in folders if folder.kind == "spam"]
        if not junk:
            raise FilterdError("the account has no Junk folder: name it under `junk`")
        self.main = session.account.junk if session.account.junk in junk else min(junk, key=len)
        self.start = session.open(self.main)
        # The good folders first, so that whatever has left Junk for one of them has a UID in Junk that is seen too.
        self.good = {each.name: mark for each in folders if each.kind == "ham" and (mark := session.mark(each.name))}
        self.junk = {name: session.open(name) for name in junk}
        self.names = {key(name, mark.validity): name for name, mark in (self.good | self.junk).items()}
        self.refused = len(self.names) < sum(folder.kind != "aside" for folder in folders)

    def run(self) -> None:
        memory = self.memory
        for name, mark in self.junk.items():
            self._read_junk(name, mark)
        for name, mark in self.good.items():
            self._read_good(name, mark)
        for message, (place, since) in list(memory.leaving.items()):
            if not self._find(memory.junk.get(message)):
                if head := self._find(place):
                    self.report("ham", head)
                    memory.note(message, None)
            elif time.time() - since < COPY_LIFE:
                continue
            del memory.leaving[message]
        if not self.refused:
            memory.positions = {folder: uid for folder, uid in memory.positions.items() if folder in self.names}
        memory.is_new, memory.unseen = False, 0

    def is_stale(self) -> bool:
        """Open Junk, and say whether it has changed during the look."""
        return self.session.open(self.main) != self.start

    def _read_junk(self, name: str, mark: Mark) -> None:
        memory, folder = self.memory, key(name, mark.validity)
        is_known = folder in memory.positions
        for head in self._arrivals(name, mark):
            message = key(head.fields)
            if is_known:
                memory.unseen += head.uid - memory.positions[folder]
                memory.positions[folder] = head.uid
            if message not in memory.junk:
                is_move = not head.is_flagged
                memory.files_spam |= head.is_flagged
            elif not (earlier := memory.junk[message]):
                is_move = True
            else:  # it has been out and is back, unless it is a second copy, or the same one under new numbers
                is_move = is_known and not self._find(earlier)
                self._open(name, mark)
            if is_move and not head.is_deleted and not memory.is_new:
                self.report("spam", head)
            memory.note(message, (folder, head.uid))
            memory.leaving.pop(message, None)
            if is_known:
                memory.positions[folder] = head.uid + 1
        if is_known:
            memory.unseen += mark.next - memory.positions[folder]
        memory.positions[folder] = mark.next

    def _read_good(self, name: str, mark: Mark) -> None:
        memory, folder = self.memory, key(name, mark.validity)
        for head in () if memory.is_new else self._arrivals(name, mark):
            message = key(head.fields)
            is_from_junk = bool(memory.junk.get(message))
            is_stranger = message not in memory.junk and message not in memory.leaving
            if head.is_flagged and is_stranger and folder in memory.positions:
                # Either it was filed and rescued between two looks, or nothing files this account's spam.
                is_from_junk = memory.files_spam = memory.files_spam and memory.unseen > 0
                memory.unseen -= is_from_junk
            if is_from_junk and not head.is_deleted:
                memory.leaving[message] = (folder, head.uid), time.time()
        memory.positions[folder] = mark.next

    def _arrivals(self, name: str, mark: Mark) -> Iterator[Head]:
        start = self.memory.positions.get(key(name, mark.validity), 1)
        if start < mark.next:
            self._open(name, mark)
            for page in self.session.heads(start, mark.next):
                yield from page

    def _find(self, place: Place | None) -> Head | None:
        """The message, if it is still there and not marked as deleted. Its folder is left open."""
        if not place or not (name := self.names.get(place[0])):
            return None
        self._open(name, self.good.get(name) or self.junk[name])
        return next((head for head in self.session.heads_of([place[1]]) if not head.is_deleted), None)

    def _open(self, name: str, mark: Mark) -> None:
        if self.session.open(name).validity != mark.validity:
            raise Unavailable("a folder's UIDVALIDITY has changed")
