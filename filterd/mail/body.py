"""What a mail program shows of a body: one alternative of each choice, links, images and the names of attachments."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from filterd.mail.charset import meta_charset, to_text
from filterd.mail.chunks import abridge
from filterd.mail.decode import ENCODINGS, from_transfer_encoding
from filterd.mail.delivery import unfold_long_lines, unquote_from, untagged
from filterd.mail.fields import readable
from filterd.mail.links import shorten_links
from filterd.mail.mime import HEADING, MESSAGE, Part, new_part, walk
from filterd.mail.page import Shown, show_page
from filterd.mail.text import normalize

# The limits are for a whole message, and its parts share them. docs/reading.md lists them.
HTML_LIMIT = 3 << 20  # room for a megabyte of padding on each side of the pitch, in base64
PLAIN_LIMIT = 1 << 19
PART_LIMIT = 150  # text parts, at up to 0.15 ms each
TAG_LIMIT = 20_000  # at up to 3 us each; a long newsletter has 3,000
GUESS_LIMIT = 1 << 16  # bytes whose charset may be guessed
PART_COST = 1000  # what an empty part counts for, in bytes
HEADING_LIMIT = 300
MOST_NAMES = 20

HTML, PLAIN = b"text/html", b"text/plain"
TEXT = (b"text/", b"multipart/", b"message/")
RANKS = {HTML: 2, PLAIN: 1}
CHOICE, OPTION = attrgetter("choice"), attrgetter("option")
LOOKS_LIKE_HTML = re.compile(
    rb"<(?:!doctype|html|head|style|body|table|div|p|br|h[1-3]|font|span|img|a href)\b", re.IGNORECASE
)


class Body:
    """The parts of one message, read within the limits."""

    def __init__(self, raw: bytes, top: Part, may_open: bool = True) -> None:
        self.raw, self.charset, self.may_open = raw, "", may_open
        self.shown = Shown()
        inline: list[Part] = []
        attached: list[Part] = []
        for part in walk(raw, top, descend=True):
            if (part.kind.startswith(TEXT) and not part.info.is_attached) or part.kind == HEADING:
                inline.append(part)
            else:
                attached.append(part)
        self.html_only = {part.kind for part in inline} == {HTML}
        self.attachments = len(attached)
        self.choose(inline)
        if not (self.shown.text or self.shown.links or self.shown.images):
            self.choose([part for part in attached if part.kind.startswith(TEXT)])
        self.names: list[bytes] = []
        for part in attached[:MOST_NAMES] + inline[:MOST_NAMES]:  # a text part with a name is shown, and is also a file
            if part.info.name and len(self.names) < MOST_NAMES:
                self.names.append(readable(part.info.name[:1000], part.info.name_charset or self.charset))

    def choose(self, parts: list[Part]) -> None:
        """Show the parts. Of alternatives, only the last HTML one that shows anything, or else a plain one."""
        parts = parts if len(parts) <= PART_LIMIT else foremost(parts)
        for choice, options in groupby(parts, CHOICE):
            for option in best_first(options) if choice else [options]:
                if self.add(option, among=parts):
                    break

    def add(self, option: Iterable[Part], among: list[Part]) -> bool:
        """Show the parts of one option, and say whether they show anything. A tracking pixel alone does not."""
        has_shown = False
        for part in option:
            # Half of each limit is shared by size, and half evenly, so that a huge part cannot starve a small one.
            rivals = [cost(other) for other in among if (other.kind == HTML) == (part.kind == HTML)]
            shown = self.show(part, (cost(part) / sum(rivals) + 1 / len(rivals)) / 2, sum(rivals) <= GUESS_LIMIT)
            self.shown.add(shown)
            has_shown |= bool(shown.text or shown.links)
        return has_shown

    def show(self, part: Part, share: float, may_guess: bool) -> Shown:
        kind, info = part.kind, part.info
        if kind == HEADING:
            author, subject = (
                readable(part.fields.get(name, b"")[:HEADING_LIMIT], self.charset) for name in (b"from", b"subject")
            )
            return Shown(b" ".join(filter(None, [author, untagged(subject)])))
        limit = int((HTML_LIMIT if kind == HTML else PLAIN_LIMIT) * share)
        data = unquote_from(abridge(self.raw, part.start, part.end, max(limit, PART_COST)))
        data = from_transfer_encoding(data, info.encoding) if info.encoding in ENCODINGS else unfold_long_lines(data)
        if kind in MESSAGE and self.may_open:
            return self.open(kind, data)
        is_html = kind == HTML or (kind.startswith(b"multipart/") and LOOKS_LIKE_HTML.search(data, 0, 1000))
        charset = info.charset or (meta_charset(data) if is_html else "")
        self.charset = self.charset or charset  # raw bytes in the header are probably in the first that is declared
        if is_html:
            while (tags := data.count(b"<")) > TAG_LIMIT * share and len(data) > 100:
                data = abridge(data, 0, len(data), len(data) // 2)
            return show_page(to_text(data, charset, may_guess), tags, share)
        if info.deletes_spaces and kind == PLAIN:
            data = data.replace(b" \r\n", b"").replace(b" \n", b"")
        text, links = shorten_links(normalize(to_text(data, charset, may_guess)))
        return Shown(text, (), links)

    def open(self, kind: bytes, data: bytes) -> Shown:
        """An attached message that was encoded, against RFC 2046 5.2.1. Only one, since it gets limits of its own."""
        self.may_open = False
        inner = Body(data, new_part({}, 0, kind), may_open=False).shown
        return Shown(inner.text, inner.hosts, len(inner.hosts))


def cost(part: Part) -> int:
    return part.end - part.start + PART_COST


def best_first(alternatives: Iterable[Part]) -> list[list[Part]]:
    """The parts of each option. Of two options of one kind, the later is the better (RFC 2046 5.1.4)."""
    options = [list(option) for _, option in groupby(alternatives, OPTION)]
    options.sort(key=lambda option: max([RANKS.get(part.kind, 0) for part in option]))
    return options[::-1]


def foremost(parts: list[Part]) -> list[Part]:
    """The first, the largest and the last of too many parts."""
    third = PART_LIMIT // 3
    largest = sorted(parts[third:-third], key=cost, reverse=True)[:third]
    return parts[:third] + sorted(largest, key=attrgetter("start")) + parts[-third:]
