"""What the header of a user's own message says: whom it is for, and whether a person wrote it."""

import re
from email.parser import HeaderParser
from email.utils import getaddresses

from filterd.mail.header import header_end, header_start

LIMIT = 16 * 1024  # hundreds of recipients
# RFC 3834 5, RFC 6522, and what older programs write instead. A message that filterd has stamped was received.
NOT_WRITTEN = re.compile(
    r"^(?:auto-submitted:\s*+(?!no\b)|precedence:\s*(?:bulk|junk|auto)|x-auto(?:reply|respond)"
    r"|content-type:\s*multipart/report|return-path:\s*<>|x-filterd:)",
    re.I | re.M,
)


def addressees(raw: bytes) -> list[str] | None:
    r"""The addresses in To, Cc and Bcc, or None if it is an automatic reply, a bounce or a receipt.

    >>> addressees(b'To: "Lee, Ann" <ann@example.org>\nCc: team: bo@example.org;\n\nHi')
    ['ann@example.org', 'bo@example.org']
    >>> addressees(b"To: ann@example.org\nAuto-Submitted: auto-replied\n\nAway")
    """
    top = raw[:LIMIT]
    header = top[header_start(top) : header_end(top)].decode(errors="replace")
    if NOT_WRITTEN.search(header):
        return None
    fields = HeaderParser().parsestr(header)
    values = [value for name in ("to", "cc", "bcc") for value in fields.get_all(name, ())]
    try:
        return [address for value in values for _, address in getaddresses([value]) if "@" in address]
    except RecursionError:  # comments within comments
        return []
