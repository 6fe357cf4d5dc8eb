"""The cascade, and what an element inherits."""

import re
from collections.abc import Iterator
from functools import lru_cache

import webcolors
from msgspec import Struct
from turbohtml import Document, Element

from filterd.mail.html import css, sheets
from filterd.mail.html.css import Colour, Declarations, declarations
from filterd.mail.html.tree import FONT, LINK

# The limits are for a whole message. Past one, the text that the remaining styles might hide is in doubt.
CSS_LIMIT = 1 << 16  # characters in style sheets, and again in distinct style attributes
WORK_LIMIT = 60_000_000  # in matching rules, in units that take up to a nanosecond
FAINTEST = 30  # of 255. Small print in #ddd on white is legible, and in #eee it is not.
SMALLEST = 4.5  # pixels
DOUBT: Declarations = (("gone", True),)
UNSHOWN = "style script title template noembed noframes datalist rp noscript video audio canvas object meter progress"
DEFAULTS = {  # what a browser says before any style does
    **dict.fromkeys(f"{UNSHOWN} select input iframe math defs".split(), DOUBT),
    **dict.fromkeys(["details", "svg", "text"], declarations("visibility:hidden")),
    "summary": declarations("visibility:visible"),
    "button": declarations("font-size:13px;color:#000;background:#eee"),
}
SPECIFICITY = [re.compile(kind) for kind in ("#", r"[.\[:]", r"(?i)(?<![^\s>+~])[a-z]")]
Match = tuple[tuple[int, ...], list[Element], Declarations]


class ComputedStyle(Struct, frozen=True, cache_hash=True, gc=False):
    font_size: float = 16
    colour: Colour = css.BLACK
    background: Colour | None = css.WHITE
    opacity: float = 1
    is_invisible: bool = False
    is_faint: bool = False  # its own text cannot be made out
    is_gone: bool = False  # with all that it holds. This and those below are not inherited.
    is_clipped: bool = False  # the same, if it is a block
    is_block: bool = False
    may_be_displayed: bool = False  # even if it is of a kind that is not


def cascade(page: Document, size: int, share: float) -> dict[Element, Declarations]:
    """The declarations for each element that has any, weakest first."""
    declared = dict.fromkeys(page.select(f"{LINK}[href]"), declarations("color:#00e"))
    declared |= dict.fromkeys(page.select("[hidden], [popover], dialog:not([open])"), declarations("display:none"))
    for element in page.select(f"{FONT}, body, [bgcolor]:is(table, tbody, tr, td, th)"):
        colour, size_given = element.attr("text" if element.tag == "body" else "color"), element.attr("size")
        more = presentation(element.tag, (colour or "")[:30], (element.attr("bgcolor") or "")[:30], bool(size_given))
        declared[element] = declared.get(element, ()) + more
    for _, elements, more in sorted(matched_rules(page, size, share), key=lambda rule: rule[0]):
        for element in elements:
            both = declared.get(element, ()) + more
            declared[element] = both if len(both) < 20 else tuple(dict(both).items())
    parsed, room = dict[str, Declarations](), CSS_LIMIT * share
    for element in page.select("[style]"):
        if (style := element.attr("style") or "") not in parsed:
            parsed[style] = declarations(style) if (room := room - len(style)) > 0 else DOUBT
        if parsed[style]:
            declared[element] = declared.get(element, ()) + parsed[style]
    return declared


@lru_cache(256)
def presentation(tag: str, colour: str, background: str, has_size: bool) -> Declarations:
    """What an element's attributes say. Any word is a colour there (HTML 2.3.6), and no size is too small to read."""
    given = {"color": colour * (tag in (FONT, "body")), "background": background * (tag != FONT)}
    words = {name: word for name, value in given.items() if (word := value.strip().lower()) not in ("", "transparent")}
    colours = [(name, (*webcolors.html5_parse_legacy_color(word), 1)) for name, word in words.items()]
    return *colours, *declarations("font-size:small" * (has_size and tag == FONT))


def matched_rules(page: Document, size: int, share: float) -> Iterator[Match]:
    """The specificity, elements and declarations of each rule. A rule that is in doubt may hide, and never reveals."""
    if not (styles := page.select("style")):
        return
    room, matcher = int(CSS_LIMIT * share), sheets.Matcher(page, size, WORK_LIMIT * share)
    for style in styles[: CSS_LIMIT // 100]:
        condition = f"@media {style.attr('media') or ''}" if style.attr("type") in (None, "", "text/css") else "@"
        sheet = style.text[:room] if room > 0 and not style.closest("template") else ""
        room -= len(sheet) + 100
        for selectors, more, is_sure in sheets.rules(sheet, condition[:99]):
            if not is_sure:
                alone = compute(ComputedStyle(), more)
                more = DOUBT if alone.is_faint or alone.is_gone or alone.is_clipped else (("doubt", True),)
            for selector in selectors if matcher.work > 0 else ():
                elements = matcher.select(selector)
                matcher.work -= len(elements) * len(more) * 2000
                if elements and matcher.work > 0:
                    yield tuple(len(kind.findall(selector)) for kind in SPECIFICITY), elements, more
    if room <= 0 or matcher.work <= 0:
        yield (), page.select("[class], [id]"), DOUBT


@lru_cache(4096)
def compute(parent: ComputedStyle, declared: Declarations) -> ComputedStyle:
    has = (dict(declared) | {name[1:]: value for name, value in declared if name[0] == "!"}).get
    pixels, ems = has("font-size", (0, 1))
    font_size = pixels + ems * parent.font_size
    colour = has("-webkit-text-fill-color") or has("color") or parent.colour
    under = parent.background
    if (background := has("background", under)) and (cover := background[3]) < 1:
        background = under and (*(background[at] * cover + under[at] * (1 - cover) for at in range(3)), 1)
    contrast = max([abs(colour[at] - background[at]) for at in range(3)]) * colour[3] if background else 0
    opacity, is_invisible = parent.opacity * has("opacity", 1), has("visibility", parent.is_invisible)
    is_faint = is_invisible or font_size < SMALLEST or contrast * opacity < FAINTEST
    is_gone = has("gone") or has("opacity") == 0 or has("display") == "none"
    is_clipped = bool(has("indented") or (has("small") and has("clipped")))
    box = has("floating") or has("display") == "block", has("doubt") or has("display", "none") != "none"
    return ComputedStyle(font_size, colour, background, opacity, is_invisible, is_faint, is_gone, is_clipped, *box)
