"""Where a header starts and ends, and the fields in it."""

import re

NAME = rb"[!-9;-~]{1,200}+[ \t]{0,200}+:"  # RFC 5322 2.2, with the white space that 4.5 allows before the colon
FIELD = re.compile(NAME)
ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:)[^\n]{0,998}\n)?")
BLANK_LINE = re.compile(rb"\n\r?\n")


def header_end(raw: bytes) -> int:
    """The offset just past the empty line that ends the header, or the length of a message that has none."""
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    found = BLANK_LINE.search(raw)
    return found.end() if found else len(raw)
