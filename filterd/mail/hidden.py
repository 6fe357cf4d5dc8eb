"""Take out of a page what its styles hide from a reader. In doubt, text stays."""

from collections import defaultdict
from functools import lru_cache
from itertools import islice
from operator import itemgetter

from turbohtml import Document, Element, Node, Text

from filterd.mail import css
from filterd.mail.css import Declaration, Declarations

SHEET_LIMIT = 1 << 17  # the largest newsletter templates have 30 KB
MATCH_LIMIT = 2_000_000  # rules times tags, at 10 ns each
INLINE_LIMIT = 1 << 17  # characters in distinct style attributes, at up to 0.5 us each
STYLED_LIMIT = 20_000  # elements that rules select
UNKNOWN: Declarations = tuple((name, None) for name in ("display", "visibility", "font-size", "color", "background"))

# What browsers and attributes say before any style does. Without a doctype, a table inherits no font.
DEFAULTS: dict[str, Declarations] = {
    "a[href]": (("color", None),),
    "table": (("font-size", None), ("color", None)),
    "font[size]": (("font-size", None),),
    "[background]": (("backdrop", False),),
    "button, mark": UNKNOWN,
}
ATTRIBUTES = (
    ("[bgcolor]", "bgcolor", "background"),
    ("font[color]", "color", "color"),
    ("body[text]", "text", "color"),
)

Look = tuple[object, object, object, object]  # what an element inherits: tiny, invisible, colour, background
PAGE: Look = (None, None, css.BLACK, css.WHITE)


def remove_hidden(page: Document, tags: int, share: float) -> None:
    declared = cascade(page, tags, share)
    if not may_hide(set().union(*set(declared.values()))):
        return
    for selector, default in DEFAULTS.items():
        for element in page.select(selector):
            declared[element] = default + declared[element]
    looks: dict[Node | None, tuple[Look, bool] | None] = {page: (PAGE, False)}
    for element in page.select("*"):
        look = looks.get(element.parent)
        if look and element in declared:
            look = applied(look[0], declared[element])
            if not look and element.tag in ("html", "body"):  # webmail puts the content in a page of its own
                look = (PAGE, False)
            elif not look:
                element.extract()
        if look:
            looks[element] = look
            if look[1]:
                blank(element, invisible=bool(look[0][1]), has_width=not look[0][0])


def may_hide(declared: set[Declaration]) -> bool:
    colours = [css.BLACK, *[value for name, value in declared if name.endswith("color")]]
    backgrounds = [css.WHITE, *[value for name, value in declared if name.endswith("background")]]
    return (
        any(value is True or value == css.CLEAR for _, value in declared)
        or len(colours) * len(backgrounds) > 200  # quicker, then, to look at the elements
        or any(css.alike(colour, background) for colour in colours for background in backgrounds)
    )


def blank(element: Element, invisible: bool, has_width: bool) -> None:
    """Remove the element's own text, but not the gap that it leaves. What is nested in it may be visible again."""
    if invisible and element.tag == "img":
        element.extract()
    for child in element.children:
        if isinstance(child, Text):
            child.data = " " if has_width or child.data.isspace() else ""


@lru_cache(4096)
def applied(inherited: Look, declared: Declarations) -> tuple[Look, bool] | None:
    """How an element looks and whether its text is hidden, or None if it is hidden with all that it holds."""
    style = dict(declared)
    for name, value in declared:
        if name[0] == "!":
            style[name[1:]] = value
    has = style.get
    if has("display") or has("opacity") or has("transform") or has("text-indent") or has("margin-left"):
        return None
    if has("overflow") and (has("height") or has("max-height") or has("width") or has("max-width")):
        return None
    if has("position") and (has("left") or has("top") or has("clip")):
        return None
    tiny, invisible = has("font-size", inherited[0]), has("visibility", inherited[1])
    colour, background = has("color", inherited[2]), None if "backdrop" in style else has("background", inherited[3])
    lost = background is not None and (colour == css.CLEAR or css.alike(colour, background))
    return (tiny, invisible, colour, background), bool(tiny or invisible or lost)


def cascade(page: Document, tags: int, share: float) -> defaultdict[Element, Declarations]:
    """The declarations for each element that has any, weakest first."""
    declared: defaultdict[Element, Declarations] = defaultdict(tuple)
    for element in page.select("[hidden]"):
        declared[element] = (("display", True),)
    for selector, attribute, name in ATTRIBUTES:
        for element in page.select(selector):
            declared[element] += css.declarations(f"{name}:{element.attr(attribute)}")
    for elements, rule in matches(page, tags, share):
        for element in elements:
            both = declared[element] = declared[element] + rule
            if len(both) > css.DECLARATIONS:  # only the last of each name counts
                declared[element] = tuple(dict(both).items())
    styles: dict[str, Declarations] = {}
    room = INLINE_LIMIT * share
    for element in page.select("[style]"):
        style = element.attr("style") or ""
        if style not in styles:
            room -= len(style)
            styles[style] = css.declarations(style) if room >= 0 else UNKNOWN
        if styles[style]:
            declared[element] += styles[style]
    return declared


def matches(page: Document, tags: int, share: float) -> list[tuple[list[Element], Declarations]]:
    """The rules of the page's style sheets with what they select, weakest first. Past a limit, they hide nothing."""
    sheet = "".join([f"@media {style.attr('media') or 'all'}{{{style.text}}}" for style in page.select("style")])
    if not sheet:
        return []
    half = int(SHEET_LIMIT * share) // 2 + 1
    if len(sheet) > 2 * half:
        sheet = sheet[:half] + "}" + sheet[-half:]
    limit = int(MATCH_LIMIT * share) // (tags + 500)
    rules = sorted(islice(css.rules(sheet), limit + 1), key=itemgetter(0))
    found, styled = [], 0
    for _, selector, rule in rules:
        found.append((page.select(selector), rule))
        styled += len(found[-1][0])
        if styled > STYLED_LIMIT * share or len(rules) > limit:
            return [(page.select("[class], [id]"), UNKNOWN)]
    return found
