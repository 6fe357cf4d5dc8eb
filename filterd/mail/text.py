"""Reduce text to what the eye takes in, as valid UTF-8 on one line, and what is too long to a sample of it."""

import re

import numpy as np
from turbohtml import detect

# Unicode's Default_Ignorable_Code_Point, and the C1 controls.
INVISIBLE = (
    "\x80-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
WIDE_SPACES = "\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u2800\u3000"  # with the blank of Braille
PLAIN = np.arange(0x110000, dtype="<u4")  # what each character becomes. A search would pay for every one that it finds.
for ranges, plain in ((INVISIBLE, "\0"), (WIDE_SPACES, " ")):
    for first, last in re.findall("(.)(?:-(.))?", ranges):
        PLAIN[ord(first) : ord(last or first) + 1] = ord(plain)
CONTROLS = bytes([*range(9), *range(14, 32), 127])
BLANKS = bytes.maketrans(b"\t\n\v\f\r", b"     ")
SEAM = re.compile(rb"[\n<].{0,15}", re.DOTALL)


def normalize(text: str) -> bytes:
    """The text without invisible characters, and with one space for each run of white space."""
    if not text.isascii():
        text = PLAIN.take(np.frombuffer(text.encode("utf-32-le", "ignore"), "<u4")).tobytes().decode("utf-32-le")
    if len(data := text.encode().translate(BLANKS, CONTROLS)) < 1500:  # numpy takes longer to start
        return b" ".join(data.split())
    is_solid = (codes := np.frombuffer(data, np.uint8)) != ord(" ")
    return bytes(data[:1] + codes[1:][is_solid[1:] | is_solid[:-1]].tobytes()).strip()


def sample(text: bytes, limit: int) -> bytes:
    """At most `limit` bytes of normalized text, with look-alike letters made plain."""
    return thirds(detect.normalize("NFKC", thirds(text, limit).decode()).encode(), limit)  # NFKC may lengthen it


def thirds(text: bytes, limit: int) -> bytes:
    """A long text gives its start, its middle and its end, so that padding on either side leaves the pitch in."""
    if len(text) <= limit:
        return text
    third = limit // 3 - 1
    middle = (len(text) - third) // 2
    pieces = text[:third], text[middle : middle + third], text[-third:]
    return " ".join(piece.decode(errors="ignore").strip() for piece in pieces).encode()


def abridge(raw: bytes, start: int, end: int, limit: int) -> bytes:
    """`raw[start:end]`, or about `limit` bytes of it from its start, its middle and its end."""
    if end - start <= limit:
        return raw[start:end]
    middle = (start + end) // 2
    return both_ends(raw, start, middle, limit // 2) + both_ends(raw, middle, end, limit // 2)


def both_ends(raw: bytes, start: int, end: int, limit: int) -> bytes:
    """Padding repeats itself, so the end resumes at the bytes where the start broke off, and tags still pair up."""
    cut = start + limit // 2
    resume = cut + max(0, end - start - limit) // 4 * 4  # base64 comes in fours (RFC 2045 6.8)
    if seam := SEAM.search(raw, cut, min(cut + 1000, resume)):
        for mark in (seam[0], seam[0][:4], seam[0][:1]):
            if (found := raw.find(mark, resume, min(resume + limit // 4, end))) >= 0:
                return raw[start : seam.start()] + raw[found:end]
    return raw[start:cut] + raw[resume:end]


def clip(text: bytes, limit: int) -> bytes:
    """The whole characters in the first `limit` bytes."""
    return text[:limit].decode(errors="ignore").encode()
