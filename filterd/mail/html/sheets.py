"""The rules of a page's style sheets, and the elements that they select, at a cost that is linear in the page."""

import re
from functools import lru_cache
from typing import cast

from turbohtml import Document, Element, SelectorSyntaxError

from filterd.mail.html.css import NOISE, Declarations, declarations

Rule = tuple[list[str], Declarations, bool]  # its selectors, what it declares, and whether it surely applies
CSS_LIMIT = 1 << 16  # characters in the style sheets of a message, and again in its distinct style attributes
NAMED = "[class], [id]"  # what rules that are past a limit might hide
IGNORED = re.compile(rf"\[([^\[\]{{}};]*+)\]|<!--|-->|{NOISE}")
BLOCK = re.compile(r"([^{}]*+)([{}]|\Z)")
# The page is taken to be on a computer's screen. Under any other condition than these, a rule is in doubt.
SCREEN = r"\s*+(?:(?:only\s++)?(?:screen|all)\s*+(?:and\s*+)?)?"
ALWAYS = re.compile("(?i)@media" + SCREEN + r"(?:\(\s*+min-width\s*+:\s*+[1-7]?\d?\d(?:px)?\s*+\))?")
PHONE = SCREEN + r"(?:print|(?:\([^()]*+\) and )?\( ?(?:max-(?:device-)?width ?: ?[1-7]?\d\dpx|[a-z-]+: ?dark)[^,]*+)"
NEVER = re.compile(rf"@media(?!(?s:.*)\bor\b){PHONE}(?:,{PHONE})*", re.IGNORECASE)
BRACKETS = r"\[[^\]]*+\]?|\((?>[^()]|\([^()]*+\))*+\)?"
SELECTOR = re.compile(rf"(?>[^,\[(]++|{BRACKETS})++")
COMPOUND = re.compile(rf"([>+~]?)\s*+((?>\\[0-9a-f]{{1,6}} ?|[^\s>+~\[(]|{BRACKETS})++)")
FIRST_CLASS = re.compile(r"[^.(\[]*+\.([\w-]++)(?!\\)")
HOLDS_NO_TEXT = re.compile(r":(?::(?!first-)[\w-]++|before|after)\s*+$|^[^(\[]*:(?:hover|active|focus|visited)\b")
# A rule with any other selector is in doubt: a browser may rank it differently, or drop the whole rule as invalid.
STATES = "link|visited|hover|active|focus|root|before|after|first-child|last-child"
SIMPLE = re.compile(rf"""(?i)(?>[\s>+~*]|[.#]?-?[a-z_][\w-]*+|\[[\w\s=^$*~"'-]++\]|::?(?:{STATES})(?![\w-]))++""")
# Tests that look at other elements have no bound on their cost. They are taken to pass.
UNBOUNDED = re.compile(
    r":(has|lang|dir|-|defined).*|:[\w-]++\([^)]*?([>~(]|[^,\s]\s++[^\s\d+)-]|[^n\s]\+).*|::?first-l.*|&"
)


def rules_of(page: Document, share: float) -> list[Rule]:
    """Those that may apply."""
    found, room = list[Rule](), int(CSS_LIMIT * share)
    for style in page.iter_elements("style"):
        condition = f"@media {style.attr('media') or ''}" if style.attr("type") in (None, "", "text/css") else "@"
        sheet = "" if style.closest("template") else style.text[:room]
        found += (rules if len(sheet) < 8000 else rules.__wrapped__)(sheet, condition[:99])
        if (room := room - len(sheet) - 100) <= 0:
            return [*found, (NAMED.split(", "), declarations("display:none"), False)]
    return found


@lru_cache(128)  # each issue of a newsletter has the same sheet
def rules(sheet: str, condition: str) -> list[Rule]:
    found = []
    enclosing: list[tuple[list[str], bool] | None] = [([], True)]  # None where nothing applies
    sheet = IGNORED.sub(lambda ignored: ignored[0] if ignored[1] else "", sheet)
    for text, brace in [(condition, "{"), *BLOCK.findall(sheet)]:
        block, _, prelude = text.rpartition(";") if brace == "{" else (text, "", "")
        if (outer := enclosing[-1]) and outer[0] and (declared := declarations(block)):
            found.append((outer[0], declared, outer[1]))
        if brace != "{":
            del enclosing[max(len(enclosing) - 1, 2) :]
        elif not outer or NEVER.fullmatch(prelude := prelude.strip()):
            enclosing.append(None)
        elif prelude.startswith("@"):
            enclosing.append((outer[0], outer[1] and bool(ALWAYS.fullmatch(prelude))))
        else:
            is_simple = all(map(SIMPLE.fullmatch, prelude.split(",")))
            enclosing.append((SELECTOR.findall(prelude), outer[1] and not outer[0] and is_simple))
    return found


class Matcher:
    """The library is asked only about single elements, since a combinator there may cost the square of the page."""

    def __init__(self, page: Document, size: int, work: float) -> None:
        self.page, self.work, self.size = page, work, size
        self.classes = set(" ".join(cast(list[str], page.xpath("//@class"))).lower().split())

    def select(self, selector: str) -> list[Element]:
        """The elements that a browser may select. Once the work is spent, there are none."""
        self.work -= 2000 + 20 * len(selector) ** 2
        name = FIRST_CLASS.match(selector)  # most rules of a template are for a class that the page does not use
        if self.work < 0 or HOLDS_NO_TEXT.search(selector) or (name and name[1].lower() not in self.classes):
            return []
        found = list[Element]()
        for combinator, compound in COMPOUND.findall(UNBOUNDED.sub(":is(*)", selector)):
            self.work -= (1 + len(compound) // 8 + compound.count(".")) * self.size
            try:
                matches = self.page.select(re.sub(":(any-)?link", "[href]", compound))
            except SelectorSyntaxError:
                return []
            found = list(self.related(set(found), combinator) & set(matches)) if found and matches else matches
            if not found or self.work < 0:
                return []
        return found

    def related(self, elements: set[Element], combinator: str) -> set[Element]:
        """The descendants, children or later siblings of some elements, in one pass."""
        found, last_child, every = set[Element](), dict[object, Element](), self.page.select("*")
        self.work -= 500 * len(every)
        for element in every:
            before: object = element.parent
            if combinator in ("+", "~"):
                before, last_child[element.parent] = last_child.get(before), element
            if before in elements or (before in found and combinator in ("", "~")):
                found.add(element)
        return found
