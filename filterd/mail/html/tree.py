"""Parse a page into a tree that has at most a few elements for each tag.

A browser reopens every unclosed formatting element, such as <b>, in each paragraph that follows, so that a few
thousand tags can make millions of elements. Here they get names that mean nothing to the parser, which never reopens
those. A marker stands where each end tag was, to show how far a browser would have carried the element.
"""

import re
from collections.abc import Iterable
from functools import cache

from turbohtml import Document, Element, parse

from filterd.mail.text import abridge

TAG_LIMIT = 6000  # at up to 25 us each. A long newsletter has 2,500.
FORMATTING = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"  # HTML 13.2.4.3
FORMATTING_TAG = re.compile(rf"<(/?+(?!t[dra]|[dp])(?:{FORMATTING}))(?=[\s/>])", re.ASCII | re.IGNORECASE)
PREFIX = "inline-"
SCAFFOLDING = "table", "tbody", "tr", "span", *(PREFIX + name for name in ("b", "i", "u", "em", "strong", "font"))
LINK, FONT, MARKER = PREFIX + "a", PREFIX + "font", "wbr"


def parse_page(html: str, share: float) -> Document:
    while (tags := html.count("<")) > TAG_LIMIT * share and len(html) > 200:
        data = html.encode(errors="ignore")
        html = abridge(data, 0, len(data), int(len(data) * min(TAG_LIMIT * share / tags, 0.8))).decode(errors="ignore")
    pieces = FORMATTING_TAG.split(html)
    pieces[1::2] = map(renamed, pieces[1::2])
    return parse("".join(pieces), positions=False, allow_declarative_shadow_roots=False)


def drop_scaffolding(page: Document, styled: Iterable[Element]) -> None:
    """Unwrap the elements that mean nothing without a style, which are half of a page. Cells still part the words."""
    for element in styled:
        if element.tag in SCAFFOLDING:
            element.attrs[PREFIX] = ""
    page.strip_tags(f":is({','.join(SCAFFOLDING)}):not([{PREFIX}])")
    if page.root:
        page.root.normalize()


@cache
def renamed(opening: str) -> str:
    name = PREFIX + opening.lower().lstrip("/")
    if opening.startswith("/"):
        return f"<{MARKER} ends={name} /></{name}"
    return f"</{LINK}><{LINK}" if name == LINK else f"<{name}"  # a link ends the link that it is in
