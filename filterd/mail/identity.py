"""The id of a message: the same in transit and in the mailbox that it is delivered to.

The id is part of the stored format. Whatever changes a value here orphans every stored report, so nothing here may
depend on how excerpts are made.
"""

import hashlib
import re

from filterd.mail.chunks import CHUNK, chunks
from filterd.mail.header import KeyFields

IGNORED = b" \t\r\n\v\f>"  # delivery changes line ends, folds long lines and quotes "From "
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
    if author.find(b"<") < 0 and stop - start < CHUNK and has_supplied_from(b"\n" + raw[start:stop].lower()):
        author = b""
    author, subject = author.translate(None, IGNORED + QUOTING), fields.get(b"subject", b"").translate(None, IGNORED)
    digest, size = hashlib.sha256(b"%b\n%b\n" % (author[:FIELD_LIMIT], subject[:FIELD_LIMIT])), 0
    for at in chunks(stop, len(raw)):
        kept = raw[at : at + CHUNK].translate(None, IGNORED)
        digest.update(kept)
        size += len(kept)
    return digest.hexdigest()[:32], size


def has_supplied_from(header: bytes) -> bool:
    supplied = SUPPLIED_FROM.match(header, header.find(b"\nfrom:"))
    return supplied is not None and b"\nmessage-id:" in header and b"\ndate:" in header
