"""What a browser shows of an HTML page: its words, the descriptions of its images, and where its links lead."""

from typing import cast

from msgspec import Struct
from turbohtml import Comment, Document, IncrementalParser, Text, parse

from filterd.mail.chunks import CHUNK, chunks
from filterd.mail.hidden import remove_hidden
from filterd.mail.links import host, is_misleading, shorten_links
from filterd.mail.text import normalize

LINK_LIMIT = 2000
SPECK = ("0", "1")  # pixels
UNSHOWN = "head, style, script, title, template, noembed, noframes, iframe, xml, datalist, desc"
BLOCKS = (  # the commonest first
    "td,tr,br,p,div,table,tbody,li,html,body,h1,h2,h3,h4,h5,h6,th,ul,ol,dl,dt,dd,hr,center,blockquote,pre,form,caption,"
    "option,button,textarea,fieldset,legend,address,article,aside,details,summary,figure,figcaption,footer,header,main,"
    "nav,section,[style*=':block'],[style*=': block'],a[style*='-block']"
)


class Shown(Struct, gc=False):
    """What a part of a message shows, or several."""

    text: bytes = b""
    hosts: tuple[str, ...] = ()  # one for each link in HTML
    links: int = 0
    misleading_links: int = 0
    images: int = 0

    def add(self, other: "Shown") -> None:
        self.text += b" " + other.text if self.text and other.text else other.text
        self.hosts += other.hosts
        self.links += other.links
        self.misleading_links += other.misleading_links
        self.images += other.images


def show_page(html: str, tags: int, share: float) -> Shown:
    """`tags` is how many "<" the page has, and `share` is its part of the limits on a message."""
    page = parsed(html)
    # A parser reopens every unclosed <b> in each paragraph, so a few tags can make 100,000 elements.
    if cast(float, page.xpath("count(//*)")) > 3 * tags + 10:
        return Shown(normalize(" ".join(page.remove(UNSHOWN).strings)))
    remove_hidden(page, tags, share)
    page.remove(UNSHOWN)
    hosts, misleading = links(page)
    images = page.select("img")
    for image in images:
        if (description := image.attr("alt")) and not (image.attr("width") in SPECK and image.attr("height") in SPECK):
            image.replace_with(Text(f" {description} "))
    text, _ = shorten_links(normalize(words(page)))
    return Shown(text, tuple(hosts), len(hosts), misleading, len(images))


def parsed(html: str) -> Document:
    if len(html) <= CHUNK:  # in one call it takes two thirds of the time
        return parse(html, positions=False, allow_declarative_shadow_roots=False)
    parser = IncrementalParser(positions=False)
    for at in chunks(0, len(html)):
        parser.feed(html[at : at + CHUNK])
    return parser.close()


def links(page: Document) -> tuple[list[str], int]:
    """The host of each web link that shows something to click on, and how many of them name another."""
    hosts, misleading = [], 0
    for link in page.select("a[href], area[href]")[:LINK_LIMIT]:
        label = next(link.stripped_strings, "")
        if (target := host(link.attr("href") or "")) and (label or link.tag == "area" or link.select_one("img")):
            hosts.append(target)
            misleading += is_misleading(label, target)
    return hosts, misleading


def words(page: Document) -> str:
    """The text of a page. A block ends a word, which goes on through comments and all other tags."""
    for comment in cast(list[Comment], page.xpath("//comment()")):
        comment.extract()
    page.strip_tags(f":not({BLOCKS})")
    if page.root:
        page.root.normalize()
    return " ".join(page.strings)
