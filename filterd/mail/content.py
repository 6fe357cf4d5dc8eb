"""What the MIME fields of a part say about it (RFC 2045, RFC 2183, RFC 2231)."""

import re
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from filterd.mail.header import KeyFields

TOKEN = re.compile(rb"""[\s"']*+([\w.+/-]*+)""")
PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))')
NAME_CHARSET = re.compile(rb"""name\*(?:0\*)?="?([\w-]{1,40}+)'""", re.IGNORECASE)  # RFC 2231 4


class ContentInfo(Struct, frozen=True, gc=False):
    """Each value is empty if the part does not give it. Only a boundary and a name keep their case."""

    kind: bytes = b""
    encoding: bytes = b""
    charset: str = ""
    boundary: bytes = b""
    deletes_spaces: bool = False  # before its line ends (RFC 3676 4.2)
    is_attached: bool = False
    name: bytes = b""
    name_charset: str = ""


def content_info(fields: KeyFields) -> ContentInfo:
    content_type, disposition = fields.get(b"content-type", b""), fields.get(b"content-disposition", b"")
    kind, given = token(content_type), parameters(content_type)
    charset = given.get(b"charset", b"").strip(b"' ").decode("latin-1").lower()
    name = parameters(disposition).get(b"filename") or given.get(b"name", b"")
    name_charset = NAME_CHARSET.search(disposition + content_type) if name else None
    return ContentInfo(
        kind=kind if kind.find(b"/") > 0 else b"",
        encoding=token(fields.get(b"content-transfer-encoding", b"")),
        charset="" if charset == "us-ascii" else charset,  # the default (RFC 2045 5.2) says nothing of 8-bit text
        boundary=given.get(b"boundary", b"").strip(),
        deletes_spaces=given.get(b"delsp", b"").lower() == b"yes",
        is_attached=token(disposition) == b"attachment",
        name=name,
        name_charset=name_charset[1].decode().lower() if name_charset else "",
    )


def token(value: bytes) -> bytes:
    found = TOKEN.match(value)
    return found[1].lower() if found else b""


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a field, which may come in sections and percent-encoded.

    >>> parameters(b"attachment; filename*0*=utf-8''50%25; filename*1=.pdf")
    {b'filename': b'50%.pdf'}
    """
    whole: dict[bytes, bytes] = {}
    joined: dict[bytes, bytes] = {}
    for name, section, quoted, bare in PARAMETER.findall(value, 0, 2048):
        name, text = name.lower(), quoted or bare
        if section.endswith(b"*"):
            text = unquote_to_bytes(text.split(b"'", 2)[-1])
        if section:
            joined[name] = joined.get(name, b"") + text
        else:
            whole.setdefault(name, text)
    return joined | whole
