"""Where the messages of an mbox start and end (RFC 4155), found with a few KB of it in memory at a time.

Most programs quote a body line that starts with "From ". Dovecot does not, and writes Content-Length instead. So that
field is believed when it leads exactly to the next message, and otherwise the next "From " line is looked for.
"""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from filterd.mail.header import header_end

CHUNK = 32 * 1024  # enough for a whole header: one of today has about 6 KB
LOOKAHEAD = 1024  # more than a SEPARATOR
# A sender and a date or, as Thunderbird may write it, neither; and then a header field.
SEPARATOR = re.compile(
    rb"From (?:[^\n]{0,300} \d\d?:\d\d[^\n]{0,60}|\S{0,254}@\S{1,254}|-|MAILER-DAEMON|) {0,9}\r?\n"
    rb"(?=[!-9;-~]{1,200} {0,9}:|>From )"
)
NEXT = re.compile(rb"\n" + SEPARATOR.pattern)
QUOTED_FROM = re.compile(rb"\n>(>*From )")
LEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})[ \t]*\r?\n", re.I)


class Span(NamedTuple):
    start: int  # of its "From " line
    end: int  # before the empty line that follows it
    header: bytes
    is_quoted: bool


def lead(head: bytes) -> int:
    """The length of the byte order mark and white space that an editor may have put first."""
    return found.end() if (found := LEAD.match(head)) else 0


def is_mbox(head: bytes) -> bool:
    return bool(SEPARATOR.match(head, lead(head)))


def header_of(head: bytes) -> bytes:
    head = head[lead(head) :]
    return head[: header_end(head)]


def message_of(entry: bytes, is_quoted: bool) -> bytes:
    """Without what the mbox has added."""
    return (QUOTED_FROM.sub(rb"\n\1", entry) if is_quoted else entry).partition(b"\n")[2]


def spans(file: IO[bytes], start: int, end: int) -> Iterator[Span]:
    """The messages between two offsets of an open file."""

    def read(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(max(0, min(size, end - offset)))

    def after_length(header: bytes) -> int | None:
        if lengths := LENGTH.findall(header):
            body_end = start + len(header) + int(lengths[-1])
            rest = read(body_end, LOOKAHEAD)
            if body_end <= end and (is_mbox(rest) or body_end + lead(rest) == end):
                return body_end + lead(rest)
        return None

    def next_separator() -> int:
        for offset in range(start, end, CHUNK - LOOKAHEAD):
            if found := NEXT.search(read(offset, CHUNK)):
                return offset + found.start() + 1
        return end

    start += lead(read(start, CHUNK))
    while start < end:
        header = header_of(read(start, CHUNK))
        by_length = after_length(header)
        following = by_length or next_separator()
        tail = read(following - 3, 3)
        gap = 2 if tail == b"\n\r\n" else 1 if tail.endswith(b"\n\n") else 0
        yield Span(start, following - gap, header[: following - start], is_quoted=not by_length)
        start = following
