"""Work through a large message a chunk at a time. It is read on a thread, and the event loop runs between calls."""

import re

CHUNK = 1 << 16  # the slowest call on a chunk, a regular expression over short lines, takes about 2 ms
SEAM = re.compile(rb"[\n<].{0,15}", re.DOTALL)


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
