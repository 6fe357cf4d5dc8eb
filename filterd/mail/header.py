"""Where a header starts and ends, and the few fields that say what a message or a part is.

Those fields are found in a header of any size, in time that is linear in it.
"""

import re

from filterd.mail.chunks import CHUNK, chunks

NAME = rb"[!-9;-~]{1,998}+[ \t]{0,998}+:"  # RFC 5322 2.2, with the white space that 4.5 allows before the colon
VALUE = rb".*+(?>\n[ \t].*+)*+"
FIELD = re.compile(NAME)
FIELDS = re.compile(rb"(?>%b%b(?:\n|\Z))*+" % (NAME, VALUE))
NEXT_FIELD = re.compile(rb"\n[^ \t]")
KEY_FIELD = re.compile(
    rb"\n(?=[FSCfsc])((?i:from|subject|content-(?:type|transfer-encoding|disposition)))[ \t]*+:(%b)" % VALUE
)
# What a file may have before its header: a byte order mark, and the line that starts a message in an mbox (RFC 4155).
ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*+:).{0,998}+\n)?")
EMPTY_LINE = (b"\n", b"\r\n")
BEFORE_EMPTY_LINE = re.compile(rb"\n\r?\n")
KEY_LIMIT = 8192  # eight lines of the greatest length (RFC 5322 2.1.1)

KeyFields = dict[bytes, bytes]


def header_start(raw: bytes, start: int = 0) -> int:
    envelope = ENVELOPE.match(raw, start)
    return envelope.end() if envelope else start


def empty_line(raw: bytes, start: int, end: int) -> int:
    """The offset of the first empty line from the line at `start` on, or `end`."""
    if raw.startswith(EMPTY_LINE, start, end):
        return start
    for at in chunks(start, end):
        if found := BEFORE_EMPTY_LINE.search(raw, at, min(at + CHUNK + 2, end)):
            return found.start() + 1
    return end


def header_end(raw: bytes) -> int:
    """The offset just past the first empty line, or the length of a message that has none."""
    return raw.find(b"\n", empty_line(raw, header_start(raw), len(raw))) + 1 or len(raw)


def fields_end(raw: bytes, start: int, end: int) -> int:
    """The offset of the first line that is not part of a field, which is where Postfix and Exim end a header."""
    fields = FIELDS.match(raw, start, min(start + CHUNK, end))
    stop = fields.end() if fields else start
    return stop if stop - start < CHUNK // 2 else empty_line(raw, start, end)


def mended_end(raw: bytes, stop: int, end: int) -> int:
    """Where a mail program ends the header whose fields stop at `stop`: it reads on past a broken fold."""
    if raw.startswith(EMPTY_LINE, stop):
        return stop
    blank = empty_line(raw, stop, end)
    return blank if key_fields(raw, stop, blank) else stop


def key_fields(raw: bytes, start: int, end: int) -> KeyFields:
    """The first From, Subject, Content-Type, -Transfer-Encoding and -Disposition, by their names in lower case."""
    fields: KeyFields = {}
    for at, stop in field_chunks(raw, start, end):
        for name, value in KEY_FIELD.findall(b"\n" + raw[at : min(stop, at + 2 * CHUNK)]):
            fields.setdefault(name.lower(), value[:KEY_LIMIT])
    return fields


def field_chunks(raw: bytes, start: int, end: int) -> list[tuple[int, int]]:
    """Stretches of a header, each a chunk long and then to the end of the field that it is in."""
    stretches = []
    while end - start > CHUNK:
        searches = (NEXT_FIELD.search(raw, at, min(at + CHUNK + 1, end)) for at in chunks(start + CHUNK, end))
        following = next(filter(None, searches), None)
        if not following:
            break
        stretches.append((start, following.start() + 1))
        start = following.start() + 1
    return [*stretches, (start, end)]
