"""Reduce text to what the eye takes in, and to a bounded sample of that. The results are valid UTF-8 on one line."""

import re

import numpy as np
from turbohtml import detect

from filterd.mail.chunks import CHUNK

# Unicode's Default_Ignorable_Code_Point, and the C1 controls.
INVISIBLE = re.compile(
    "[\x80-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
WIDE_SPACE = re.compile("[\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u2800\u3000]+")  # with the blank of Braille
CONTROLS = bytes([*range(9), *range(14, 32), 127])
BLANKS = bytes.maketrans(b"\t\n\v\f\r", b"     ")
ASCII = bytes(range(128))


def normalize(text: str) -> bytes:
    """The text without invisible characters, and with one space for each run of white space."""
    normalized = bytearray(b" ")
    for at in range(0, len(text), CHUNK):
        data = text[at : at + CHUNK].replace("\xa0", " ").encode(errors="ignore")
        unusual = "" if data.isascii() else data.translate(None, ASCII).decode()  # far less to search, in Latin script
        for pattern, plain in ((INVISIBLE, ""), (WIDE_SPACE, " ")):
            if pattern.search(unusual):
                data = pattern.sub(plain, data.decode()).encode()
        codes = np.frombuffer(normalized[-1:] + data.translate(BLANKS, CONTROLS), np.uint8)
        is_solid = codes != ord(" ")
        normalized += codes[1:][is_solid[1:] | is_solid[:-1]].tobytes()
    return bytes(normalized.strip())


def sample(text: bytes, limit: int) -> bytes:
    """At most `limit` bytes of normalized text, with look-alike letters made plain."""
    plain = detect.normalize("NFKC", thirds(text, limit).decode())
    return thirds(plain.encode(), limit)  # NFKC may have lengthened it


def thirds(text: bytes, limit: int) -> bytes:
    """A long text gives its start, its middle and its end, so that padding on either side leaves the pitch in."""
    if len(text) <= limit:
        return text
    third = limit // 3 - 1
    middle = (len(text) - third) // 2
    pieces = text[:third], text[middle : middle + third], text[-third:]
    return " ".join(piece.decode(errors="ignore").strip() for piece in pieces).encode()


def clip(text: bytes, limit: int) -> bytes:
    """The whole characters in the first `limit` bytes."""
    return text[:limit].decode(errors="ignore").encode()
