"""Put verdict fields on a message, and take off those that it came with.

Every other byte stays as it is, so signatures still verify, and the body is not copied.
"""

import re
from itertools import pairwise

from filterd.mail.header import CHUNK, EMPTY_LINE, FIELD, header_end, header_start

# The fields that filterd writes, and those of their kin that mail programs and Sieve rules sort by.
# Each pair is indexed by `own_only`, which leaves the X-Spam fields to another filter.
NAMES = ("x-(?:filterd|spam(?:-(?:flag|status|level|score|bar))?)", "x-filterd")
RUN = rb"\n%(start)b.*+(?>\n(?:%(start)b|[ \t]).*+)*+\n?"  # of fields, with their folds
VERDICT_FIELDS = [re.compile(RUN % {b"start": rb"[xX]-(?i:%b)[ \t]*+:" % names[2:].encode()}) for names in NAMES]
NEXT_FIELD = re.compile(rb"\n[^ \t]")


def stamp(raw: bytes, fields: bytes, own_only: bool = False) -> list[bytes | memoryview]:
    """The pieces of the message with `fields`, which are whole lines, at the top of its header."""
    whole, start = memoryview(raw), header_start(raw)
    # An mbox From line must stay first. A byte order mark must not: it would make our fields body to a mail server.
    top = [raw[:start], fields] if raw.endswith(b"\n", 0, start) else [fields, raw[:start]]
    if start < len(raw) and not FIELD.match(raw, start) and not raw.startswith(EMPTY_LINE, start):
        # To Postfix and Exim this is all body. The empty line keeps it so: it cannot fold into the last of our fields.
        top.insert(top.index(fields) + 1, b"\r\n" if fields.endswith(b"\r\n") else fields[-1:])
        return [*top, whole[start:]]
    end = header_end(raw)
    header = [VERDICT_FIELDS[own_only].sub(b"\n", b"\n" + raw[at:to])[1:] for at, to in field_chunks(raw, start, end)]
    return [*top, *header, whole[end:]]


def field_chunks(raw: bytes, start: int, end: int) -> list[tuple[int, int]]:
    """Stretches of a header, each about a chunk long and made of whole fields."""
    seams = (NEXT_FIELD.search(raw, at, min(at + CHUNK + 1, end)) for at in range(start + CHUNK, end, CHUNK))
    return list(pairwise([start, *(seam.start() + 1 for seam in seams if seam), end]))
