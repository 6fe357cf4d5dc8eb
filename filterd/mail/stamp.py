"""Put verdict fields on a message."""

import re

from filterd.mail.header import ENVELOPE, FIELD, header_end

__all__ = ["header_end", "is_verdict_field", "stamp"]

NAMES = r"x-(?:spam-(?:flag|status|level|score)|filterd)"
VERDICT = re.compile(rb"^%b[ \t]*:.*\n?(?:[ \t].*\n?)*" % NAMES.encode(), re.I | re.M)


def is_verdict_field(name: str) -> bool:
    return re.fullmatch(NAMES, name.strip(), re.I) is not None


def stamp(raw: bytes, fields: bytes) -> list[bytes | memoryview]:
    envelope = ENVELOPE.match(raw)
    start = envelope.end() if envelope else 0
    if not FIELD.match(raw, start) and not raw.startswith((b"\n", b"\r\n"), start):
        return [raw[:start], fields, b"\r\n", memoryview(raw)[start:]]
    end = header_end(raw)
    return [raw[:start], fields, VERDICT.sub(b"", raw[start:end]), memoryview(raw)[end:]]
