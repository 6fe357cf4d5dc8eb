"""Parts that hold other parts in a format of their own. What is cut short or broken gives what can be read of it."""

import re
from collections.abc import Iterator

from filterd.mail.header import ContentInfo
from filterd.mail.mime import MESSAGE, Part, Walk, part_at

CONTAINERS = (*MESSAGE, *(b"application/" + name for name in b"pkcs7-mime x-pkcs7-mime ms-tnef vnd.ms-tnef".split()))
CONTAINER_NAMES = (b"winmail.dat", b"smime.p7m")
MOST_ITEMS = 1000
# RFC 5652 5.2: the identifier of data, and the start of the value that holds its strings.
SIGNED_CONTENT = re.compile(rb"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01\xa0")
# MS-OXTNEF: a type of string or bytes; the long file name, the text or the HTML; a count of one; and the length.
PROPERTY = re.compile(rb"(\x1e\0|\x1f\0|\x02\x01)(\x07\x37|\0\x10|\x13\x10)\x01\0\0\0(....)", re.DOTALL)
TNEF_KINDS = {b"\x0c\x80": b"text/plain", b"\0\x10": b"text/plain", b"\x13\x10": b"text/html"}


def contents(kind: bytes, data: bytes, steps: int) -> Iterator[Part]:
    """The parts in a container's decoded bytes. A message is one if it was encoded, against RFC 2046 5.2.1."""
    if data.startswith(b"\x78\x9f\x3e\x22"):
        yield from tnef_parts(data)
    elif kind in MESSAGE:
        yield from Walk(Part(data, kind, 0), descend=True, steps=steps)
    elif signed := signed_content(data):
        yield from Walk(part_at(signed, 0, len(signed)), descend=True, steps=steps)


def signed_content(data: bytes) -> bytes:
    """What an opaque S/MIME signature signs (RFC 8551 3.5.2). It may come in several strings."""
    found, strings = SIGNED_CONTENT.search(data, 0, 1000), list[bytes]()
    at = found.end() - 1 if found else len(data)
    while at + 1 < len(data) and data[at] in b"\xa0\x24\x04" and len(strings) < 10 * MOST_ITEMS:
        start = at + 2 + max(data[at + 1] - 128, 0)  # X.690 8.1.3
        length = int.from_bytes(data[at + 2 : start]) if data[at + 1] > 127 else data[at + 1]
        at = start + (length if data[at] == 4 else 0)
        strings.append(data[start:at])
    return b"".join(strings)


def tnef_parts(data: bytes) -> Iterator[Part]:
    """The text in Outlook's winmail.dat, and an empty part for each name of an attachment."""
    at = 6
    for _ in range(MOST_ITEMS):
        name, end = data[at + 1 : at + 3], at + 9 + int.from_bytes(data[at + 5 : at + 9], "little")
        values = [(name, data[at + 9 : end], False)] if name in (b"\x10\x80", b"\x0c\x80") else []
        while name in (b"\x03\x90", b"\x05\x90") and len(values) < 3 and (found := PROPERTY.search(data, at, end)):
            at = found.end() + int.from_bytes(found[3], "little")
            values.append((found[2], data[found.end() : min(at, end)], found[1] == b"\x1f\0"))
        for key, value, is_wide in values:
            value, kind = value.decode("utf-16-le", "replace").encode() if is_wide else value, TNEF_KINDS.get(key)
            info = ContentInfo() if kind else ContentInfo(name=value, is_attached=True)
            yield Part(value.rstrip(b"\0"), kind or b"application/octet-stream", 0, {}, info, len(value.rstrip(b"\0")))
        if (at := end + 2) >= len(data):
            return
