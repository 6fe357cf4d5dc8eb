"""What a watcher remembers of an account between looks, and across restarts. It is numbers and hashes, with no text."""

import hashlib
from pathlib import Path

import msgspec

from filterd import log, state
from filterd.config.feedback import Account

MOST_MESSAGES = 20_000  # a year of heavy spam, in 600 KB

Place = tuple[int, int]  # a folder's key and a UID


def key(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest())


class Memory(msgspec.Struct):
    """A folder's key covers its UIDVALIDITY, so a folder whose UIDs have changed is simply a new one."""

    is_new: bool = True  # until the first look, which learns nothing: the mail may have lain there for years
    positions: dict[int, int] = {}  # for each folder, the first UID that has not been looked at
    junk: dict[int, Place | None] = {}  # for each message that has been in Junk, where; None once it is rescued
    leaving: dict[int, tuple[Place, float]] = {}  # messages of Junk that are in a good folder too: where, since when
    unseen: int = 0  # messages that have come into Junk and left it again since the last look
    files_spam: bool = True  # whether the latest flagged mail was delivered to Junk

    def note(self, message: int, place: Place | None) -> None:
        self.junk.pop(message, None)
        self.junk[message] = place
        if len(self.junk) > MOST_MESSAGES:
            del self.junk[next(iter(self.junk))]


class MemoryFile:
    def __init__(self, folder: Path, account: Account) -> None:
        self.path = folder / f"imap-{key(account.host, account.port, account.user):016x}"
        self._saved = b""

    def load(self) -> Memory:
        try:
            self._saved = self.path.read_bytes()
            return msgspec.msgpack.decode(self._saved, type=Memory)
        except FileNotFoundError:
            pass
        except (msgspec.DecodeError, UnicodeError) as error:
            log.event("imap_memory_unusable", cause=str(error), effect="moves are learned from now on")
        return Memory()

    def save(self, memory: Memory) -> None:
        if (content := msgspec.msgpack.encode(memory)) != self._saved:
            with state.replacing(self.path) as file:
                file.write(content)
            self._saved = content
