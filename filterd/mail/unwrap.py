"""The messages that a forward or an abuse report (ARF, RFC 5965) carries, byte for byte, so that their ids hold."""

import re
from collections.abc import Iterator

from filterd.mail.chunks import CHUNK
from filterd.mail.decode import field_text, from_transfer_encoding
from filterd.mail.header import EMPTY_LINE, header_start
from filterd.mail.mime import MESSAGE, Part, next_line, part_at, walk

FEEDBACK_TYPE = re.compile(rb"^feedback-type[ \t]*+:\s{0,100}+([\w-]++)", re.IGNORECASE | re.MULTILINE)


def unwrap(raw: bytes) -> list[bytes]:
    """The attached messages, in order. A message that is attached to one of them stays inside it."""
    attached = (content(raw, part, part.end) for part in parts(raw) if is_message(part))
    return [message for message in attached if message and not message.isspace()]


def feedback_type(raw: bytes) -> str | None:
    """The Feedback-Type of an abuse report in lower case, such as "abuse", "fraud" or "not-spam" (RFC 6430).

    None if the message is not such a report.
    """
    for part in parts(raw):
        if part.kind == b"message/feedback-report":
            found = FEEDBACK_TYPE.search(content(raw, part, min(part.end, part.start + CHUNK)))
            return found[1].decode().lower() if found else ""
    return None


def parts(raw: bytes) -> Iterator[Part]:
    return walk(raw, part_at(raw, header_start(raw), len(raw)), descend=False)


def is_message(part: Part) -> bool:
    return part.kind in MESSAGE or field_text(part.info.name[-1000:], "").lower().endswith(".eml")


def content(raw: bytes, part: Part, end: int) -> bytes:
    start = next_line(raw, part.start) if raw.startswith(EMPTY_LINE, part.start) else part.start
    return from_transfer_encoding(raw[start:end], part.info.encoding)
