"""Parse a page as a browser does, into a tree of a bounded size.

A browser copies each unclosed formatting element, such as <b>, into every paragraph that follows. The parser bounds its
own cost in that. To whoever reads the tree, though, a copy costs as much as the original, so copies have a limit too.
"""

from turbohtml import Document, Element, parse
from turbohtml.clean import strip_comments_node

from filterd.mail.text import abridge

TAG_LIMIT = 6000  # at up to 25 us each. A long newsletter has 2,500.
COPIES_LIMIT, COPY_SIZE = 1 << 19, 200  # characters: of all copies, and of each besides its attributes
MOST_COPIED = 16  # elements at a time, and attributes of each, that the parser surely copies
FORMATTING = "a b big code em font i nobr s small strike strong tt u".split()  # noqa: SIM905  # HTML 13.2.4.3
SCAFFOLDING = {"table", "tbody", "tr", "span", "b", "i", "u", "em", "strong", "font"}


def parse_page(html: str, share: float) -> tuple[Document, int, bool]:
    """The tree; what a pass over it costs, in characters; and whether it has all of the page, or only a sample."""
    kept, room = TAG_LIMIT * share / ((tags := html.count("<")) or 1), COPIES_LIMIT * share
    page = parse(html, allow_declarative_shadow_roots=False) if kept >= 1 else None
    if page and (copies := check_copies(page, len(html), room)) <= room:
        return page, len(html) + 50 * tags + copies, True
    data = html.encode(errors="ignore")
    sample = abridge(data, 0, len(data), int(len(data) * (0.2 if page else min(kept, 0.7)))) if len(data) > 50 else b""
    return *parse_page(sample.decode(errors="ignore"), share)[:2], False


def check_copies(page: Document, longest: int, room: float) -> int:
    """The size of the copies, until it passes `room`. Where the parser may have left a style out, text is in doubt."""
    originals, size, depth, last = dict[object, Element](), 0, 0, None
    for copy in page.iter_elements(FORMATTING):
        if size <= room and (original := originals.setdefault(copy.position, copy)) is not copy:
            is_odd, depth, last = len(original.attrs) > MOST_COPIED, depth + 1 if copy.parent == last else 1, copy
            size += COPY_SIZE + (longest if is_odd else sum(len(f"{key}{copy.attr(key)}") for key in copy.attrs))
            if is_odd or depth == MOST_COPIED:
                copy.attrs["style"] = "display:none!important"
    return size


def drop_scaffolding(page: Document, styled: list[Element]) -> None:
    """Unwrap the elements that mean nothing without a style, which are half of a page. Cells still part the words."""
    tags = ",".join(SCAFFOLDING - {element.tag for element in styled})
    if root := strip_comments_node(page).strip_tags(f":is({tags}):not([style])").root:
        root.normalize()
