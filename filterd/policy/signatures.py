"""DKIM signatures (RFC 6376), which dkimpy verifies, and what more it takes for one to speak for From."""

import contextlib
import re
from typing import NamedTuple

import dkim
from dkim.canonicalization import compress_whitespace
from dkim.util import InvalidTagValueList, parse_tag_value

from filterd.mail.fields import NOT_ADDRESS, plain
from filterd.mail.header import CHUNK, VALUE, header_end, header_start

FROM = re.compile(rb"(?:^|\r)From[ \t]*+:(%b)" % VALUE, re.I | re.M)
SIGNATURE = re.compile(rb"^DKIM-Signature:(%b)" % VALUE, re.I | re.M)
ALGORITHMS = (b"rsa-sha256", b"ed25519-sha256")  # RFC 8301 3.1, RFC 8463
SHORTEST_KEY = 1024  # bits, RFC 8301 3.2
# A second field of such a name, above the signed one, is what a reader would see (RFC 6376 8.15).
SINGLE = {b"subject", b"to", b"cc", b"reply-to", b"date", b"in-reply-to", b"content-type", b"content-transfer-encoding"}


class Signature(NamedTuple):
    position: int  # among the message's signatures
    domain: str
    selector: str


def header_of_one_author(raw: bytes, author: str) -> bytes:
    r"""The header, if it is of a sane size and has one From field, which names nobody else (RFC 7489 6.6.1).

    >>> header_of_one_author(b"From: ann@example.org, bob@example.net\n\n", "ann@example.org")
    b''
    """
    header = raw[header_start(raw) : (end := header_end(raw[:CHUNK]))]
    if end >= CHUNK or len(fields := FROM.findall(header)) != 1 or len(fields[0]) > 1000:
        return b""
    words = re.split(rb"[\s<>,;:]", NOT_ADDRESS.sub(b" ", fields[0]))
    return header if {plain(word).lower() for word in words if b"@" in word} == {author} else b""


def signatures(header: bytes) -> list[Signature]:
    """Those that are worth a query for their key."""
    found = []
    for position, field in enumerate(SIGNATURE.findall(header)):
        with contextlib.suppress(InvalidTagValueList, KeyError, UnicodeError):
            tags = parse_tag_value(field)
            if tags[b"a"] in ALGORITHMS and b"from" in _items(tags[b"h"]):
                found.append(Signature(position, tags[b"d"].decode(), tags[b"s"].decode()))
    return found


def verifies(signature: Signature, key: bytes, raw: bytes) -> bool:
    """Whether it holds for the whole message. A hostile key or message can make this slow."""
    try:
        if b"y" in _items(parse_tag_value(key).get(b"t", b"")):  # a key on trial counts for nothing (RFC 6376 3.6.1)
            return False
        message = dkim.DKIM(raw[header_start(raw) :], minkey=SHORTEST_KEY)
        tags, signed, fields = message.verify_headerprep(signature.position)
        tags.pop(b"l", None)  # so that text added after the signed length breaks the signature (RFC 6376 8.2)
        if tags.get(b"c", b"").endswith(b"/relaxed"):
            message.body = compress_whitespace(message.body)  # dkimpy takes time by the square of a run of spaces
        signed += SINGLE.intersection(signed)
        return bool(message.verify_sig(tags, signed, fields[signature.position], lambda name, timeout: key))
    except Exception:  # for a malformed key or message, dkimpy raises many kinds besides its own
        return False


def _items(value: bytes) -> list[bytes]:
    return [item.strip() for item in value.lower().split(b":")]
