"""The header of an excerpt: what the sender and the servers on the way wrote, as one short line a field."""

import re
from functools import lru_cache

from filterd.mail.decode import ENCODED_WORD, field_text
from filterd.mail.delivery import ADDED_FIELD, PUBLIC_HOST, unfold_long_lines, untagged
from filterd.mail.header import CHUNK, KeyFields
from filterd.mail.text import CONTROLS, clip, normalize, sample

HEADER_LIMIT, NAME_LIMIT, VALUE_LIMIT = 4000, 80, 240
DECODE_LIMIT = 8000  # bytes of encoded fields. The first of each name in FIRST may take half as much besides.
MOST_FIELDS = 500
# These keep their place however many other fields come before them.
FIRST = frozenset(
    b"from subject to reply-to sender message-id in-reply-to date content-type list-id authentication-results".split()
    + b"list-post list-unsubscribe mailing-list".split()  # which tell a newsletter from a discussion
)
ESCAPE, MARK = b"\x1b?"  # signs of ISO-2022-JP and of an encoded word. A number is quicker to find than a string.
BLANKS, DROPPED = bytes.maketrans(b"\t\v\f", b"   "), CONTROLS.replace(b"\x1b", b"")
FOLD = re.compile(rb"\n ++")
STRUCTURED = (b"message-id", b"authentication-results")  # encoded words mean nothing here (RFC 2047 5)
SUBJECTS = (b"subject", b"thread-topic")
SIGNATURES = (b"-signature", b"arc-seal")
SIGNER = re.compile(rb"; ?([ds] ?=[^;]*+)")  # the domain and the selector (RFC 6376 3.5)
BLOB = re.compile(rb"[\w+/=.-](?<![\w+/=.-].)[\w+/=.-]{47,}+")  # a token or a hash, new in every message
SHAPES, BLOB_SHAPE = re.sub(rb"[\w+/=.-]", b"x", bytes(range(256))), b"x" * 48  # a quicker way to rule one out
# Quoted strings, comments and encoded words.
NOT_ADDRESS = re.compile(rb'"(?>[^"\\]|\\.)*+"|\((?>[^()]|\([^()]*+\))*+\)|%b' % ENCODED_WORD)
ADDRESS = re.compile(rb"< ?([^<> ]*+) ?>|(?<![^ ,:])([^<> ,;:@]++@[^<> ,;]++)(?!.*<)")


def read_header(header: bytes, charset: str, keys: KeyFields) -> tuple[bytes, dict[bytes, bytes]]:
    """The header of the excerpt, and the whole value of the first field of each name."""
    lines, values, is_local, room = list[bytes](), dict[bytes, bytes](), True, DECODE_LIMIT
    for line in field_lines(header, keys):
        name, colon, value = line.partition(b":")
        (name, lead), value = named(name[:1000]), value.strip()
        if not (colon and lead) or (is_local and name == b"received" and (is_local := not PUBLIC_HOST.search(value))):
            continue
        if (not value.isascii() or (MARK in value and b"=?" in value) or ESCAPE in value) and name not in STRUCTURED:
            value = value[: DECODE_LIMIT // 2 if name in FIRST and name not in values else max(room, 0)]
            value, room = readable(value, charset), room - len(value)
        values.setdefault(name, value)
        if name in SUBJECTS:
            value = untagged(value)
        elif name.endswith(SIGNATURES):
            value = b" ".join(SIGNER.findall(b";" + value))
        if len(value) > VALUE_LIMIT and BLOB_SHAPE in value[:2000].translate(SHAPES):
            value = BLOB.sub(b"", value[:2000])
        lines.append(lead + value[:VALUE_LIMIT])
    if sum(map(len, lines)) + len(lines) - 1 > HEADER_LIMIT:
        first = {line.partition(b":")[0]: at for at, line in reversed(list(enumerate(lines)))}
        foremost = sorted(first[name] for name in FIRST & first.keys())
        lines = [lines[at] for at in dict.fromkeys([*foremost, *range(len(lines))])]
    return clip(b"\n".join(lines), HEADER_LIMIT), values


@lru_cache(1024)  # a few dozen names make up nearly all fields
def named(name: bytes) -> tuple[bytes, bytes]:
    """A name in lower case, and the start of its line in an excerpt, unless the field stays out."""
    return (name := name.lower().rstrip()), b"" if ADDED_FIELD.match(name) else name[:NAME_LIMIT] + b": "


def field_lines(header: bytes, keys: KeyFields) -> list[bytes]:
    """A line for each field. Those in `keys` count even if others push them past the limits."""
    lines = unfolded(header).split(b"\n", MOST_FIELDS)
    if len(lines) > MOST_FIELDS or len(header) >= CHUNK:
        del lines[MOST_FIELDS:]
        missing = keys.keys() - {line.partition(b":")[0].lower().rstrip() for line in lines}
        lines += [unfolded(name + b":" + value) for name, value in reversed(keys.items()) if name in missing]
    return lines


def unfolded(header: bytes) -> bytes:
    return FOLD.sub(b" ", unfold_long_lines(header).translate(BLANKS, DROPPED))


def readable(value: bytes, charset: str) -> bytes:
    """A value as a mail program shows it."""
    return sample(normalize(field_text(value.strip(), charset)), 1000)


def address(value: bytes) -> str:
    """The address in a From field, in lower case. A display name or a comment cannot pose as it."""
    found = ADDRESS.search(NOT_ADDRESS.sub(b" ", b" ".join(value.split())[:1000]))
    return plain(found[1] or found[2] or b"").lower() if found else ""


def plain(value: bytes) -> str:
    text = value[:4000].decode(errors="replace")
    return text if text.isprintable() else normalize(text).decode()
