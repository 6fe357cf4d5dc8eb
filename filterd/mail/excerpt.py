"""What is kept of a message. The ledger stores these values, so a field is never removed or given a new meaning."""

from msgspec import Struct


class Excerpt(Struct, frozen=True, array_like=True, gc=False):
    """All that the model sees of a message. Both texts are valid UTF-8."""

    header: bytes  # one "name: value" line a field
    text: bytes  # the Subject, then what a reader would see, with link hosts and attachment names


class Mail(Struct, frozen=True, gc=False):
    """A message once it has been read."""

    id: str
    excerpt: Excerpt
    author: str = ""  # the address in From, in lower case
    subject: str = ""
    message_id: str = ""
    authentication: tuple[str, ...] = ()  # the Authentication-Results fields, topmost first
