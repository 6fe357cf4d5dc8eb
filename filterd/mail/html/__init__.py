"""What a browser shows of an HTML page, and what it seems to hide, in one walk over its elements.

Nothing is laid out here, so what seems hidden is only a guess. Such text is kept apart, where it can count for spam
but never for ham, and so is all text of which there is any doubt. It is divided into passages by the styles that hid
it, so that a pitch which was taken for hidden is not diluted by padding which really is.
"""

import re
from collections import defaultdict

from turbohtml import Element, Node, Text, unescape

from filterd.mail.excerpt import Shown
from filterd.mail.html.style import DEFAULTS, SMALLEST, ComputedStyle, cascade, compute
from filterd.mail.html.tree import LINK, MARKER, PREFIX, TAG_LIMIT, drop_scaffolding, parse_page
from filterd.mail.links import host, is_misleading, shorten_links
from filterd.mail.text import normalize

BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd details div dl dt fieldset figcaption figure"  # noqa: SIM905
    " footer form h1 h2 h3 h4 h5 h6 header hr img legend li main nav ol option p pre section summary table td textarea"
    " th ul".split()
)
FIELDS = ("input", "textarea", "option", "optgroup", "iframe")  # these show an attribute
SPECIAL = frozenset([LINK, MARKER, "area", "img", "style", "script", "title", *FIELDS])
DEEPEST = 600  # calls. The parser nests 512 deep, and Python allows 1,000.
# Text that a style sheet adds to the page.
GENERATED = re.compile(r""":(?i:(?<=content:)|(?<=quotes:)|(?<=-type:)|(?<=\s:))((?>\s*+["'][^"'\n]*+.)++)""")
TEXT_RUN = re.compile(r"(<[^<>]*+>)\s*+([^<]{3,}+)")
Words = list[str]


class Page:
    def __init__(self, html: str, share: float, shown: Shown) -> None:
        """Add the page to what is shown. `share` is its part of the limits on a message."""
        self.shown, self.words = shown, Words()
        self.passages: dict[object, Words] = defaultdict(list)
        self.unclosed = ""  # a formatting element that hides text, and whose end tag is still to come
        tree = parse_page(html, share)
        self.declared = cascade(tree, len(html), share)
        drop_scaffolding(tree, filter(self.declared.get, self.declared))
        self.walk(tree, ComputedStyle(), self.words, None, 0)
        if html.count("<") > TAG_LIMIT * share:  # the tree lacks some text, so all of it is also kept as in doubt
            for _, run in zip(range(int(share * 20_000)), TEXT_RUN.finditer(html, 0, int(share * 2**20)), strict=False):
                self.passages[len(run[1]) % 50].append(unescape(run[2]) + " ")  # like tags share one of a few passages
        texts = ["".join(pieces).strip() for pieces in (self.words, *self.passages.values())]
        text, *hidden = [shorten_links(normalize(text))[0] if text else b"" for text in texts]
        self.shown.texts.append(text)
        self.shown.hidden += filter(None, hidden)

    def walk(self, parent: Node, inherited: ComputedStyle, words: Words, faint: Words | None, depth: int) -> None:
        """Add what `parent` holds to `words`. If its own text is too faint to read, that goes to `faint`."""
        for node in parent if depth < DEEPEST else ():
            if type(node) is Text:
                if (text := node.data).isspace():
                    words.append(" ")
                elif faint is not None or self.unclosed:
                    (self.passages[self.unclosed] if faint is None or self.unclosed else faint).append(text + " ")
                    words.append(" " * (inherited.font_size >= SMALLEST))
                else:
                    words.append(text)
            elif type(node) is Element:
                tag, style, into, fainter, outer = node.tag, inherited, words, faint, self.unclosed
                is_block = tag in BLOCKS
                if (declared := self.declared.get(node)) or tag in DEFAULTS:
                    style = compute(inherited, DEFAULTS.get(tag, ()) + (declared or ()))
                    is_block, fainter = is_block or style.is_block, self.passage(node) if style.is_faint else None
                    if style.is_gone or (style.is_clipped and (is_block or style.may_be_displayed)):
                        into, is_block = self.passage(node), True
                    if tag.startswith(PREFIX) and (into is not words or (style.is_faint and faint is None)):
                        last = node[-1] if len(node) else None
                        self.unclosed = outer if type(last) is Element and last.attr("ends") == tag else tag
                if is_block:
                    into.append(" ")
                (self.special if tag in SPECIAL else self.walk)(node, style, into, fainter, depth + 1)
                if is_block:
                    into.append(" ")
                    self.unclosed = outer if tag in ("td", "th") else self.unclosed
            elif len(node):  # the content of a template
                self.walk(node, inherited, words, faint, depth + 1)
        if depth >= DEEPEST:
            self.passages[None].append(parent.text)

    def special(self, node: Element, style: ComputedStyle, words: Words, faint: Words | None, depth: int) -> None:
        tag, start, images, is_shown = node.tag, len(words), self.shown.images, words is self.words
        if tag == MARKER and node.attr("ends") == self.unclosed:
            self.unclosed = ""
        elif tag == "img":
            text = node.attr("alt") or ""
            is_odd = style.is_faint or len(text) > 200 or node.attr("width") in ("0", "1")
            (self.passage(node) if text and is_odd else words).append(text + " ")
            self.shown.images += is_shown
        elif tag in ("style", "script", "title") and not style.may_be_displayed:
            words.append("".join(GENERATED.findall(node.text, 0, 1 << 16)).replace('"', " ").replace("'", " "))
        else:
            if tag in FIELDS and node.attr("type") != "hidden":
                names = ("value", "alt", "placeholder") if tag == "input" else ("label", "placeholder", "srcdoc")
                self.passage(node).extend(f"{node.attr(name) or ''} " for name in names)
            if tag != "iframe":
                self.walk(node, style, words, faint, depth + 1)
        if tag in (LINK, "area") and is_shown and (target := host(node.attr("href") or "")):
            label = "".join([word[:500] for word in words[start : start + 20]]).strip()
            if label or tag == "area" or self.shown.images > images:
                self.shown.hosts.append(target)
                self.shown.misleading_links += is_misleading(label, target)

    def passage(self, node: Element) -> Words:
        """Elements that are styled alike share one."""
        return self.passages[node.tag, self.declared.get(node), node.attr("style"), node.attr("class")]
