"""Take out of a page what its styles hide from a reader. In doubt, text stays."""

from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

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


class Look(NamedTuple):
    """What an element passes on to those in it."""

    is_tiny: object
    is_invisible: object
    colour: object
    background: object
    hides_text: bool


PAGE = Look(None, None, css.BLACK, css.WHITE, False)
Layer = tuple[list[Element], list[Declarations]]  # elements, and what one source declares for each


def remove_hidden(page: Document, tags: int, share: float) -> None:
    layers = [*attributes(page), *rules(page, tags, share), inline_styles(page, share)]
    if not may_hide(set().union(*{declared for _, each in layers for declared in each})):
        return
    declared = cascade([*(to_all(page.select(selector), default) for selector, default in DEFAULTS.items()), *layers])
    looks: dict[Node | None, Look] = {page: PAGE}
    for element in page.select("*"):
        look = looks.get(element.parent)
        if look and (own := declared.get(element)):
            look = applied(look, own)
            if not look and element.tag in ("html", "body"):  # webmail puts the content in a page of its own
                look = PAGE
            elif not look:
                element.extract()
        if look:
            looks[element] = look
            if look.hides_text:
                blank(element, look)


def may_hide(declared: set[Declaration]) -> bool:
    colours: list[css.Colour] = [css.BLACK]
    backgrounds: list[css.Colour] = [css.WHITE]
    for name, value in declared:
        if value is True or value == css.CLEAR:
            return True
        if isinstance(value, tuple):
            (colours if name.endswith("color") else backgrounds).append(value)
    return (
        len(colours) * len(backgrounds) > 200  # quicker, then, to look at the elements
        or any(css.alike(colour, background) for colour in colours for background in backgrounds)
    )


def cascade(layers: list[Layer]) -> dict[Element, Declarations]:
    """The declarations for each element, weakest first."""
    declared: dict[Element, Declarations] = {}
    for elements, each in layers:
        for element, more in zip(elements, each, strict=True):
            both = declared.get(element, ()) + more
            declared[element] = both if len(both) <= css.DECLARATIONS else tuple(dict(both).items())
    return declared


@lru_cache(4096)
def applied(inherited: Look, declared: Declarations) -> Look | None:
    """How an element looks, or None if it is hidden with all that it holds."""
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
    tiny, invisible = has("font-size", inherited.is_tiny), has("visibility", inherited.is_invisible)
    colour = has("color", inherited.colour)
    background = None if "backdrop" in style else has("background", inherited.background)
    lost = background is not None and (colour == css.CLEAR or css.alike(colour, background))
    return Look(tiny, invisible, colour, background, bool(tiny or invisible or lost))


def blank(element: Element, look: Look) -> None:
    """Remove the element's own text, but not the gap that it leaves. What is nested in it may be visible again."""
    if look.is_invisible and element.tag == "img":
        element.extract()
    for child in element:
        if type(child) is Text and (text := child.data.strip(" \t\r\n")):
            child.data = "" if look.is_tiny and not text.isspace() else " "


def to_all(elements: list[Element], declared: Declarations) -> Layer:
    return elements, [declared] * len(elements)


def attributes(page: Document) -> list[Layer]:
    layers = [to_all(page.select("[hidden]"), (("display", True),))]
    for selector, attribute, name in ATTRIBUTES:
        elements = page.select(selector)
        layers.append((elements, [css.declarations(f"{name}:{element.attr(attribute)}") for element in elements]))
    return layers


def inline_styles(page: Document, share: float) -> Layer:
    elements = page.select("[style]")
    styles = [element.attr("style") or "" for element in elements]
    distinct, room = dict.fromkeys(styles, UNKNOWN), INLINE_LIMIT * share
    for style in distinct:
        if (room := room - len(style)) >= 0:
            distinct[style] = css.declarations(style)
    return elements, list(map(distinct.__getitem__, styles))


def rules(page: Document, tags: int, share: float) -> list[Layer]:
    """The rules of the page's style sheets, weakest first. Past a limit, they hide nothing."""
    styles = page.select("style:not(template *)")
    sheet = "".join([f"@media {style.attr('media') or 'all'}{{{style.text}}}" for style in styles])
    if not sheet:
        return []
    half = int(SHEET_LIMIT * share) // 2 + 1
    if len(sheet) > 2 * half:
        sheet = sheet[:half] + "}" + sheet[-half:]
    limit = int(MATCH_LIMIT * share) // (tags + 500)
    found = sorted(islice(css.rules(sheet), limit + 1), key=itemgetter(0))
    layers, styled = [], 0
    for _, selector, declared in found:
        layers.append(to_all(page.select(selector), declared))
        styled += len(layers[-1][0])
        if styled > STYLED_LIMIT * share or len(found) > limit:
            return [to_all(page.select("[class], [id]"), UNKNOWN)]
    return layers
