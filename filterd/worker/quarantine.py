"""The messages that could not be read, so that none of them costs its time twice.

The table is in shared memory, so all processes of a daemon have the same one until it stops. Its size is fixed: a new
entry may take the place of an old one. Nothing here uses `filterd.mail`, which is what has failed on these messages.
"""

import hashlib
import mmap
import re

SLOTS, DIGEST_SIZE = 1 << 16, 16
BLOCK = 1 << 18  # bytes at a time, so that other threads get their turn
IGNORED = b" \t\r\n>"  # delivery changes line ends, folds long lines and quotes "From "
EMPTY_LINE = re.compile(rb"\n\r?\n")
OWN_FIELD = re.compile(rb"(?im)^(?:from|subject|content-(?:type|transfer-encoding)):.*+(?>\n[ \t].*+)*+")


class Quarantine:
    def __init__(self) -> None:
        self._digests = mmap.mmap(-1, SLOTS * DIGEST_SIZE)
        self._is_used = mmap.mmap(-1, 1)  # nearly always not, and a digest takes an eighth as long as a reading

    def add(self, raw: bytes) -> None:
        digest = _digest(raw)
        self._digests[_slot(digest)] = digest
        self._is_used[0] = True

    def __contains__(self, raw: bytes) -> bool:
        return bool(self._is_used[0]) and self._digests[_slot(digest := _digest(raw))] == digest


def _digest(raw: bytes) -> bytes:
    """Of the body and the fields that say what it is. A retry has other Received fields, and a stored copy more."""
    empty_line = EMPTY_LINE.search(raw, 0, BLOCK)
    body = empty_line.start() if empty_line else min(len(raw), BLOCK)
    digest = hashlib.sha256(b"".join(OWN_FIELD.findall(raw, 0, body)).translate(None, IGNORED))
    for start in range(body, len(raw), BLOCK):
        digest.update(raw[start : start + BLOCK].translate(None, IGNORED))
    return digest.digest()[:DIGEST_SIZE]


def _slot(digest: bytes) -> slice:
    start = int.from_bytes(digest) % SLOTS * DIGEST_SIZE
    return slice(start, start + DIGEST_SIZE)
