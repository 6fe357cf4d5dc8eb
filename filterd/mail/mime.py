"""The parts of a message (RFC 2045, RFC 2046), found in one pass with no recursion and no copy of their content."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from filterd.mail.decode import ENCODINGS
from filterd.mail.header import EMPTY_LINE, VALUE_LIMIT, KeyFields, fields_end, header_start, key_fields, mended_end
from filterd.mail.scan import WINDOW, find

# A line that starts with "--" is a step, and a header is several. Real mail takes a few hundred, at up to 4 us each.
STEPS = 16_000
SALVAGED = 100  # text parts that are picked out of what lies beyond
MESSAGE = (b"message/rfc822", b"message/global")
HEADING = b"heading"  # the kind of part that stands for the header of an attached message
TOKEN = re.compile(rb"""[\s"']*+([\w.+/-]*+)""")
PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))')
NAME_CHARSET = re.compile(rb"""name\*(?:0\*)?="?([\w-]{1,40}+)'""", re.IGNORECASE)  # RFC 2231 4
BEFORE_HEADER = re.compile(rb"(?s:.*)\n(?:--.*+|\r?)\n")
CONTENT_FIELD = re.compile(rb"content-[\w-]++:", re.IGNORECASE)


class Part(Struct, gc=False):
    """A part and where its content lies. Parts of one `choice` are alternatives to each other if `option` differs."""

    kind: bytes
    fields: KeyFields
    start: int
    end: int = 0
    choice: int = 0
    option: int = 0

    def token(self, field: bytes) -> bytes:
        return token(self.fields.get(field, b""))

    @property
    def charset(self) -> str:
        name = parameter(self.fields.get(b"content-type", b""), b"charset").strip(b"' ").decode("latin-1").lower()
        return "" if name == "us-ascii" else name  # the default (RFC 2045 5.2), which says nothing of 8-bit text

    @property
    def name(self) -> bytes:
        disposition, content_type = self.fields.get(b"content-disposition", b""), self.fields.get(b"content-type", b"")
        return parameter(disposition, b"filename") or parameter(content_type, b"name")

    @property
    def name_charset(self) -> str:
        found = NAME_CHARSET.search(
            self.fields.get(b"content-disposition", b"") + self.fields.get(b"content-type", b"")
        )
        return found[1].decode().lower() if found else ""

    @property
    def encoding(self) -> bytes:
        return self.token(b"content-transfer-encoding")


@lru_cache(256)  # most mail has one of a few dozen values
def token(value: bytes) -> bytes:
    found = TOKEN.match(value)
    return found[1].lower() if found else b""


@lru_cache(256)
def parameter(value: bytes, name: bytes) -> bytes:
    """A parameter of a field, which may come in sections and percent-encoded (RFC 2231).

    >>> parameter(b"attachment; filename*0*=utf-8''50%25; filename*1=.pdf", b"filename")
    b'50%.pdf'
    """
    sections = []
    for key, section, quoted, bare in PARAMETER.findall(value[:2048]):
        if key.lower() == name:
            text: bytes = quoted or bare
            if not section:
                return text
            sections.append(unquote_to_bytes(text.split(b"'", 2)[-1]) if section.endswith(b"*") else text)
    return b"".join(sections)


def new_part(fields: KeyFields, start: int, default: bytes = b"text/plain") -> Part:
    kind = token(fields.get(b"content-type", b""))
    return Part(kind if kind.find(b"/") > 0 else default, fields, start)


def part_at(raw: bytes, start: int, end: int, default: bytes = b"text/plain") -> Part:
    """The part whose header lies in `raw[start:end]`."""
    stop = mended_end(raw, fields_end(raw, start, end), end)
    return new_part(key_fields(raw, start, stop), stop, default)


def dashes(raw: bytes, start: int) -> int:
    """The offset of the next line that starts with "--", from the line at `start` on, or the end of the message."""
    first = find(raw, b"-", start, len(raw))  # base64 has no "-", and one byte is far quicker to find than three
    return min(find(raw, b"\n--", max(first - 1, 0), len(raw)) + 1, len(raw))


def next_line(raw: bytes, at: int) -> int:
    return min(find(raw, b"\n", at, len(raw)) + 1, len(raw))


def walk(raw: bytes, top: Part, descend: bool) -> Iterator[Part]:
    """The parts of a message, in order. A multipart is among them only if nothing in it is a part.

    With `descend`, an attached message gives an empty part with its own key fields, and then its parts.
    """
    multiparts: dict[bytes, Part] = {}
    part, at = top, top.start
    line = len(raw) if top.kind.startswith(b"text/") else dashes(raw, at)
    steps = STEPS
    while steps > 0:
        steps -= 1
        unopened = part.kind.startswith(b"multipart/")
        if at == part.start and unopened:
            multiparts[parameter(part.fields[b"content-type"], b"boundary").strip()] = part
        if descend and part.kind in MESSAGE and part.encoding not in ENCODINGS:
            start = next_line(raw, at) if raw.startswith(EMPTY_LINE, at) else at
            part = child(raw, part, min(header_start(raw, start), line), line)
            steps, at = steps - header_steps(part.start - at), part.start
            yield Part(HEADING, part.fields, at, at, part.choice, part.option)
            continue
        if line == len(raw):
            break
        at = next_line(raw, line)
        mark = raw[line + 2 : min(at, line + 1000)].strip()
        if unopened and mark not in multiparts and CONTENT_FIELD.match(raw, at):
            multiparts[mark] = part  # it is divided by another boundary than it declared
        parent, following = multiparts.get(mark), dashes(raw, at)
        if parent or (not unopened and mark.endswith(b"--") and mark[:-2] in multiparts):
            if part is not parent and part.kind:
                part.end = max(part.start, line - (2 if raw.endswith(b"\r\n", 0, line) else 1))
                yield part
            part = child(raw, parent, at, following) if parent else Part(b"", {}, at)  # no one is shown an epilogue
            steps, at = steps - header_steps(part.start - at), part.start
        line = following
    if steps <= 0 and not part.kind.startswith(b"text/"):
        part = Part(b"text/plain", {}, at)
    if part.kind:
        part.end = len(raw)
        yield part
    if steps <= 0:
        yield from reversed(list(islice(salvage(raw, at), SALVAGED)))


def header_steps(size: int) -> int:
    return 3 + size // 64


def child(raw: bytes, parent: Part, start: int, end: int) -> Part:
    part = part_at(raw, start, end, MESSAGE[0] if parent.kind == b"multipart/digest" else b"text/plain")
    part.choice, part.option = parent.choice, parent.option
    if part.kind == b"multipart/alternative" and parent.kind in (b"multipart/mixed", *MESSAGE):
        part.choice = 0  # a choice of its own, which must not displace the parts beside it
    if parent.kind == b"multipart/alternative":
        part.choice, part.option = parent.choice or parent.start, start
    return part


def salvage(raw: bytes, start: int) -> Iterator[Part]:
    """The parts after `start` that say they are text, last first, wherever they are nested."""
    end = stop = len(raw)
    while stop > start:
        at = max(start, stop - WINDOW)
        found = raw[at : min(stop + 4, end)].lower().rfind(b"text/")
        stop = at
        if found >= 0:
            before = BEFORE_HEADER.match(raw, max(start, at + found - 1000), at + found)
            stop = before.end() if before else max(start, at + found - 1000)
            part = part_at(raw, stop, min(end, stop + VALUE_LIMIT))
            part.end, end = max(part.start, find(raw, b"\n--", part.start, end)), stop
            yield part
