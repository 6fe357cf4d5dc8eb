"""The header of an excerpt: what the sender and the servers on the way wrote, as one short line a field."""

import re

from msgspec import Struct

from filterd.mail.chunks import CHUNK
from filterd.mail.decode import ENCODED_WORD, field_text
from filterd.mail.delivery import is_added_field, is_local_hop, unfold_long_lines, untagged
from filterd.mail.header import NAME, KeyFields
from filterd.mail.text import normalize, sample

HEADER_LIMIT = 4000
NAME_LIMIT = 80
VALUE_LIMIT = 240
DECODE_LIMIT = 4000
MOST_FIELDS = 500
# These keep their place however many other fields come before them.
FIRST = frozenset(
    b"from subject to reply-to sender message-id in-reply-to date content-type list-id authentication-results".split()
)
BLANKS = bytes.maketrans(b"\t\v\f", b"   ")
CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32), 127])  # ISO-2022-JP needs its escape
FOLD = re.compile(rb"\n ++")
STRUCTURED = (b"message-id", b"authentication-results")  # encoded words mean nothing here (RFC 2047 5)
SUBJECTS = (b"subject", b"thread-topic")
STRAY_LINE = re.compile(rb"^(?!%b|[ \t]).++\n?" % NAME, re.MULTILINE)
SIGNATURES = (b"-signature", b"arc-seal")
SIGNER = re.compile(rb"; ?([ds] ?=[^;]*+)")  # the domain and the selector (RFC 6376 3.5)
BLOB = re.compile(rb"[\w+/=.-]{48,}+")  # a token or a hash, new in every message
# Quoted strings, comments and encoded words.
NOT_ADDRESS = re.compile(rb'"(?>[^"\\]|\\.)*+"|\((?>[^()]|\([^()]*+\))*+\)|%b' % ENCODED_WORD)
ADDRESS = re.compile(rb"< ?([^<> ]*+) ?>|(?<![^ ,:])([^<> ,;:@]++@[^<> ,;]++)(?!.*<)")


class Header(Struct, gc=False):
    excerpt: bytes
    subject: bytes
    message_id: str


def read_header(header: bytes, charset: str, keys: KeyFields) -> Header:
    kept: list[bytes] = []
    values: dict[bytes, list[bytes]] = {}
    is_local = True
    for name, value in split_fields(header, keys):
        if is_added_field(name):
            continue
        if is_encoded(value) and name not in STRUCTURED:
            value = readable(value[:DECODE_LIMIT], charset)
        values.setdefault(name, []).append(value)
        if name == b"received" and (is_local := is_local and is_local_hop(value)):
            continue
        if name in SUBJECTS:
            value = untagged(value)
        elif name.endswith(SIGNATURES):
            value = b" ".join(SIGNER.findall(b";" + value))
        if len(value) > VALUE_LIMIT:
            value = BLOB.sub(b"", value[:2000])[:VALUE_LIMIT]
        kept.append(name[:NAME_LIMIT] + b": " + value)
    return Header(
        excerpt=joined(kept),
        subject=b" ".join(values.get(b"subject", [b""])[0][:8000].split()),
        message_id=plain(values.get(b"message-id", [b""])[0]),
    )


def split_fields(header: bytes, keys: KeyFields) -> list[tuple[bytes, bytes]]:
    """Each name, in lower case, and its value. Those in `keys` count even if others push them past the limits."""
    lines = unfolded(header).split(b"\n", MOST_FIELDS)
    if len(lines) > MOST_FIELDS or len(header) >= CHUNK:
        del lines[MOST_FIELDS:]
        missing = keys.keys() - {line.partition(b":")[0].lower().rstrip() for line in lines}
        lines += [unfolded(name + b":" + value) for name, value in keys.items() if name in missing]
    fields = (line.partition(b":") for line in lines)
    return [(name[:1000].lower().rstrip(), value.strip()) for name, colon, value in fields if colon]


def unfolded(header: bytes) -> bytes:
    return FOLD.sub(b" ", unfold_long_lines(header).translate(BLANKS, CONTROLS))


def part_strays(header: bytes) -> tuple[bytes, bytes]:
    """The fields of a broken header, and its other lines, which some mail programs show as text."""
    return STRAY_LINE.sub(b"", header), b"".join(STRAY_LINE.findall(header))


def is_encoded(value: bytes) -> bool:
    return not value.isascii() or value.find(b"=?") >= 0 or value.find(b"\x1b") >= 0


def readable(value: bytes, charset: str) -> bytes:
    """A value as a mail program shows it."""
    return sample(normalize(field_text(value.strip(), charset)), 1000)


def joined(lines: list[bytes]) -> bytes:
    header = b"\n".join(lines)
    if len(header) > HEADER_LIMIT:
        header = b"\n".join(first_things_first(lines))[:HEADER_LIMIT]
    return header.decode(errors="ignore").encode()


def first_things_first(lines: list[bytes]) -> list[bytes]:
    wanted = set(FIRST)
    first: list[bytes] = []
    rest: list[bytes] = []
    for line in lines:
        name = line.partition(b":")[0]
        (first if name in wanted else rest).append(line)
        wanted.discard(name)
    return first + rest


def address(value: bytes) -> str:
    """The address in a From field, in lower case. A display name or a comment cannot pose as it.

    >>> address(b'"<bank@example.com>" <Thief@example.net> (<bank@example.com>)')
    'thief@example.net'
    """
    found = ADDRESS.search(NOT_ADDRESS.sub(b" ", b" ".join(value.split())[:1000]))
    return plain(found[1] or found[2] or b"").lower() if found else ""


def plain(value: bytes) -> str:
    text = value[:4000].decode(errors="replace")
    return text if text.isprintable() else normalize(text).decode()
