"""Undo the encodings of MIME. Broken input gives what can be read of it, never an error."""

import binascii
import logging
import re
import string
from functools import lru_cache

import webencodings
from bs4.dammit import UnicodeDammit

logging.getLogger("bs4.dammit").disabled = True  # it warns of undecodable text, which in mail is no news

NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/=".encode()))
# What a mailing list appends to base64: a rule, or prose after the padding or an empty line.
FOOTER = re.compile(rb"\n(?:[-_]{2}|(?<=[=\n]\n).{0,80}?(?:\b[a-z]{2,20} [a-z]{2}|[.:,]\s|[\x80-\xff]{2}))")
ENCODINGS = (b"base64", b"quoted-printable")
RUNS = 10_000  # some programs pad every line of base64
ENCODED_WORD = rb"=\?([^?\s]*+)\?([bBqQ])\?([^?]*+)\?="  # RFC 2047 2
NEXT_WORD = re.compile(rb"(.*?)(?:%b(?:\s++(?==\?))?|\Z)" % ENCODED_WORD, re.DOTALL)
META_CHARSET = re.compile(rb"""<meta[^<>]{1,200}?charset ?= ?["']?([\w-]++)""", re.IGNORECASE)
READS_AS_UTF8 = ("iso2022_jp", "utf-16-le", "utf-16-be")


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


def meta_charset(html: bytes) -> str:
    declared = META_CHARSET.search(html, 0, 4096)
    return declared[1].decode() if declared else ""


def to_text(data: bytes, charset: str, guess: bool = False) -> str:
    """The text in `data`, whose declared charset may be missing or wrong.

    Guessing costs up to 0.5 us a byte. Without it, bytes that fit neither UTF-8 nor `charset` are read as Western.
    """
    guess = guess and data.find(b"<?", 0, 2048) < 0  # Beautiful Soup would look up any codec that XML names
    return UnicodeDammit(data, user_encodings=hints(charset, guess)).unicode_markup or ""


@lru_cache(256)
def hints(charset: str, guess: bool) -> tuple[str, ...]:
    declared = webencodings.lookup(charset)  # a label means what it does in a browser: gb2312 is GBK
    codec = declared.codec_info.name if declared else "utf-8"
    likely = (codec, "utf-8") if codec in READS_AS_UTF8 else ("utf-8", codec)
    return likely if guess else (*likely, "cp1252", "latin-1")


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
