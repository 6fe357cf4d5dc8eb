"""What a mail program shows of a body: one alternative of each choice, links, images and the names of attachments."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from filterd.mail.containers import CONTAINER_NAMES, CONTAINERS, contents
from filterd.mail.decode import ENCODINGS, from_transfer_encoding, to_text
from filterd.mail.delivery import QUOTED_FROM, unfold_long_lines, untagged
from filterd.mail.excerpt import Shown
from filterd.mail.fields import readable
from filterd.mail.html import Page
from filterd.mail.links import shorten_links
from filterd.mail.mime import HEADING, STEPS, Part, Walk
from filterd.mail.text import abridge, normalize

# The limits are for a whole message, and its parts share them. docs/reading.md lists them.
HTML_LIMIT = 5 << 19  # room for a megabyte of padding on each side of the pitch
PLAIN_LIMIT, CONTAINER_LIMIT = 1 << 19, 2 << 20
MOST_PARTS = 20  # of the first text parts, of the largest, and of the last
PART_COST = 1000  # what an empty part counts for, in bytes
MOST_NAMES, MOST_CONTAINERS = 20, 10

HTML, PLAIN = b"text/html", b"text/plain"
TEXT = (b"text/", b"multipart/", b"message/")
RANKS = {HTML: 2, PLAIN: 1}
META = re.compile(rb"""(?i)<meta[^<>]{1,200}?charset ?= ?["']?(?!utf-16|unicode)([\w-]++)""")
LOOKS_LIKE_HTML = re.compile(rb"(?i)<(?:!doctype|html|head|style|body|table|div|p|br|h[1-3]|font|span|img|a href)\b")
UU_END = r"(?:[ -`]{0,62}\r?\n){0,3}(?:end\b|\Z)|(?<=M.{60}\n)"  # or a whole line, if the file is cut short
UUENCODED = re.compile(r"begin [0-7]{3,4} (.{1,200}+\n)(?>(?:M[ -`]{0,61}+)?\r?\n)*+" + f"(?:{UU_END})")
# A binary file, and the report in which SpamAssassin wraps what it takes for spam.
NOT_PROSE = re.compile(r"\s*+(%PDF-|Spam detection software, run|([^\0-\b\x0e-\x1a]{0,60}+[\0-\b\x0e-\x1a]){8})")


class Body:
    """The parts of one message, read within the limits."""

    def __init__(self, top: Part) -> None:
        self.charset, self.shown = "", Shown()
        self.containers, self.container_room = MOST_CONTAINERS, CONTAINER_LIMIT
        inline, attached = list[Part](), list[Part]()
        for part in self.opened(Walk(top, descend=True)):
            is_inline = (part.kind.startswith(TEXT) and not part.info.is_attached) or part.kind == HEADING
            (inline if is_inline else attached).append(part)
        self.html_only, self.attachments = {part.kind for part in inline} == {HTML}, len(attached)
        self.choose(inline)
        if not (self.amount() or self.shown.images):
            self.choose([part for part in attached if part.kind.startswith(TEXT)])
        named = [part.info for part in attached + inline if part.info.name][:MOST_NAMES]
        self.names = [readable(info.name[:1000], info.name_charset or self.charset) for info in named]

    def opened(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The parts, with the contents of each container after it."""
        for part in parts:
            if not self.containers or not (part.kind in CONTAINERS or part.info.name.lower() in CONTAINER_NAMES):
                yield part
                continue
            data = part.raw[part.start : min(part.end, part.start + self.container_room)].lstrip(b"\r\n")
            self.containers, self.container_room = self.containers - 1, self.container_room - len(data)
            inner = contents(part.kind, from_transfer_encoding(data, part.info.encoding), STEPS // MOST_CONTAINERS)
            yield replace(part, kind=b"application/octet-stream")
            yield from self.opened(inner)

    def choose(self, parts: list[Part]) -> None:
        """Show the parts. Of alternatives, only the last HTML one that shows anything, or else a plain one."""
        if len(parts) > 3 * MOST_PARTS:
            largest = sorted(parts[MOST_PARTS:-MOST_PARTS], key=cost)[-MOST_PARTS:]
            parts = parts[:MOST_PARTS] + sorted(largest, key=attrgetter("start")) + parts[-MOST_PARTS:]
        for choice, group in groupby(parts, attrgetter("choice")):
            options = [list(option) for _, option in groupby(group, attrgetter("option" if choice else "choice"))]
            options.sort(key=lambda option: max(RANKS.get(part.kind, 0) for part in option))
            for option in reversed(options):  # of two of one kind, the later is the better (RFC 2046 5.1.4)
                before = self.amount()
                for part in option:
                    # Half of each limit is shared by size, and half evenly, so that a huge part cannot starve others.
                    rivals = [cost(other) for other in parts if (other.kind == HTML) == (part.kind == HTML)]
                    self.show(part, (cost(part) / sum(rivals) + 1 / len(rivals)) / 2)
                if self.amount() > before:
                    break

    def amount(self) -> int:
        """How much has been shown. A tracking pixel or a preheader alone is nothing."""
        return sum(map(len, self.shown.texts + self.shown.hosts)) + sum(len(each) > 200 for each in self.shown.hidden)

    def show(self, part: Part, share: float) -> None:
        kind, info, shown = part.kind, part.info, self.shown
        if kind == HEADING:
            author, subject = (readable(part.fields.get(k, b"")[:300], self.charset) for k in (b"from", b"subject"))
            shown.texts += author, untagged(subject)
            return
        limit = int((HTML_LIMIT if kind == HTML else PLAIN_LIMIT) * share)
        data = QUOTED_FROM.sub(b"\nFrom ", abridge(part.raw, part.start, part.end, max(limit, PART_COST)))
        data = from_transfer_encoding(data, info.encoding) if info.encoding in ENCODINGS else unfold_long_lines(data)
        is_html = kind == HTML or (kind.startswith(b"multipart/") and LOOKS_LIKE_HTML.search(data, 0, 1000))
        meta = META.search(data, 0, 4096) if is_html and not info.charset else None
        charset = meta[1].decode().lower() if meta else info.charset
        if not (self.charset or charset.startswith("utf-")):
            self.charset = charset  # raw bytes in the header are probably in the first that is declared
        text = to_text(data, charset)
        is_prose = not NOT_PROSE.match(text)
        if is_html and (is_prose or not info.name or LOOKS_LIKE_HTML.search(data, 0, 1000)):
            Page(text, share if kind == HTML else share / 4, shown)
            return
        if info.deletes_spaces and kind == PLAIN:
            text = text.replace(" \r\n", "").replace(" \n", "")
        words, links = shorten_links(normalize("".join(UUENCODED.split(text))))
        if is_prose:
            shown.texts.append(words)
            shown.written_links += links
        elif not info.is_attached:
            shown.hidden.append(words)


def cost(part: Part) -> int:
    return part.end - part.start + PART_COST
