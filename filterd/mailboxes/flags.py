"""What mail programs note in the header of a stored message: when it came, and that it is deleted or junk."""

import contextlib
import re
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.utils import mktime_tz, parsedate_tz

from filterd.mailboxes.folders import DRAFTS, JUNK, SENT, TRASH, Kind, plain

FLAG = re.compile(rb"\n([Xx]-(?i:gmail-labels|status|mozilla-status2?|imap)):(.*(?:\n[ \t].*)*)")
DELETED_BITS = {b"x-mozilla-status": 0x8, b"x-mozilla-status2": 0x200000}  # Expunged, IMAPDeleted: nsMsgMessageFlags
DATES = (
    re.compile(rb"\AFrom \S* +(.*)"),
    re.compile(rb"^received:[^;\n]*(?:\n[ \t][^;\n]*)*;\s*(.*(?:\n[ \t].*)*)", re.I | re.M),
    re.compile(rb"^date:\s*(.*)", re.I | re.M),  # last, since the sender chooses it
)


def arrival(header: bytes, default: float) -> float:
    for pattern in DATES:
        if (found := pattern.search(header)) and (date := parsedate_tz(found[1][:100].decode("latin-1"))):
            with contextlib.suppress(ValueError, OverflowError):
                return float(mktime_tz(date))
    return default


def kind_of(header: bytes, kind: Kind) -> Kind:
    """The kind of a message in a folder of this kind."""
    for name, value in FLAG.findall(b"\n" + header):
        if _is_deleted(name.lower(), value.strip()):
            return "aside"
        if name.lower() == b"x-gmail-labels" and kind not in ("aside", "sent"):
            labels = _labels(value)
            kind = "spam" if labels & JUNK else "aside" if labels & (TRASH | DRAFTS) else kind
            kind = "sent" if labels & SENT and not labels & (JUNK | TRASH | DRAFTS) else kind
            kind = "ham" if kind == "unknown" else kind
    return kind


def _is_deleted(name: bytes, value: bytes) -> bool:
    if name in DELETED_BITS:
        return bool(re.fullmatch(rb"[0-9A-Fa-f]{4,8}", value) and int(value, 16) & DELETED_BITS[name])
    if name == b"x-status":
        return bool(re.fullmatch(rb"[AFT]*D[AFT]*", value))
    return name == b"x-imap"  # "DON'T DELETE THIS MESSAGE", in which Dovecot and UW-IMAP keep a folder's data


def _labels(value: bytes) -> set[str]:
    """Google Takeout writes every folder into one mbox, and names them in the account's language."""
    text = value.decode(errors="replace")
    if "=?" in text:
        with contextlib.suppress(ValueError, LookupError, HeaderParseError):
            text = str(make_header(decode_header(text)))
    return set(map(plain, text.split(",")))
