"""What declarations say about whether text can be seen. A valid value that is not understood hides it."""

import re
from functools import lru_cache
from typing import Any

import webcolors

Colour = tuple[float, ...]  # red, green and blue up to 255, and opacity up to 1
Declarations = frozenset[tuple[str, Any]]  # of one block. A name that starts with "!" is marked !important.

WHITE, BLACK, CLEAR = (255, 255, 255, 1), (0, 0, 0, 1), (0, 0, 0, 0)
PALE = "canvas window field buttonface highlighttext menu background infobackground activecaption scrollbar"
COLOURS = {name: webcolors.name_to_hex(name) for name in webcolors.names()}
COLOURS |= {"transparent": "#0000", "initial": "#000", "windowtext": "#000"}
COLOURS |= dict.fromkeys(PALE.split(), "#fff")
UNITS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 8, "em": 1, "%": 0.01}
SIZES = {"inherit": "1em", "unset": "1em", "smaller": ".83em", "larger": "1.2em", "initial": "16px"}
BOXES = r"(inline-)?(block|flex|grid|table)|list-item|table-(cell|row|row-group)"
FAR = r".*(-[1-9]\d(\d|[^\dp.])|(?<![.\d])\d{4}|\d{3}(r?em|%|v)|-\d+(in|cm)|\(|\de\W?\d).*"
NOT_NEUTRAL = r"(?!(none( .*)?|auto|normal|visible|initial|inherit|unset|1|100%|progid.*)$).*"
# "gone" hides any element. "indented" hides a block, and so does "clipped" with "small". "block" makes one.
HIDING = re.compile(
    r"(?P<gone>z-index:-.*|contain:strict|(left|top|right|bottom|inset):.*(-[1-9]\d|[6-9]\d\dpx|\d\dv).*"
    rf"|(left|top|right|bottom|(inset|margin|padding)[a-z-]*):{FAR}|letter-spacing:-(0?\.[3-9]\d*e|\d+e|[4-9]|\d\d).*"
    r"|(clip|clip-path|mask|mask-image|filter|transform|scale|translate|rotate|offset|offset-path|content-visibility"
    rf"|zoom|mix-blend-mode|font-size-adjust|text-security|animation|animation-name):{NOT_NEUTRAL}"
    r"|box-shadow:(?=.*inset)(inset )?([\d.-]+[a-z]* ){3}[1-9]\d+(px|em|v).*|visibility:collapse)"
    rf"|(?P<indented>text-indent:{FAR})|(?P<clipped>(overflow(-[xy])?|contain):(?!visible|none).*)"
    r"|(?P<small>(max-)?(height|width|block-size|inline-size):(\+?0*1?\d?(\.\d+)?(px|pt)?|[0.]+1?[a-z%]+|.*\(.*)"
    r"|line-height:0[a-z%]*|line-clamp:\d+|aspect-ratio:\d\d+|flex:0 [01] 0.*)"
    r"|(?P<block>position:(absolute|fixed)|float:(left|right))"
)
# Comments, strings, and brackets with a semicolon in them.
NOISE = r"""/\*(?s:.*?)(?:\*/|\Z)|"(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?|\((?:(?<=url\()|[^();]*+;)[^)]*+\)?|\\;"""
IGNORED = re.compile(NOISE + r"|\{[^}]*+|\[[^\]]*+")
STRING = re.compile(r""""[^"\n]*+"?|'[^'\n]*+'?""")
STRINGS = rf"""(?>[^;{{}}"']{{0,40}}+(?>{STRING.pattern}))++"""
SHOWN_STRINGS = re.compile(r":(?i:(?<=content:)|(?<=quotes:)|(?<=-type:)|(?<=list-style:)|(?<=\s:))" + STRINGS)
VARIABLE_STRINGS = re.compile(r"--(?<![\w-]--)[\w-]++:" + STRINGS)
ESCAPE = re.compile(r"\\(?:0{0,4}([46][1-9a-f]|[57][0-9a]|2d)\s?|([g-z-]))")
LENGTH = re.compile(r"(?<!\S)(?:\+?(\d*\.?\d+)([a-z%]+)|(?:x+-)?(?:small|large)|medium)(?![^\s/])")
HEX = r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3,4})\b"
COLOUR = re.compile(HEX + r"|rgba?\([\d\s.,/%]+\)|[a-z-]++(?:(?<!gradient)\()?")
INVALID_RGB = re.compile(r"rgba?\((?:[^()]*+\)[^(]++$|(?=.*,)[^()]*?[\d%] [\d.])")
BACKGROUND = re.compile(HEX + r"|url|none|currentcolor|(no-)?repeat.*|left|top|right|bottom|center|scroll|[\d/].*")


def declarations(block: str) -> Declarations:
    bare, ignored = IGNORED.subn(" ", block.encode("ascii", "replace").decode().lower())
    found = dict(filter(None, [declaration(text.strip()[:200]) for text in bare.split(";")]))
    return frozenset((found | {"strings": True} if ignored and strings(block) else found).items())


def strings(css: str) -> str:
    """The text that a style may add to the page."""
    found = SHOWN_STRINGS.findall(css, 0, 1 << 16) + VARIABLE_STRINGS.findall(css, 0, 1 << 16)
    return "".join(STRING.findall("\n".join(found))).replace('"', " ").replace("'", " ").strip()


@lru_cache(4096)  # a few hundred, such as "width:100%", make up most of all mail
def declaration(text: str) -> tuple[str, Any] | None:
    """The name that a declaration competes for and its meaning, or None if it is invalid or hides nothing."""
    name, _, value = ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)).lower(), text).partition(":")
    value, mark, priority = value.partition("!")
    name, value = name.strip(), " ".join(value.split())
    if not value or (mark and priority.strip() != "important"):
        return ("gone", True) if len(text) == 200 else None
    match name:
        case "display" if re.fullmatch(r"none|table-column.*|.*\(.*", value):
            return mark + name, "none"
        case "display" if value == "inline" or re.fullmatch(BOXES, value):
            return mark + name, "inline" if value == "inline" else "block"
        case "content" if "attr(" in value:
            return "attr", tuple(re.findall(r"attr\( ?([a-z_][\w-]*)", value))
        case "display" | "all":
            return "doubt", True
        case "visibility" if value in ("visible", "hidden") or "(" in value:
            return mark + name, value != "visible"
        case "opacity" | "-webkit-opacity" if value not in ("inherit", "initial", "unset"):
            return mark + "opacity", min(float(value), 1) if re.fullmatch(r"[0-9]*\.?[0-9]+", value) else 0
        case "font" | "font-size" if size := font_size(SIZES.get(value) or value, has_family=name == "font"):
            return mark + "font-size", size
        case "color" | "-webkit-text-fill-color" if value in ("inherit", "unset", "currentcolor"):
            return mark + name, None
        case "color" if INVALID_RGB.match(value):
            return None
        case "color" | "-webkit-text-fill-color" if "(" in value or value in COLOURS or re.fullmatch(HEX, value):
            return mark + name, colour(value) or CLEAR
        case "background" | "background-color" | "background-image" if "image" not in name or "gradient" in value:
            value = "none" if value in ("initial", "inherit", "unset") else value
            if "(" in value or all(BACKGROUND.fullmatch(COLOURS.get(word, word)) for word in value.split()):
                return mark + "background", colour(value)
    hiding = HIDING.fullmatch(f"{name.removeprefix('-webkit-')}:{value}")
    return (hiding.lastgroup, True) if hiding and hiding.lastgroup else None


def font_size(value: str, has_family: bool) -> tuple[float, float] | None:
    """Pixels, and a multiple of the parent's size."""
    length = LENGTH.search(value)
    if "(" in value or re.search(r"(?<!\S)(?<!/ )([+-]?0*[0-2]?(\.\d+)?(?<=\d)(?![^ /])|[\d.]+e-)", value):
        return 0, 0
    if not length or (length.end() < len(value)) != has_family:
        return None
    size = float(length[1]) * UNITS.get(length[2], 0) if length[1] else 16
    return (0, size) if length[2] in ("em", "%") else (size, 0)


def colour(value: str) -> Colour | None:
    """The first colour in a value, or None if that is not understood."""
    for word in (COLOURS.get(word, word) for word in COLOUR.findall(value)):
        if word.startswith("#"):
            channels = bytes.fromhex((word[1:] if len(word) > 5 else "".join(digit * 2 for digit in word[1:])) + "ff")
            return *channels[:3], channels[3] / 255
        if len(numbers := re.findall(r"(\d*\.?\d+)(%?)", word)) in (3, 4):
            pairs = zip([*numbers, ("1", "")], WHITE, strict=False)
            return tuple(min(float(number) * (most / 100 if percent else 1), most) for (number, percent), most in pairs)
        if word.endswith("(") or word == "currentcolor":
            return None
    return CLEAR
