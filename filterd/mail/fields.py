"""The header of an excerpt: what the sender and the servers on the way wrote, as one short line a field."""

import re
from itertools import repeat

from filterd.mail.decode import ENCODED_WORD, field_text
from filterd.mail.delivery import ADDED, ADDED_FAMILIES, is_local_hop, unfold_long_lines
from filterd.mail.header import NAME
from filterd.mail.text import sample, squeeze

HEADER_LIMIT = 4000
NAME_LIMIT = 80
VALUE_LIMIT = 240
DECODE_LIMIT = 4000
FIELDS = 500  # the most that are looked at
# These keep their place however many other fields come before them.
FIRST = frozenset(
    b"from subject to reply-to sender message-id date content-type list-id authentication-results".split()
)
ESCAPE, QUESTION_MARK = b"\x1b?"  # as numbers, which `in` finds five times faster
BLANKS = bytes.maketrans(b"\t\v\f", b"   ")
CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32), 127])  # ISO-2022-JP needs its escape
FOLD = re.compile(rb"\n ++")
STRUCTURED = (b"message-id", b"authentication-results")  # encoded words mean nothing here (RFC 2047 5)
STRAY_LINE = re.compile(rb"^(?!%b|[ \t]).++\n?" % NAME, re.MULTILINE)
SIGNATURES = (b"-signature", b"arc-seal")
SIGNER = re.compile(rb"; ?([ds] ?=[^;]*+)")  # the domain and the selector (RFC 6376 3.5)
BLOB = re.compile(rb"[\w+/=.-]{48,}+")  # a token or a hash, new in every message
# Quoted strings, comments and encoded words.
NOT_ADDRESS = re.compile(rb'"(?:[^"\\]|\\.)*+"|\((?:[^()]|\([^()]*+\))*+\)|%b' % ENCODED_WORD)
ADDRESS = re.compile(rb"< ?([^<> ]*+) ?>|(?<![^ ,:])([^<> ,;:@]++@[^<> ,;]++)(?!.*<)")

Fields = list[tuple[bytes, bytes]]


def split_fields(header: bytes, charset: str) -> Fields:
    """The fields, unfolded and decoded, with their names in lower case."""
    header = FOLD.sub(b" ", unfold_long_lines(header).translate(BLANKS, CONTROLS))
    lines = map(bytes.partition, header.split(b"\n", FIELDS)[:FIELDS], repeat(b":"))
    fields = [(name.lower().rstrip(), value.strip()) for name, colon, value in lines if colon]
    if is_encoded(header):
        for at, (name, value) in enumerate(fields):
            if is_encoded(value) and name not in STRUCTURED:
                fields[at] = name, readable(value[:DECODE_LIMIT], charset)
    return fields


def part_strays(header: bytes) -> tuple[bytes, bytes]:
    """The fields of a broken header, and its other lines, which some mail programs show as text."""
    return STRAY_LINE.sub(b"", header), b"".join(STRAY_LINE.findall(header))


def is_encoded(value: bytes) -> bool:
    return not value.isascii() or ESCAPE in value or (QUESTION_MARK in value and value.find(b"=?") >= 0)


def readable(value: bytes, charset: str) -> bytes:
    """A value as a mail program shows it."""
    if is_encoded(value):
        return sample(squeeze(field_text(value.strip(), charset)), 1000)
    return b" ".join(value.translate(None, CONTROLS).split())


def excerpt_header(fields: Fields) -> bytes:
    lines = []
    local = True
    for name, value in fields:
        if name == b"received":
            if local := local and is_local_hop(value):
                continue
        elif name in ADDED or name.startswith(ADDED_FAMILIES):
            continue
        elif name.endswith(SIGNATURES):
            value = b" ".join(SIGNER.findall(b";" + value))
        if len(value) > VALUE_LIMIT:
            value = BLOB.sub(b"", value[:2000])[:VALUE_LIMIT]
        lines.append(name[:NAME_LIMIT] + b": " + value)
    header = b"\n".join(lines)
    if len(header) > HEADER_LIMIT:
        header = b"\n".join(first_things_first(lines))[:HEADER_LIMIT]
    return header if header.isascii() else header.decode(errors="ignore").encode()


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
    return text if text.isprintable() else squeeze(text).decode()
