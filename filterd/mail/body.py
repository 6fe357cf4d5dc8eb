"""What a mail program shows of a body: one alternative of each choice, links, images and the names of attachments."""

import re
from itertools import groupby, repeat
from operator import attrgetter

from filterd.mail.charset import meta_charset, to_text
from filterd.mail.decode import ENCODINGS, from_transfer_encoding
from filterd.mail.delivery import unfold_long_lines, unquote_from
from filterd.mail.fields import readable
from filterd.mail.links import shorten_links
from filterd.mail.mime import HEADING, MESSAGE, Part, new_part, parameter, walk
from filterd.mail.page import Shown, show_page
from filterd.mail.scan import abridge
from filterd.mail.text import squeeze

# The limits are for a whole message, and its parts share them. docs/reading.md lists them.
HTML_LIMIT = 3 << 20  # room for a megabyte of padding on each side of the pitch, in base64
PLAIN_LIMIT = 1 << 19
PART_LIMIT = 150  # text parts, at up to 0.15 ms each
TAG_LIMIT = 20_000  # at up to 3 us each; a long newsletter has 3,000
GUESS_LIMIT = 1 << 16  # bytes whose charset may be guessed
PART_COST = 1000  # what an empty part counts for, in bytes
HEADING_LIMIT = 300
NAME_LIMIT = 20

HTML = b"text/html"
TEXT = (b"text/", b"multipart/", b"message/", HEADING)
RANKS = {HTML: 2, b"text/plain": 1}
LOOKS_LIKE_HTML = re.compile(
    rb"<(?:!doctype|html|head|style|body|table|div|p|br|h[1-3]|font|span|img|a href)\b", re.IGNORECASE
)


class Body:
    """The parts of one message, read within the limits."""

    def __init__(self, raw: bytes, parts: list[Part], may_open: bool = True) -> None:
        inline: list[Part] = []
        attached_texts: list[Part] = []
        self.attachments: list[Part] = []
        self.raw, self.charset, self.may_open = raw, "", may_open
        for part in parts:
            is_text = part.kind.startswith(TEXT)
            if is_text and (part.kind == HEADING or part.token(b"content-disposition") != b"attachment"):
                inline.append(part)
            else:
                self.attachments.append(part)
                attached_texts += [part] if is_text else []
        self.html_only = {part.kind for part in inline} == {HTML}
        self.shown = self.choose(inline) or self.choose(attached_texts)
        # A text part with a name is shown, and is also listed as a file.
        named = [part for part in self.attachments[:NAME_LIMIT] + inline[:NAME_LIMIT] if part.name]
        self.names = [readable(part.name[:1000], part.name_charset or self.charset) for part in named[:NAME_LIMIT]]

    def choose(self, parts: list[Part]) -> list[Shown]:
        """What the parts show. Of alternatives that is the last HTML one that shows anything, or else a plain one."""
        parts = parts if len(parts) <= PART_LIMIT else foremost(parts)
        shown: list[Shown] = []
        for _, choice in groupby(parts, attrgetter("choice")):
            options = [list(option) for _, option in groupby(choice, attrgetter("option"))]
            if len(options) > 1:
                options.sort(key=lambda option: max(RANKS.get(part.kind, 0) for part in option))
            for option in reversed(options):
                found = [
                    seen for seen in map(self.show, option, repeat(parts)) if seen.text or seen.links or seen.images
                ]
                shown += found
                if any(seen.text or seen.links for seen in found):  # a tracking pixel alone shows nothing
                    break
        return shown

    def show(self, part: Part, among: list[Part]) -> Shown:
        if part.kind == HEADING:
            heading = b" ".join(part.fields.get(name, b"")[:HEADING_LIMIT] for name in (b"from", b"subject"))
            return Shown(readable(heading, self.charset))
        # Half of each limit is shared by size, and half evenly, so that a huge part cannot starve a small one.
        rivals = [cost(other) for other in among if (other.kind == HTML) == (part.kind == HTML)]
        share = (cost(part) / sum(rivals) + 1 / len(rivals)) / 2
        limit = HTML_LIMIT if part.kind == HTML else PLAIN_LIMIT
        data = abridge(self.raw, part.start, part.end, max(int(limit * share), PART_COST))
        data, encoding = unquote_from(data), part.encoding
        data = from_transfer_encoding(data, encoding) if encoding in ENCODINGS else unfold_long_lines(data)
        if part.kind in MESSAGE and self.may_open:
            return self.open(part, data)
        if part.kind == b"text/plain" and parameter(part.fields.get(b"content-type", b""), b"delsp").lower() == b"yes":
            data = data.replace(b" \r\n", b"").replace(b" \n", b"")  # RFC 3676 4.2
        is_html = part.kind == HTML or (part.kind.startswith(b"multipart/") and LOOKS_LIKE_HTML.search(data, 0, 1000))
        charset = part.charset or (meta_charset(data) if is_html else "")
        self.charset = self.charset or charset  # raw bytes in the header are probably in the first that is declared
        tags = data.count(b"<") if is_html else 0
        while tags > TAG_LIMIT * share and len(data) > 100:
            data = abridge(data, 0, len(data), len(data) // 2)
            tags = data.count(b"<")
        text = to_text(data, charset, may_guess=sum(rivals) <= GUESS_LIMIT)
        if is_html:
            return show_page(text, tags, share)
        shortened, links = shorten_links(squeeze(text))
        return Shown(shortened, links=links)

    def open(self, part: Part, data: bytes) -> Shown:
        """An attached message that was encoded, against RFC 2046 5.2.1. Only one, since it gets limits of its own."""
        self.may_open = False
        inner = Body(data, list(walk(data, new_part({}, 0, part.kind), descend=True)), may_open=False)
        hosts = tuple([host for shown in inner.shown for host in shown.hosts])
        return Shown(b" ".join(filter(None, [shown.text for shown in inner.shown])), hosts, len(hosts))


def cost(part: Part) -> int:
    return part.end - part.start + PART_COST


def foremost(parts: list[Part]) -> list[Part]:
    """The first, the largest and the last of too many parts."""
    third = PART_LIMIT // 3
    largest = sorted(parts[third:-third], key=cost, reverse=True)[:third]
    return parts[:third] + sorted(largest, key=attrgetter("start")) + parts[-third:]
