"""Backups. Each is a ledger in a SQLite file, with a checksum of all its bytes.

SQLite leaves two fields of its header to applications (sqlite.org/fileformat2.html, 1.3). One has the checksum, and the
other a mark that it is there. Both are zero in a backup of version 0.1.0, and the mark is 15 bits away from that.
"""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filterd.errors import FilterdError, Unavailable, Unusable
from filterd.store import ledger, personal, state
from filterd.store.ledger import Ledger
from filterd.store.sqlite import SCRATCH, ReadOnly, Sqlite, forbids_writing

MAGIC, HEADER_SIZE = b"SQLite format 3\0", 100
CHECKSUM, MARK = slice(60, 64), slice(68, 72)  # user_version and application_id
HAS_CHECKSUM = b"fltd"
UNCHANGED = "nothing was changed"


def copy(source: Ledger, target: Ledger) -> int:
    """The reports and personal entries that are live at one moment, whole or not at all."""
    head = source.head()
    with target.write() as write:
        reports = write.replace_all(source.live(head))
        personal.append(write, (entry for _, entry in personal.live(source, head)))
    return reports


def write(source: Ledger, path: Path) -> int:
    """Back up to a new or empty file."""
    source.check_tables()
    with contextlib.closing(Sqlite(ledger.SCHEMA, path, SCRATCH, UNCHANGED)) as database:
        reports = copy(source, Ledger(database))
        database.query(f"PRAGMA application_id = {int.from_bytes(HAS_CHECKSUM)}")
    with state.writing_to(path.parent), path.open("r+b") as file:
        checksum = _checksum(file)
        file.seek(CHECKSUM.start)
        file.write(checksum)
    return reports


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Ledger]:
    """The ledger in a copy of a backup, once all of it has been checked. An older format is migrated in that copy."""
    with path.open("rb") as file:
        header = file.read(HEADER_SIZE)
        if not header.startswith(MAGIC) or forbids_writing(header):
            raise FilterdError(f"{path} is not a backup of filterd, or is damaged: {UNCHANGED}")
        is_whole = not any(header[MARK] + header[CHECKSUM]) or header[CHECKSUM] == _checksum(file)
    with contextlib.closing(Sqlite(ledger.SCHEMA, path, SCRATCH, UNCHANGED)) as database:
        backup, size = Ledger(database), path.stat().st_size
        try:
            # Any other database opens as an empty ledger, and its restoring would erase every report.
            if backup.head().seq == 0:
                raise FilterdError(f"{path} is not a backup of filterd, or is damaged: {UNCHANGED}")
            if not is_whole:
                raise database.damaged("its checksum is wrong")
            if size % database.query("PRAGMA page_size")[0][0]:  # SQLite would fill the last page up with zeros
                raise database.damaged("it is cut short")
            backup.check()
        except Unusable as error:  # which is temporary for a ledger, but not for a backup
            raise FilterdError(str(error)) from None
        yield backup


def is_empty(path: Path) -> bool:
    """Whether a file is certain to hold no report."""
    with contextlib.suppress(Unavailable), contextlib.closing(ReadOnly(ledger.SCHEMA, path, "", "")) as database:
        return Ledger(database).check() == {"ham": 0, "spam": 0}
    return False


def _checksum(file: BinaryIO) -> bytes:
    """CRC-32, with its own place taken as zero."""
    file.seek(0)
    header = bytearray(file.read(HEADER_SIZE))
    header[CHECKSUM] = bytes(4)
    checksum = zlib.crc32(header)
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return checksum.to_bytes(4)
