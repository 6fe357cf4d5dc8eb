"""The little of CSS that decides whether text can be seen. What is not understood counts as visible."""

import re
from collections.abc import Iterator
from functools import lru_cache

Colour = tuple[int, ...]  # red, green and blue
# True helps to hide, a colour is a colour, and None does neither. A name that starts with "!" is marked !important.
Declaration = tuple[str, Colour | bool | None]
Declarations = tuple[Declaration, ...]
Rule = tuple[tuple[int, int, bool], str, Declarations]  # its specificity, its selector and what it declares

WHITE, BLACK, CLEAR = (255, 255, 255), (0, 0, 0), ()
NAMED = {  # the colours of HTML 4, and the shades of white
    "black": "000", "silver": "c0c0c0", "gray": "808080", "grey": "808080", "white": "fff", "maroon": "800000",
    "red": "f00", "purple": "800080", "fuchsia": "f0f", "green": "008000", "lime": "0f0", "olive": "808000",
    "yellow": "ff0", "navy": "000080", "blue": "00f", "teal": "008080", "aqua": "0ff", "snow": "fffafa",
    "ivory": "fffff0", "azure": "f0ffff", "ghostwhite": "f8f8ff", "floralwhite": "fffaf0", "whitesmoke": "f5f5f5",
}  # fmt: skip
INHERITED = ("inherit", "unset")
EVERY_SCREEN = {"@media all", "@media screen", "@media only screen"}
DECLARATIONS = 40  # the most that count in one style

COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
DECLARATION = re.compile(
    r";\s*+((?:display|visibility|opacity|font(?:-size)?|color|background(?:-color|-image)?|(?:max-)?(?:height|width)"
    r"|overflow(?:-[xy])?|position|left|top|text-indent|margin-left|clip|transform|text-shadow)\s{0,99}+:[^;]{0,200}+)"
)
LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}))([a-z%]*)")
FONT_SIZE = re.compile(r"(?<!\S)(?:0(?![\w.])|[\d.]{1,9}[a-z%]+)")
HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")
RGB = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})(?:[\s,/]+([\d.]+%?))?\s*\)")
BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
LAST_COMPOUND = re.compile(r"(?:[A-Za-z][A-Za-z0-9]*+|\*)?(?:[.#]-?[A-Za-z_][\w-]*+){0,4}", re.ASCII)
CLASS_TEST = re.compile(r"""\[class~?=["']?([\w-]++)["']?\]""")
COMBINATOR = re.compile(r"[\s>+~]")
QUALIFIER = re.compile(r"\[[^\[\]]*+\]|\([^()]*+\)|::?[\w-]++")


def declarations(style: str) -> Declarations:
    """What a style says about visibility.

    >>> declarations("margin:0; FONT-SIZE : 0px; color:#fff !important")
    (('font-size', True), ('!color', (255, 255, 255)))
    """
    return remembered(style) if len(style) < 1000 else parse(style)


def parse(style: str) -> Declarations:
    style = COMMENT.sub("", style) if "/*" in style else style
    return tuple(filter(None, map(declaration, DECLARATION.findall(";" + style.lower())[-DECLARATIONS:])))


remembered = lru_cache(2048)(parse)  # a template repeats its styles, within a message and in the next


@lru_cache(4096)  # a few hundred, such as "width:100%", make up most of all mail
def declaration(text: str) -> Declaration | None:
    name, _, value = text.partition(":")
    value, important, _ = value.partition("!")
    meant = meaning(name.strip(), value.strip())
    return meant and (important + meant[0], meant[1])


def meaning(name: str, value: str) -> Declaration | None:
    """A declaration under the name that it competes for, or None if it leaves things as they are."""
    if value in INHERITED:
        return None
    match name:
        case "color":
            return name, colour(value)
        case "font-size" | "font":
            size = FONT_SIZE.search(value) if name == "font" else None
            value = size[0] if size else value
            if value.endswith(("em", "%")) and not value.endswith("rem") and not below(value, 2.5):
                return None  # a multiple of nothing is nothing
            return "font-size", below(value, 2.5)
        case "background" | "background-color":
            shade = colour(value)
            return None if shade == CLEAR or value in ("none", "initial") else ("background", shade)
        case "background-image" | "text-shadow":
            return None if value in ("none", "initial") else ("backdrop", False)
        case "display":
            return name, value == "none" or None
        case "visibility":
            return name, value in ("hidden", "collapse") or None
        case "opacity":
            return name, is_clear(value) or None
        case "overflow" | "overflow-x" | "overflow-y":
            return "overflow", value in ("hidden", "clip") or None
        case "position":
            return name, value in ("absolute", "fixed", "relative") or None
        case "left" | "top" | "text-indent" | "margin-left":
            return name, below(value, -900)
        case "clip" | "transform":
            return name, re.fullmatch(r"(?:rect|scale[xy]?)\((?:0|[01]px|[ ,])+\)", value) is not None or None
    return name, below(value, 1.5)


def below(value: str, pixels: float) -> bool | None:
    length = LENGTH.fullmatch(value)
    scale = length and {"": 1, "px": 1, "pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16}.get(length[2], 100)
    return True if length and scale and float(length[1]) * scale < pixels else None


def is_clear(alpha: str) -> bool:
    number = LENGTH.fullmatch(alpha)
    return number is not None and float(number[1]) <= (5 if number[2] == "%" else 0.05)


def colour(value: str) -> Colour | None:
    if value == "transparent":
        return CLEAR
    if digits := HEX.fullmatch(NAMED.get(value, value)):
        return tuple(bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1])))
    if re.fullmatch(r"#(?:[0-9a-f]{3}0|[0-9a-f]{6}0[0-9a-c])", value):
        return CLEAR
    if channels := RGB.fullmatch(value):
        if is_clear(channels[4] or ""):
            return CLEAR
        return tuple(map(int, channels.groups()[:3])) if channels[4] in (None, "1", "1.0", "100%") else None
    return None


def alike(one: object, other: object) -> bool:
    """Whether text of one colour is lost on the other. Light grey small print, such as #ddd on white, is not."""
    if not (isinstance(one, tuple) and isinstance(other, tuple) and one and other):
        return False
    return bool(abs(one[0] - other[0]) <= 16 and abs(one[1] - other[1]) <= 16 and abs(one[2] - other[2]) <= 16)


def rules(sheet: str) -> Iterator[Rule]:
    """The rules of a style sheet, each with a selector that names one element by tag, class or id.

    A rule that depends on more, such as an ancestor or the width of the screen, may or may not apply. It is widened to
    all that it might select, and can only reveal.
    """
    blocks: list[str] = []
    for text, brace in BRACE.findall(COMMENT.sub("", sheet).replace("<!--", "").replace("-->", "")):
        if brace == "{":
            blocks.append(text.rpartition(";")[2].strip())
        elif blocks and not (selectors := blocks.pop()).startswith("@") and (declared := declarations(text)):
            always = len(blocks) < 3 and EVERY_SCREEN.issuperset(map(str.lower, blocks))
            revealing = tuple([(name, None) for name, value in declared if value is not True])
            for selector in (CLASS_TEST.sub(r".\1", selectors) if "[class" in selectors else selectors).split(","):
                selector = selector.strip()
                specificity = selector.count("#"), selector.count("."), not selector.startswith((".", "#", "*"))
                if always and selector and LAST_COMPOUND.fullmatch(selector):
                    yield specificity, selector, declared
                elif revealing and selector:
                    last = COMBINATOR.split(QUALIFIER.sub("", selector))[-1]
                    yield (*specificity[:2], True), last if last and LAST_COMPOUND.fullmatch(last) else "*", revealing
