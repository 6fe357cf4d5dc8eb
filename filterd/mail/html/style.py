"""The cascade, and what an element inherits."""

import re
from collections.abc import Iterator
from functools import lru_cache

import webcolors
from msgspec import Struct
from turbohtml import Document, Element

from filterd.mail.html import css
from filterd.mail.html.css import Colour, Declarations, declarations
from filterd.mail.html.sheets import CSS_LIMIT, NAMED, Matcher, Rule

WORK_LIMIT = 60_000_000  # in matching the rules of a message, in units that take up to a nanosecond
FAINTEST = 30  # of 255. Small print in #ddd on white is legible, and in #eee it is not.
SMALLEST = 4.5  # pixels
NOTHING, DOUBT, BLOCK = Declarations(), frozenset({("gone", True)}), frozenset({("block", True)})
BLOCKS = """address article aside blockquote body br caption center dd dialog div dl dt fieldset figcaption figure
footer form h1 h2 h3 h4 h5 h6 header hr img legend li main nav ol option p pre section table td textarea th ul"""
UNSHOWN = "style script title template noembed noframes datalist rp noscript video audio canvas object meter progress"
DEFAULTS = {  # what a browser says before any style does
    **dict.fromkeys(BLOCKS.split(), BLOCK),
    **dict.fromkeys(f"{UNSHOWN} select input iframe math defs".split(), DOUBT),
    **dict.fromkeys(["details", "svg", "text"], declarations("visibility:hidden")),
    "summary": declarations("visibility:visible") | BLOCK,
    "button": declarations("font-size:13px;color:#000;background:#eee") | BLOCK,
    "mark": declarations("color:#000;background:#ff0"),
    "a": declarations("color:#00e"),
}
remembered = lru_cache(4096)(declarations)  # the next message may have the same template
SPECIFICITY = [re.compile(kind) for kind in ("#", r"[.\[:]", r"(?i)(?<![^\s>+~])[a-z]")]
Match = tuple[list[int], list[Element], Declarations]


class ComputedStyle(Struct, frozen=True, cache_hash=True, gc=False):
    font_size: float = 16
    colour: Colour = css.BLACK
    background: Colour | None = css.WHITE
    opacity: float = 1
    is_invisible: bool = False
    is_faint: bool = False  # its own text cannot be made out
    is_gone: bool = False  # with all that it holds. This and those below are not inherited.
    is_block: bool = False
    may_be_displayed: bool = False  # even if it is of a kind that is not
    has_strings: bool = False  # which its style may add to the page


class InlineStyles(dict[str | None, Declarations]):
    """What each `style` attribute declares. Past the limit, the text that a new one might hide is in doubt."""

    def __init__(self, share: float) -> None:
        self[None], self.room = NOTHING, CSS_LIMIT * share

    def __missing__(self, style: str) -> Declarations:
        self.room -= len(style)
        parse = remembered if len(style) < 1000 else declarations
        return self.setdefault(style, parse(style) if self.room > 0 else DOUBT)


def cascade(page: Document, rules: list[Rule], size: int, share: float) -> dict[Element, Declarations]:
    """What attributes and style sheets declare, for each element of which they say anything."""
    declared: dict[Element, Declarations] = {}
    for element in page.select("font, body, [bgcolor]:is(table, tbody, tr, td, th, marquee)"):
        colour = element.attr("text" if (tag := element.tag) == "body" else "color") or ""
        if more := presentation(tag, colour[:30], (element.attr("bgcolor") or "")[:30], bool(element.attr("size"))):
            declared[element] = more
        if tag == "body" and (colour := element.attr("link") or ""):
            declared |= dict.fromkeys(page.select("a"), presentation(tag, colour[:30], "", False))
    matches: list[Match] = [
        ([], page.select("a:not([href])"), remembered("color:inherit")),
        ([], page.select("[hidden], [popover], dialog:not([open])"), remembered("display:none")),
        *sorted(matched_rules(page, rules, size, share) if rules else (), key=lambda match: match[0]),
    ]
    for _, elements, more in matches:
        for element in elements:
            declared[element] = overlaid(declared[element], more) if element in declared else more
    return declared


@lru_cache(1024)
def overlaid(*blocks: Declarations) -> Declarations:
    return frozenset({name: value for block in blocks for name, value in block}.items())


@lru_cache(256)
def presentation(tag: str, colour: str, background: str, has_size: bool) -> Declarations:
    """What an element's attributes say. Any word is a colour there (HTML 2.3.6), and no size is too small to read."""
    given = {"color": colour * (tag in ("font", "body")), "background": background * (tag != "font")}
    words = {name: word for name, value in given.items() if (word := value.strip().lower()) not in ("", "transparent")}
    colours = {(name, (*webcolors.html5_parse_legacy_color(word), 1)) for name, word in words.items()}
    return remembered("font-size:small" * (has_size and tag == "font")) | colours


def matched_rules(page: Document, rules: list[Rule], size: int, share: float) -> Iterator[Match]:
    """The specificity, elements and declarations of each rule. A rule that is in doubt may hide, and never reveals."""
    matcher = Matcher(page, size, WORK_LIMIT * share)
    for selectors, more, is_sure in rules:
        if not is_sure:
            alone = compute(ComputedStyle(), BLOCK, more)
            more = DOUBT if alone.is_faint or alone.is_gone else frozenset({("doubt", True)})
        for selector in selectors if matcher.work > 0 else ():
            elements = matcher.select(selector)
            matcher.work -= len(elements) * len(more) * 2000
            if elements and matcher.work > 0:
                yield [len(kind.findall(selector)) for kind in SPECIFICITY], elements, more
    if matcher.work <= 0:
        yield [], page.select(NAMED), DOUBT


@lru_cache(8192)
def compute(parent: ComputedStyle, *blocks: Declarations) -> ComputedStyle:
    """The weakest block comes first."""
    values = dict(overlaid(*blocks))
    has = (values | {name[1:]: value for name, value in values.items() if name[0] == "!"}).get
    pixels, ems = has("font-size", (0, 1))
    font_size = pixels + ems * parent.font_size
    colour = has("-webkit-text-fill-color") or has("color") or parent.colour
    under = parent.background
    if (background := has("background", under)) and (cover := background[3]) < 1:
        background = under and (*(background[at] * cover + under[at] * (1 - cover) for at in range(3)), 1)
    contrast = max([abs(colour[at] - background[at]) for at in range(3)]) * colour[3] if background else 0
    opacity, is_invisible = parent.opacity * has("opacity", 1), has("visibility", parent.is_invisible)
    is_faint = is_invisible or font_size < SMALLEST or contrast * opacity < FAINTEST
    is_block, displayed = has("block") or has("display") == "block", has("doubt") or has("display", "none") != "none"
    is_clipped = (is_block or displayed) and (has("indented") or (has("small") and has("clipped")))
    is_gone = has("gone") or has("opacity") == 0 or has("display") == "none" or is_clipped
    box = map(bool, (is_gone, is_block or is_gone, displayed, has("strings")))
    return ComputedStyle(font_size, colour, background, opacity, is_invisible, is_faint, *box)
