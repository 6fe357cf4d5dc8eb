"""What a browser shows of an HTML page, and what it seems to hide, in one walk over its elements.

Nothing is laid out here, so what seems hidden is only a guess. Such text is kept apart, where it can count for spam
but never for ham, and so is all text of which there is any doubt. It is divided into passages by the styles that hid
it, so that a pitch which was taken for hidden is not diluted by padding which really is.
"""

import re
from collections import defaultdict

from turbohtml import Element, Node, Text, unescape

from filterd.mail.excerpt import Shown
from filterd.mail.html.css import strings
from filterd.mail.html.sheets import rules_of
from filterd.mail.html.style import DEFAULTS, NOTHING, SMALLEST, ComputedStyle, InlineStyles, cascade, compute
from filterd.mail.html.tree import drop_scaffolding, parse_page
from filterd.mail.links import host, is_misleading, shorten_links
from filterd.mail.text import normalize

FIELDS = ("input", "textarea", "option", "optgroup", "iframe")  # these show an attribute
SPECIAL = frozenset(["a", "area", "img", "style", "script", "title", *FIELDS])
DEEPEST = 600  # calls. The parser nests 512 deep, and Python allows 1,000.
TEXT_RUN = re.compile(r"(<[^<>]*+>)\s*+([^<]{3,}+)")
Words = list[str]


class Page:
    def __init__(self, html: str, share: float, shown: Shown) -> None:
        """Add the page to what is shown. `share` is its part of the limits on a message."""
        self.shown, self.words, self.inline = shown, Words(), InlineStyles(share)
        self.passages: dict[object, Words] = defaultdict(list)
        tree, size, is_whole = parse_page(html, share)
        self.declared = cascade(tree, rules := rules_of(tree, share), size, share)
        quoted = {name for _, declared, _ in rules for key, names in declared if key == "attr" for name in names}
        for name in sorted(quoted)[:10]:
            self.passages[name] = [f"{each.attr(name)} " for each in tree.select(f"[{name}]")]
        drop_scaffolding(tree, list(self.declared))
        self.walk(tree, ComputedStyle(), self.words, None, 0)
        if not is_whole:  # the tree lacks some text, so all of it is also kept as in doubt
            for _, run in zip(range(int(share * 20_000)), TEXT_RUN.finditer(html), strict=False):
                self.passages[len(run[1]) % 50].append(unescape(run[2]) + " ")  # like tags share one of a few passages
        texts = ["".join(self.words), *filter(str.strip, map("".join, self.passages.values()))]
        text, *hidden = [shorten_links(normalize(text))[0] for text in texts]
        shown.texts.append(text)
        shown.hidden += filter(None, hidden)

    def walk(self, parent: Node, inherited: ComputedStyle, words: Words, faint: Words | None, depth: int) -> None:
        """Add what `parent` holds to `words`. If its own text is too faint to read, that goes to `faint`."""
        if depth > DEEPEST:
            self.passages[None].append(parent.text)
        for node in parent if depth <= DEEPEST else ():
            if type(node) is Text:
                if (text := node.data).isspace():
                    words.append(" ")
                elif faint is None:
                    words.append(text)
                else:
                    faint.append(text + " ")
                    words.append(" " * (inherited.font_size >= SMALLEST))
            elif type(node) is Element:
                tag, declared, inline = node.tag, self.declared.get(node, NOTHING), self.inline[node.attr("style")]
                style = compute(inherited, DEFAULTS.get(tag, NOTHING), declared, inline)
                into, fainter = self.passage(node) if style.is_gone else words, None
                if style.is_faint:
                    fainter = self.passage(node) if inline or declared or faint is None else faint
                if style.has_strings:
                    self.passage(node).append(strings(node.attr("style") or ""))
                if style.is_block:
                    into.append(" ")
                if tag in SPECIAL:
                    self.special(node, style, into, fainter, depth + 2)
                else:
                    self.walk(node, style, into, fainter, depth + 1)
                if style.is_block:
                    into.append(" ")
            elif len(node):  # the content of a template
                self.walk(node, inherited, words, faint, depth + 1)

    def special(self, node: Element, style: ComputedStyle, words: Words, faint: Words | None, depth: int) -> None:
        tag, start, images, is_shown = node.tag, len(words), self.shown.images, words is self.words
        if tag == "img":
            if text := (alt := node.attr("alt")) or node.attr("title"):
                is_odd = not alt or style.is_faint or len(text) > 200 or node.attr("width") in ("0", "1", "2")
                (self.passage(node) if is_odd else words).append(text + " ")
            self.shown.images += is_shown
        elif tag in ("style", "script", "title") and not style.may_be_displayed:
            words.append(f" {strings(node.text)} " if tag == "style" else "")
        else:
            if tag in FIELDS and node.attr("type") != "hidden":
                names = ("value", "alt", "placeholder") if tag == "input" else ("label", "placeholder", "srcdoc")
                self.passage(node).extend(f"{node.attr(name) or ''} " for name in names)
            if tag != "iframe":
                self.walk(node, style, words, faint, depth)
        if tag in ("a", "area") and is_shown and (target := host(node.attr("href") or "")):
            label = "".join([word[:500] for word in words[start : start + 20]]).strip()
            if label or tag == "area" or self.shown.images > images:
                self.shown.hosts.append(target)
                self.shown.misleading_links += is_misleading(label, target)

    def passage(self, node: Element) -> Words:
        """Elements that are styled alike share one."""
        return self.passages[node.tag, self.declared.get(node), node.attr("style"), node.attr("class")]
