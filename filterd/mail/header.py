"""Where a header starts and ends, and what its key fields say of a message or a part (RFC 2045, 2183, 2231)."""

import re
from functools import lru_cache
from urllib.parse import unquote_to_bytes

import numpy as np
from msgspec import Struct

CHUNK = 1 << 16  # more than any sane header, and as much as is searched at a time
NAME = rb"[!-9;-~]{1,998}+[ \t]{0,998}+:"  # RFC 5322 2.2, with the white space that 4.5 allows before the colon
VALUE = rb".*+(?>\n[ \t].*+)*+"
FIELD = re.compile(NAME)
FIELDS = re.compile(rb"(?>%b%b(?:\n|\Z))*+" % (NAME, VALUE))
KEY_FIELD = re.compile(
    rb"\n(?=[FSCfsc])((?i:from|subject|content-(?:type|transfer-encoding|disposition)))[ \t]*+:(%b)" % VALUE
)
# What a file may have before its header: a byte order mark, and the line that starts a message in an mbox (RFC 4155).
ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*+:).{0,998}+\n)?")
EMPTY_LINE = (b"\n", b"\r\n")
BARE_CR = re.compile(rb"\r(?:\r[^\r\n]|(?i:from|subject):)")
REACH = 1 << 18  # from each end of a header, in which its key fields are looked for
KEY_LIMIT = 8192  # eight lines of the greatest length (RFC 5322 2.1.1)
TOKEN = re.compile(rb"""^(?>[\s"']|\([^()]*+\))*+([\w.+/-]*+)""")
WORDS = rb"([^;\s]*+)((?>\s++(?:=\?[^;\s]++|[^;\s=]++(?!=)))*+)"  # some programs leave the quotes off a name
PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"((?>[^"\\]++|\\"(?![;\s]*+\Z|;)|\\)*+)"?|%b)' % WORDS)
CONTENT_FIELDS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
KeyFields = dict[bytes, bytes]


def header_start(raw: bytes, start: int = 0) -> int:
    return envelope.end() if (envelope := ENVELOPE.match(raw, start)) else start


def empty_line(raw: bytes, start: int, end: int) -> int:
    """The offset of the first empty line from the line at `start` on, or `end`."""
    if raw.startswith(EMPTY_LINE, start, end):
        return start
    for at in range(start, end, CHUNK):
        codes = np.frombuffer(raw[at : min(at + CHUNK + 2, end)] + b" ", np.uint8)  # a search may take 20 times as long
        is_lf = codes == ord("\n")
        if (found := is_lf[:-2] & (is_lf[1:-1] | ((codes[1:-1] == ord("\r")) & is_lf[2:]))).any():
            return at + int(found.argmax()) + 1
    return end


def header_end(raw: bytes) -> int:
    """The offset just past the first empty line, or the length of a message that has none."""
    return raw.find(b"\n", empty_line(raw, header_start(raw), len(raw))) + 1 or len(raw)


def fields_end(raw: bytes, start: int, end: int) -> int:
    """The offset of the first line that is not part of a field, which is where Postfix and Exim end a header."""
    stop = fields.end() if (fields := FIELDS.match(raw, start, min(start + CHUNK, end))) else start
    return stop if stop - start < CHUNK // 2 else empty_line(raw, start, end)


def mended(raw: bytes, start: int, stop: int) -> tuple[bytes, int, int]:
    """The message, and where its header starts and ends, even if its lines end in CR or an empty one comes first."""
    if raw.find(b"\n", stop, len(raw) - 2) < 0 and BARE_CR.search(raw, 0, CHUNK):
        raw, start, stop = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), 0, 0
    if stop == start:
        late = header_start(raw, start + len(top := raw[start : start + 100]) - len(top.lstrip(b"\r\n")))
        if key_fields(raw, late, late_stop := fields_end(raw, late, len(raw))):
            start, stop = late, late_stop
    return raw, start, mended_end(raw, stop, len(raw))


def mended_end(raw: bytes, stop: int, end: int) -> int:
    """Where a mail program ends the header whose fields stop at `stop`: it reads on past a broken fold."""
    if raw.startswith(EMPTY_LINE, stop):
        return stop
    blank = empty_line(raw, stop, end)
    return blank if key_fields(raw, stop, blank) else stop


def key_fields(raw: bytes, start: int, end: int) -> KeyFields:
    """The first From, Subject, Content-Type, -Transfer-Encoding and -Disposition, by their names in lower case."""
    header = raw[start:end] if end - start <= 2 * REACH else raw[start : start + REACH] + raw[end - REACH : end]
    return {name.lower(): value[:KEY_LIMIT] for name, value in reversed(KEY_FIELD.findall(b"\n" + header))}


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

    @classmethod
    @lru_cache(128)  # most parts have one of a few forms
    def of(cls, *values: bytes | None) -> "ContentInfo":
        """From the values of CONTENT_FIELDS."""
        kind, encoding, display = [TOKEN.findall(value, 0, 2048)[0].lower() if value else b"" for value in values]
        given, named = parameters(values[0] or b""), parameters(values[2] or b"")
        charset = given.get(b"charset", b"").strip(b"' ").decode("latin-1").lower()
        return cls(
            kind=kind if kind.find(b"/") > 0 else b"",
            encoding=encoding,
            charset="" if charset == "us-ascii" else charset,  # the default says nothing of 8-bit text
            boundary=given.get(b"boundary", b"").strip(),
            deletes_spaces=given.get(b"delsp", b"").lower() == b"yes",
            is_attached=display == b"attachment",
            name=named.get(b"filename") or given.get(b"name", b""),
            name_charset=(named.get(b"filename*") or given.get(b"name*", b"")).decode("latin-1").lower(),
        )


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a field, which may come in sections and percent-encoded. "name*" gives the charset."""
    whole, joined = dict[bytes, bytes](), dict[bytes, bytes]()
    in_order = sorted(PARAMETER.findall(value, 0, 2048), key=lambda found: found[1].strip(b"*").zfill(9))
    for name, section, quoted, bare, more in in_order:
        name, text = name.lower(), quoted or (bare + more if name.lower().endswith(b"name") else bare)
        if section.endswith(b"*"):
            whole.setdefault(name + b"*", text.partition(b"'")[0] * (b"'" in text))
            text = unquote_to_bytes(text.split(b"'", 2)[-1])
        if section:
            joined[name] = joined.get(name, b"") + text
        else:
            whole.setdefault(name, text)
    return joined | whole
