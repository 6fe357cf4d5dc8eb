"""The parts of a message (RFC 2045, RFC 2046), found in one pass with no recursion and no copy of their content."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from filterd.mail.decode import ENCODINGS
from filterd.mail.form import Form, form_of
from filterd.mail.header import EMPTY_LINE, KEY_LIMIT, KeyFields, fields_end, header_start, key_fields, mended_end
from filterd.mail.windows import WINDOW

# A line that starts with "--" is a step, and a header is several. Real mail takes a few hundred, at up to 4 us each.
STEPS = 16_000
SALVAGED = 100  # text parts that are picked out of what lies beyond
MESSAGE = (b"message/rfc822", b"message/global")
HEADING = b"heading"  # the kind of part that stands for the header of an attached message
DASHES = re.compile(rb"\n--")  # it takes 60% of the time of bytes.find
BEFORE_HEADER = re.compile(rb"(?s:.*)\n(?:--.*+|\r?)\n")
CONTENT_FIELD = re.compile(rb"content-[\w-]++:", re.IGNORECASE)


class Part(Struct, gc=False):
    """A part and where its content lies. Parts of one `choice` are alternatives to each other if `option` differs."""

    kind: bytes
    start: int
    fields: KeyFields = {}
    form: Form = Form()
    end: int = 0
    choice: int = 0
    option: int = 0


def new_part(fields: KeyFields, start: int, default: bytes = b"text/plain") -> Part:
    form = form_of(fields)
    return Part(form.kind or default, start, fields, form)


def part_at(raw: bytes, start: int, end: int, default: bytes = b"text/plain") -> Part:
    """The part whose header lies in `raw[start:end]`."""
    stop = mended_end(raw, fields_end(raw, start, end), end)
    return new_part(key_fields(raw, start, stop), stop, default)


def dashes(raw: bytes, start: int, end: int) -> int:
    """The offset of the next line that starts with "--", from the line at `start` on, or `end`."""
    at = max(start - 1, 0)
    # Base64 has no "-", and one byte is far quicker to find than three: 0.5 ms for 20 MB.
    while (at := raw.find(b"-", at + 1, end)) > 0:
        if found := DASHES.search(raw, at - 1, min(at + WINDOW, end)):
            return found.start() + 1
        at += WINDOW - 3
    return end


def next_line(raw: bytes, at: int) -> int:
    return raw.find(b"\n", at) + 1 or len(raw)


def walk(raw: bytes, top: Part, descend: bool) -> Iterator[Part]:
    """The parts of a message, in order. A multipart is among them only if nothing in it is a part.

    With `descend`, an attached message gives an empty part with its own key fields, and then its parts.
    """
    multiparts: dict[bytes, Part] = {}
    part, at = top, top.start
    line = len(raw) if top.kind.startswith(b"text/") else dashes(raw, at, len(raw))
    steps = STEPS
    while steps > 0:
        steps -= 1
        unopened = part.kind.startswith(b"multipart/")
        if at == part.start and unopened:
            multiparts[part.form.boundary] = part
        if descend and part.kind in MESSAGE and part.form.encoding not in ENCODINGS:
            start = next_line(raw, at) if raw.startswith(EMPTY_LINE, at) else at
            part = child(raw, part, min(header_start(raw, start), line), line)
            steps, at = steps - header_steps(part.start - at), part.start
            yield Part(HEADING, at, part.fields, part.form, at, part.choice, part.option)
            continue
        if line == len(raw):
            break
        at = next_line(raw, line)
        mark = raw[line + 2 : min(at, line + 1000)].strip()
        if unopened and mark not in multiparts and CONTENT_FIELD.match(raw, at):
            multiparts[mark] = part  # it is divided by another boundary than it declared
        parent, following = multiparts.get(mark), dashes(raw, at, len(raw))
        if parent or (not unopened and mark.endswith(b"--") and mark[:-2] in multiparts):
            if part is not parent and part.kind:
                part.end = max(part.start, line - (2 if raw.endswith(b"\r\n", 0, line) else 1))
                yield part
            part = child(raw, parent, at, following) if parent else Part(b"", at)  # no one is shown an epilogue
            steps, at = steps - header_steps(part.start - at), part.start
        line = following
    if steps <= 0 and not part.kind.startswith(b"text/"):
        part = Part(b"text/plain", at)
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
            part = part_at(raw, stop, min(end, stop + KEY_LIMIT))
            part.end, end = max(part.start, dashes(raw, part.start, end)), stop
            yield part
