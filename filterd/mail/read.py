"""From the bytes of a message to its id and excerpt."""

import hashlib
import re
from email.utils import parseaddr

from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.header import header_end


def read(raw: bytes) -> Mail:
    end = header_end(raw)
    found = re.findall(r"(?m)^([!-9;-~]+):(.*(?:\n[ \t].*)*)", raw[:end].decode(errors="replace"))
    fields = [(name.lower(), " ".join(value.split())) for name, value in found]
    first = dict(reversed(fields))
    author, subject = first.get("from", ""), first.get("subject", "")
    digest = hashlib.sha256((f"{author}\0{subject}\0".encode() + raw[end:]).translate(None, b" \t\r\n>"))
    header = "\n".join(f"{n}: {v[:240]}" for n, v in fields if not n.startswith(("x-spam", "x-filterd")))
    text = " ".join(f"{subject} {raw[end : end + 6000].decode(errors='replace')}".split())
    return Mail(
        digest.hexdigest()[:32],
        Excerpt(header[:4000].encode(), text.encode()),
        parseaddr(author[:240])[1].lower(),
        subject,
        first.get("message-id", ""),
        tuple(value for name, value in fields if name == "authentication-results"),
    )
