"""An entry of the ledger, and its form as a row, whose checksum shows damage that the database would not notice."""

import contextlib
import zlib

import msgspec
from msgspec.msgpack import decode, encode
from msgspec.structs import replace

from filterd.mail.excerpt import Excerpt
from filterd.store.database import Row
from filterd.values import UNIT, Rank, Report, Reporter

REPORT_COLUMNS = "id, label, weight, reporter, rank, time, milliseconds"
ENTRIES = f"SELECT checksum, seq, {REPORT_COLUMNS}, others, parties, excerpt FROM reports JOIN excerpts USING (seq)"


class Entry(msgspec.Struct, frozen=True):
    """A report with all that is stored for it."""

    report: Report
    excerpt: Excerpt
    parties: str = ""  # the envelope's addresses, if known, by which `erase` finds a blind copy
    others: tuple[Report, ...] = ()  # what other reporters have said; the first counts if `report` is taken back
    seq: int = 0

    @classmethod
    def of(cls, reports: list[Report], parties: str) -> "Entry":
        """The reverse of `reports`."""
        excerpt = reports[0].excerpt
        assert excerpt
        first, *others = (replace(each, excerpt=None) if each.excerpt == excerpt else each for each in reports)
        return cls(first, excerpt, parties, tuple(others))

    @property
    def reports(self) -> list[Report]:
        """All of them, each with its excerpt."""
        return [replace(each, excerpt=each.excerpt or self.excerpt) for each in (self.report, *self.others)]


def report_of(row: Row) -> Report:
    id, label, weight, name, rank, when, milliseconds = row
    return Report(id, label, weight, Reporter(name, Rank(rank)), when, milliseconds=milliseconds)


def checksum_of(row: Row) -> int:
    """Of a row of `ENTRIES`, which has the stored checksum first."""
    return zlib.crc32(encode(row[1:]))


def entry_of(row: Row) -> Entry | None:
    """None if the row is damaged."""
    checksum, seq, *report, others, parties, excerpt = row
    with contextlib.suppress(ValueError, TypeError, msgspec.DecodeError):
        others = decode(others, type=tuple[Report, ...]) if others else ()
        entry = Entry(report_of(report), decode(excerpt, type=Excerpt), parties, others, seq)
        if _is_plausible(entry) if checksum is None else checksum == checksum_of(row):
            return entry
    return None


def _is_plausible(entry: Entry) -> bool:
    """All that can be checked without a checksum, as in format 1. A wrong type or text that is not UTF-8 raises."""
    decode(encode(entry), type=Entry)
    entry.excerpt.header.decode(), entry.excerpt.text.decode()
    return all(report.id == entry.report.id and 0 <= report.weight <= UNIT for report in (entry.report, *entry.others))
