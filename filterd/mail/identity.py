"""The id of a message: the same in transit and in the mailbox that it is delivered to.

The id is part of the stored format. Whatever changes a value here orphans every stored report, so nothing here may
depend on how excerpts are made.
"""

import hashlib
import re

import numpy as np

from filterd.mail.header import CHUNK, KeyFields

IGNORED = b" \t\r\n\v\f>"  # delivery changes line ends, folds long lines and quotes "From "
IS_KEPT = bytes(byte not in IGNORED for byte in range(256))
QUOTING = b'"\\'  # Postfix quotes an odd address anew
FIELD_LIMIT = 1000  # far below where a server cuts a field short

# Postfix gives a message with no From the bare sender, as its last field, once it has a Message-ID and a Date.
# After that come only the fields in which an mbox keeps its flags.
SUPPLIED_FROM = re.compile(
    rb"\nfrom: [^\s<]++\r?\n"
    rb"(?>(?:to: undisclosed-recipients|status|content-length|x-(?:status|uid|keywords|imapbase|mozilla-\w++)):.*+\n)*+"
    rb"\Z"
)


def identify(raw: bytes, start: int, stop: int, fields: KeyFields) -> tuple[str, int]:
    """The id of the message whose fields are `raw[start:stop]`, and how many bytes of its body went into it."""
    author = fields.get(b"from", b"")
    header = b"\n" + raw[start:stop].lower() if author.find(b"<") < 0 and stop - start < CHUNK else b""
    if SUPPLIED_FROM.match(header, header.find(b"\nfrom:")) and b"\nmessage-id:" in header and b"\ndate:" in header:
        author = b""
    author, subject = author.translate(None, IGNORED + QUOTING), fields.get(b"subject", b"").translate(None, IGNORED)
    digest, size = hashlib.sha256(b"%b\n%b\n" % (author[:FIELD_LIMIT], subject[:FIELD_LIMIT])), 0
    for at in range(stop, len(raw), CHUNK):
        digest.update(kept := squeezed(raw[at : at + CHUNK], is_costly=at - stop - size > 1 << 20))
        size += len(kept)
    return digest.hexdigest()[:32], size


def squeezed(chunk: bytes, is_costly: bool) -> bytes | bytearray:
    """The chunk without IGNORED. Each byte that is dropped may cost a mispredicted branch, so many are costly."""
    if len(chunk) == CHUNK:
        data = bytearray(chunk)
        for end in b"\n\r":  # the lines of an attachment are equally long, so their ends are one slice
            ends = slice(first := data.find(end), None, max(data.find(end, first + 1) - first, 40))
            if not data[ends].strip(b"\r\n"):
                del data[ends]
        if not any(byte in data for byte in IGNORED):
            return data
    if is_costly:  # this is slower on most text, but as quick on anything
        return np.frombuffer(chunk, np.uint8).compress(np.frombuffer(chunk.translate(IS_KEPT), bool)).tobytes()
    return chunk.translate(None, IGNORED)
