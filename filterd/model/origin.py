"""Who sent a message and by which path, where its links lead, and how it is built, as a few named tokens.

The header's words say some of this too, but there the sender's domain is one token among hundreds.
"""

import re
from functools import lru_cache
from itertools import chain, starmap

from filterd.mail.excerpt import Excerpt

MOST = 20  # hosts of the header, and of links
SOURCE = re.compile(
    rb"\n(?=([a-z-]+))"
    rb"(?:(?:from|reply-to|sender|message-id): .*@|received: from |list-id: .*<|dkim-signature: .*?d ?= ?)"
    rb"([\w.-]+)"
)
LINK = re.compile(rb"://([\w.-]+)")
HOST = re.compile(rb" ([a-z0-9-]+\.[a-z0-9.-]*[a-z])(?![^ ])")
ENDING = 300  # bytes at the end of the text, where an excerpt lists the hosts of an HTML page's links


def origin(excerpt: Excerpt) -> set[bytes]:
    """
    >>> sorted(origin(Excerpt(b"from: <ann@mx.example.org>", b"See http://example.net/", attachments=1)))
    [b'an attachment', b'from example.org', b'from mx.example.org', b'link example.net']
    """
    links = LINK.findall(excerpt.text) + (HOST.findall(excerpt.text[-ENDING:]) if excerpt.links else [])
    sources = SOURCE.findall(b"\n" + excerpt.header)[:MOST] + [(b"link", host) for host in links[:MOST]]
    found = set(chain.from_iterable(starmap(_names, sources)))
    facts = {
        b"HTML only": excerpt.html_only,
        b"a misleading link": excerpt.misleading_links,
        b"an attachment": excerpt.attachments,
    }
    return found | {name for name, holds in facts.items() if holds}


@lru_cache(1024)  # most mail comes by the same few hosts
def _names(role: bytes, host: bytes) -> tuple[bytes, bytes]:
    """For the host, and for its domain."""
    labels = host.lower().strip(b".").split(b".")
    return b"%b %b" % (role, b".".join(labels)), b"%b %b" % (role, b".".join(labels[-2:]))
