"""The parts of a message (RFC 2045, RFC 2046), found in one pass with no recursion and no copy of their content."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from filterd.mail import header
from filterd.mail.decode import ENCODINGS
from filterd.mail.header import CHUNK, CONTENT_FIELDS, EMPTY_LINE, ContentInfo, KeyFields

# A line that starts with "--" is a step, and a header is several. Real mail takes a few hundred, at up to 4 us each.
STEPS = 6000
SALVAGED = 20  # text parts that are picked out of what lies beyond
MESSAGE = (b"message/rfc822", b"message/global")
HEADING = b"heading"  # the kind of part that stands for the header of an attached message
DASHES = re.compile(rb"\n--")
BEFORE_HEADER = re.compile(rb"(?s:.*)\n(?:--.*+|\r?)\n")
CONTENT_FIELD = re.compile(rb"content-[\w-]++:", re.IGNORECASE)


class Part(Struct, gc=False):
    """A part and where its content lies. Parts of one `choice` are alternatives to each other if `option` differs."""

    raw: bytes  # the message, or what a container holds
    kind: bytes
    start: int
    fields: KeyFields = {}
    info: ContentInfo = ContentInfo()
    end: int = 0
    choice: int = 0
    option: int = 0


def part_at(raw: bytes, start: int, end: int, default: bytes = b"text/plain") -> Part:
    """The part whose header lies in `raw[start:end]`."""
    stop = header.mended_end(raw, header.fields_end(raw, start, end), end)
    info = ContentInfo.of(*map((fields := header.key_fields(raw, start, stop)).get, CONTENT_FIELDS))
    return Part(raw, info.kind or default, stop, fields, info)


def dashes(raw: bytes, start: int, end: int) -> int:
    """The offset of the next line that starts with "--", from the line at `start` on, or `end`."""
    at = max(start - 1, 0)  # base64 has no "-", and one byte is far quicker to find than three
    while (at := raw.find(b"-", at + 1, end)) > 0:
        if found := DASHES.search(raw, at - 1, min(at + CHUNK, end)):
            return found.start() + 1
        at += CHUNK - 3
    return end


def past_empty_line(raw: bytes, at: int) -> int:
    return raw.index(b"\n", at) + 1 if raw.startswith(EMPTY_LINE, at) else at


class Walk:
    """The parts of a message, in order. A multipart is among them only if nothing in it is a part.

    With `descend`, an attached message gives an empty part with its own key fields, and then its parts.
    `state` is "preamble", "content", "epilogue", or "message" before the header of an attached one.
    """

    def __init__(self, top: Part, descend: bool, steps: int = STEPS) -> None:
        self.raw, self.descend = top.raw, descend
        self.multiparts: dict[bytes, Part] = {}  # by their boundaries
        self.at, self.steps = top.start, steps
        self.enter(top)

    def enter(self, part: Part) -> None:
        self.steps -= 3 + (part.start - self.at) // 32  # for its header
        self.part, self.at, self.state = part, part.start, "content"
        if part.kind.startswith(b"multipart/"):
            self.multiparts[part.info.boundary], self.state = part, "preamble"
        elif self.descend and part.kind in (*MESSAGE, b"message/partial") and part.info.encoding not in ENCODINGS:
            self.state = "message"

    def __iter__(self) -> Iterator[Part]:
        raw = self.raw
        line = len(raw) if self.part.kind.startswith(b"text/") else dashes(raw, self.at, len(raw))
        while self.steps > 0 and (line < len(raw) or self.state == "message"):
            self.steps -= 1
            if self.state == "message":
                start, info = past_empty_line(raw, self.at), self.part.info
                self.enter(child(raw, self.part, min(header.header_start(raw, start), line), line))
                yield replace(self.part, kind=HEADING, info=info, end=self.at)
            else:
                self.at = raw.find(b"\n", line) + 1 or len(raw)
                following = dashes(raw, self.at, len(raw))
                yield from self.cross(line, following)
                line = following
        if self.steps <= 0 and (self.state == "epilogue" or not self.part.kind.startswith(b"text/")):
            self.enter(Part(raw, b"text/plain", self.at))
        if self.state != "epilogue":
            yield replace(self.part, end=len(raw))
        if self.steps <= 0:
            yield from reversed(salvage(raw, self.at))

    def cross(self, line: int, following: int) -> Iterator[Part]:
        """Pass a line that starts with "--". If it is a boundary, give the part that it ends."""
        mark = self.raw[line + 2 : min(self.at, line + 1000)].strip()
        if self.state == "preamble" and CONTENT_FIELD.match(self.raw, self.at):
            self.multiparts.setdefault(mark, self.part)  # it may be divided by another boundary than it declared
        parent = self.multiparts.get(mark)
        closes = mark.endswith(b"--") and self.multiparts.get(mark[:-2], self.part) is not self.part
        if (parent or closes) and parent is not self.part and self.state != "epilogue":
            end = line - (2 if self.raw.endswith(b"\r\n", 0, line) else 1)
            yield replace(self.part, end=max(self.part.start, end))
        if parent:
            self.enter(child(self.raw, parent, self.at, following))
        elif closes:
            self.state = "epilogue"


def child(raw: bytes, parent: Part, start: int, end: int) -> Part:
    part = part_at(raw, start, end, MESSAGE[0] if parent.kind == b"multipart/digest" else b"text/plain")
    if parent.kind == b"multipart/alternative":
        return replace(part, choice=parent.choice or parent.start, option=start)
    if part.kind == b"multipart/alternative" and parent.kind in (b"multipart/mixed", *MESSAGE):
        return part  # a choice of its own, which must not displace the parts beside it
    return replace(part, choice=parent.choice, option=parent.option)


def salvage(raw: bytes, start: int) -> list[Part]:
    """The parts after `start` that say they are text, last first, wherever they are nested."""
    lowered, end, parts = raw.lower(), len(raw), list[Part]()
    while len(parts) < SALVAGED and (found := lowered.rfind(b"text/", start, end)) >= 0:
        before = BEFORE_HEADER.match(raw, stop := max(start, found - 1000), found)
        stop = before.end() if before else stop
        parts.append(part := part_at(raw, stop, min(end, stop + 8192)))
        part.end, end = max(part.start, dashes(raw, part.start, end)), stop
    return parts
