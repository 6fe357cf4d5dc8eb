"""The messages that a forward or an abuse report (ARF, RFC 5965) carries, byte for byte, so that their ids hold."""

import re
from collections.abc import Iterator

from filterd.mail.chunks import CHUNK
from filterd.mail.decode import field_text, from_transfer_encoding
from filterd.mail.header import EMPTY_LINE, VALUE, header_start
from filterd.mail.mime import MESSAGE, Part, Walk, next_line, part_at

FEEDBACK_TYPE = re.compile(rb"^feedback-type[ \t]*+:(%b)" % VALUE, re.IGNORECASE | re.MULTILINE)
INNERMOST_COMMENT = re.compile(rb"\((?>[^()\\]|\\.)*+\)", re.DOTALL)  # RFC 5322 3.2.2
HEADER_ONLY = (b"text/rfc822-headers", b"message/global-headers")  # RFC 5965 2, RFC 6533


def unwrap(raw: bytes) -> list[bytes]:
    """The attached messages, in order. A message that is attached to one of them stays inside it."""
    attached = (content(raw, part, part.end) for part in parts(raw) if is_message(part))
    return [message for message in attached if message and not message.isspace()]


def attached_headers(raw: bytes) -> list[bytes]:
    """The headers that an abuse report may carry in place of whole messages."""
    attached = (content(raw, part, part.end) for part in parts(raw) if part.kind in HEADER_ONLY)
    return [header for header in attached if header.strip()]


def feedback_type(raw: bytes) -> str | None:
    """The Feedback-Type of an abuse report in lower case, such as "abuse", "fraud" or "not-spam" (RFC 6430).

    It is empty if the report names none, and None if the message is not such a report.
    """
    for part in parts(raw):
        if part.kind == b"message/feedback-report":
            found = FEEDBACK_TYPE.search(content(raw, part, min(part.end, part.start + CHUNK)))
            value, comments = found[1][:1000] if found else b"", 1
            while comments:
                value, comments = INNERMOST_COMMENT.subn(b" ", value)
            return value.strip().decode(errors="replace").lower()
    return None


def parts(raw: bytes) -> Iterator[Part]:
    return iter(Walk(part_at(raw, header_start(raw), len(raw)), descend=False))


def is_message(part: Part) -> bool:
    return part.kind in MESSAGE or field_text(part.info.name[-1000:], "").lower().endswith(".eml")


def content(raw: bytes, part: Part, end: int) -> bytes:
    start = next_line(raw, part.start) if raw.startswith(EMPTY_LINE, part.start) else part.start
    return from_transfer_encoding(raw[start:end], part.info.encoding)
