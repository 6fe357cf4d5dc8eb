"""What a watcher keeps of an account between polls, and across restarts. It is numbers and hashes, with no text."""

import enum
import hashlib
from pathlib import Path

import msgspec

from filterd import log
from filterd.config.feedback import Account
from filterd.store import files

MOST_MESSAGES = 20_000  # a year of heavy spam, in 600 KB

UidRef = tuple[int, int]  # a folder's key and a UID


def key(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest())


class Stage(enum.Enum):
    UNKNOWN = "never seen in Junk"
    IN_JUNK = "last seen in Junk"
    LEAVING = "seen in a good folder, and perhaps still in Junk too"
    RESCUED = "moved out of Junk, and reported as ham"


class SyncState(msgspec.Struct):
    """A folder's key covers its UIDVALIDITY, so a folder whose UIDs have changed is simply a new one."""

    is_new: bool = True  # until the first poll, which learns nothing: the mail may have lain there for years
    positions: dict[int, int] = {}  # for each folder, the first UID that has not been read
    junk: dict[int, UidRef | None] = {}  # for each message that has been in Junk, where; None once it is rescued
    leaving: dict[int, tuple[UidRef, float]] = {}  # where in a good folder, and since when
    deferred: dict[UidRef, tuple[int, float]] = {}  # what the server refuses to send: how often, and when to try again
    unseen: int = 0  # messages that have come into Junk and left it again since the last poll
    files_spam: bool = True  # whether the latest flagged mail was delivered to Junk

    def stage(self, message: int) -> Stage:
        if message in self.leaving:
            return Stage.LEAVING
        return Stage.UNKNOWN if message not in self.junk else Stage.IN_JUNK if self.junk[message] else Stage.RESCUED

    def record(self, message: int, in_junk: UidRef | None) -> None:
        """Make it IN_JUNK or, with None, RESCUED."""
        self.leaving.pop(message, None)
        self.junk.pop(message, None)
        self.junk[message] = in_junk
        if len(self.junk) > MOST_MESSAGES:
            del self.junk[next(iter(self.junk))]


class StateFile:
    def __init__(self, folder: Path, account: Account) -> None:
        self.path = folder / f"imap-{key(account.host, account.port, account.user):016x}"
        self._saved = b""

    def load(self) -> SyncState:
        try:
            self._saved = self.path.read_bytes()
            return msgspec.msgpack.decode(self._saved, type=SyncState)
        except FileNotFoundError:
            pass
        except (msgspec.DecodeError, UnicodeError) as error:
            log.event("imap_memory_unusable", cause=str(error), effect="moves are learned from now on")
        return SyncState()

    def save(self, sync: SyncState) -> None:
        if (content := msgspec.msgpack.encode(sync)) != self._saved:
            with files.replacing(self.path) as file:
                file.write(content)
            self._saved = content
