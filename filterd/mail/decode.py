"""Undo the encodings of MIME. Broken input gives what can be read of it, never an error."""

import binascii
import re
import string

from filterd.mail.charset import to_text

NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/=".encode()))
# What a mailing list appends to base64: a rule, or prose after the padding or an empty line.
FOOTER = re.compile(
    rb"\n(?:[-_]{2}|(?<=[=\n]\n).{0,80}?"
    rb"(?:\b[a-z]{2,20} [a-z]{2}|[.:,]\s|[\x80-\xff]{2}|[<\[*]|[A-Za-z] [A-Z][a-z]{3}|^={5}))",
    re.MULTILINE,
)
ENCODINGS = (b"base64", b"quoted-printable")
RUNS = 10_000  # some programs pad every line of base64
ENCODED_WORD = rb"=\?([^?\s]*+)\?([bBqQ])\?([^?]*+)\?="  # RFC 2047 2
NEXT_WORD = re.compile(rb"(.*?)(?:%b(?:\s++(?==\?))?|\Z)" % ENCODED_WORD, re.DOTALL)


def from_transfer_encoding(data: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != b"base64":
        return data
    data = b"\n\n" + data.replace(b"\r", b"")
    footer = FOOTER.search(data)
    end = footer.start() if footer else len(data)
    return from_base64(data[:end]) + data[end:]


def from_base64(data: bytes) -> bytes:
    runs = (run.replace(b"=", b"") for run in data.translate(None, NOT_BASE64).split(b"=", RUNS) if run)
    return b"".join(binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs)


def field_text(value: bytes, charset: str) -> str:
    """The text of a field. Bytes outside encoded words are taken to be in `charset`.

    >>> field_text(b"Re: =?utf-8?q?caf=C3?= =?UTF-8?B?qQ==?= at 9", "")
    'Re: café at 9'
    """
    runs: list[tuple[str, bytes]] = []
    for before, label, method, word in NEXT_WORD.findall(value):
        if before:
            runs.append((charset, before))
        if word:
            declared = label.decode("latin-1").partition("*")[0].lower()  # RFC 2231 5 adds a language
            data = from_base64(word) if method in b"bB" else binascii.a2b_qp(word, header=True)
            if runs and runs[-1][0] == declared:  # a character may be split between two words
                data = runs.pop()[1] + data
            runs.append((declared, data))
    return "".join(to_text(data, declared) for declared, data in runs)
