"""The messages that a forward or an abuse report (ARF, RFC 5965) carries, byte for byte, so that their ids hold."""

import re

from filterd.mail.decode import field_text, from_transfer_encoding
from filterd.mail.header import CHUNK, VALUE, header_start
from filterd.mail.mime import MESSAGE, Part, Walk, part_at, past_empty_line

FEEDBACK_TYPE = re.compile(rb"^feedback-type[ \t]*+:(%b)" % VALUE, re.IGNORECASE | re.MULTILINE)
INNERMOST_COMMENT = re.compile(rb"\((?>[^()\\]|\\.)*+\)", re.DOTALL)  # RFC 5322 3.2.2
HEADER_ONLY = (b"text/rfc822-headers", b"message/global-headers")  # RFC 5965 2, RFC 6533


def unwrap(raw: bytes) -> list[bytes]:
    """The attached messages, in order. A message that is attached to one of them stays inside it."""
    kept = [p for p in parts(raw) if p.kind in MESSAGE or field_text(p.info.name[-1000:], "").lower().endswith(".eml")]
    return [message for message in map(content, kept) if message.strip()]


def attached_headers(raw: bytes) -> list[bytes]:
    """The headers that an abuse report may carry in place of whole messages."""
    return [found for part in parts(raw) if part.kind in HEADER_ONLY and (found := content(part)).strip()]


def feedback_type(raw: bytes) -> str | None:
    """The Feedback-Type of an abuse report in lower case, such as "abuse", "fraud" or "not-spam" (RFC 6430).

    It is empty if the report names none, and None if the message is not such a report.
    """
    for part in parts(raw):
        if part.kind == b"message/feedback-report":
            found = FEEDBACK_TYPE.search(content(part, CHUNK))
            value, comments = found[1][:1000] if found else b"", 1
            while comments:
                value, comments = INNERMOST_COMMENT.subn(b" ", value)
            return value.strip().decode(errors="replace").lower()
    return None


def parts(raw: bytes) -> Walk:
    return Walk(part_at(raw, header_start(raw), len(raw)), descend=False)


def content(part: Part, most: int | None = None) -> bytes:
    return from_transfer_encoding(part.raw[past_empty_line(part.raw, part.start) : part.end][:most], part.info.encoding)
