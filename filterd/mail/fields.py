"""The header of an excerpt: what the sender and the servers on the way wrote, as one short line a field."""

import re

from msgspec import Struct

from filterd.mail.decode import ENCODED_WORD, field_text
from filterd.mail.delivery import ADDED_FIELD, is_local_hop, unfold_long_lines, untagged
from filterd.mail.header import NAME, KeyFields
from filterd.mail.text import sample, squeeze
from filterd.mail.windows import WINDOW

HEADER_LIMIT = 4000
NAME_LIMIT = 80
VALUE_LIMIT = 240
DECODE_LIMIT = 4000
MOST_FIELDS = 500
# These keep their place however many other fields come before them.
FIRST = frozenset(
    b"from subject to reply-to sender message-id date content-type list-id authentication-results".split()
)
ESCAPE, QUESTION_MARK = b"\x1b?"  # as numbers, which are found five times faster
BLANKS = bytes.maketrans(b"\t\v\f", b"   ")
CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32), 127])  # ISO-2022-JP needs its escape
FOLD = re.compile(rb"\n ++")
SUBJECT, MESSAGE_ID, RESULTS = b"subject: ", b"message-id: ", b"authentication-results: "
STRUCTURED = (MESSAGE_ID, RESULTS)  # encoded words mean nothing here (RFC 2047 5)
ORDINARY, LEFT_OUT, HOP, NOTE, SIGNATURE = "ordinary", "left out", "hop", "note", "signature"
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
    authentication: tuple[str, ...]


def read_header(header: bytes, charset: str, keys: KeyFields) -> Header:
    """One pass over the fields. Those in `keys` count even if others have pushed them past the limits."""
    lines = unfolded(header).split(b"\n", MOST_FIELDS)
    if len(lines) > MOST_FIELDS or len(header) >= WINDOW:
        del lines[MOST_FIELDS:]
        missing = keys.keys() - {line.partition(b":")[0].lower().rstrip() for line in lines}
        lines += [unfolded(name + b":" + value) for name, value in keys.items() if name in missing]
    may_be_encoded, is_local = is_encoded(header) or len(header) >= WINDOW, True
    kept: list[bytes] = []
    noted: dict[bytes, list[bytes]] = {SUBJECT: [], MESSAGE_ID: [], RESULTS: []}
    for line in lines:
        spelling, colon, value = line.partition(b":")
        start, role = NAMES[spelling]
        if role is LEFT_OUT or not colon:
            continue
        value = value.strip()
        if may_be_encoded and is_encoded(value) and start not in STRUCTURED:
            value = readable(value[:DECODE_LIMIT], charset)
        if role is ORDINARY:
            pass
        elif role is HOP:
            if is_local := is_local and is_local_hop(value):
                continue
        elif role is NOTE:
            noted[start].append(value)
        else:
            value = b" ".join(SIGNER.findall(b";" + value))
        if start in (SUBJECT, b"thread-topic: "):
            value = untagged(value)
        kept.append(start + (value if len(value) <= VALUE_LIMIT else BLOB.sub(b"", value[:2000])[:VALUE_LIMIT]))
    subjects, message_ids, results = noted.values()
    return Header(
        joined(kept),
        b" ".join(subjects[0][:8000].split()) if subjects else b"",
        plain(message_ids[0]) if message_ids else "",
        tuple(map(plain, results)) if results else (),
    )


def unfolded(header: bytes) -> bytes:
    return FOLD.sub(b" ", unfold_long_lines(header).translate(BLANKS, CONTROLS))


class Names(dict[bytes, tuple[bytes, str]]):
    """For a name as it is spelled: the start of its line in an excerpt, and what is done with its value.

    A few dozen names make up nearly all fields, and looking one up here takes half the time of lru_cache.
    """

    def __missing__(self, spelling: bytes) -> tuple[bytes, str]:
        name = spelling[:1000].lower().rstrip()
        start = name[:NAME_LIMIT] + b": "
        if ADDED_FIELD.match(name):
            role = LEFT_OUT
        elif name.endswith(SIGNATURES):
            role = SIGNATURE
        else:
            role = HOP if name == b"received" else NOTE if start in (SUBJECT, *STRUCTURED) else ORDINARY
        if len(self) > 1000:
            self.clear()
        if len(spelling) <= NAME_LIMIT:
            self[spelling] = start, role
        return start, role


NAMES = Names()


def part_strays(header: bytes) -> tuple[bytes, bytes]:
    """The fields of a broken header, and its other lines, which some mail programs show as text."""
    return STRAY_LINE.sub(b"", header), b"".join(STRAY_LINE.findall(header))


def is_encoded(value: bytes) -> bool:
    if not value.isascii() or ESCAPE in value:
        return True
    first = value.find(QUESTION_MARK)  # one byte is far quicker to find than two
    return first >= 0 and value.find(b"=?", first - 1 if first else 0) >= 0


def readable(value: bytes, charset: str) -> bytes:
    """A value as a mail program shows it."""
    if is_encoded(value):
        return sample(squeeze(field_text(value.strip(), charset)), 1000)
    return b" ".join(value.translate(None, CONTROLS).split())


def joined(lines: list[bytes]) -> bytes:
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
