"""What is kept of a message. The ledger stores these values, so a field is never removed or given a new meaning."""

from msgspec import Struct


class Excerpt(Struct, frozen=True, array_like=True, gc=False):
    """All that the model sees of a message. Its texts are valid UTF-8."""

    header: bytes  # one "name: value" line a field
    text: bytes  # the Subject, then what a reader would see, with link hosts and attachment names
    size: int = 0  # bytes of raw body, without white space and ">", so that delivery does not change it
    links: int = 0  # web links that a reader would see
    html_only: bool = False  # HTML with no plain text part
    misleading_links: int = 0  # links whose text names another site than their target
    attachments: int = 0  # parts that are not shown as text, inline images included
    images: int = 0  # images that the HTML shows
    hidden: bytes = b""  # text that seems hidden, as one passage a line. It may count for spam, and never for ham.


class Shown(Struct):
    """What the parts of a message show, as they are read. An excerpt is made from it."""

    texts: list[bytes] = []
    hidden: list[bytes] = []
    hosts: list[str] = []  # one for each link in HTML
    written_links: int = 0  # in plain text
    misleading_links: int = 0
    images: int = 0


class Mail(Struct, frozen=True, gc=False):
    """A message once it has been read."""

    id: str
    excerpt: Excerpt
    author: str = ""  # the address in From, in lower case
    subject: str = ""
    message_id: str = ""
    authentication: tuple[str, ...] = ()  # the Authentication-Results fields above the topmost Received field

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing in it to learn."""
        return not (self.excerpt.header or self.excerpt.text)
