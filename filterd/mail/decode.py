"""Undo transfer encodings, encoded words and charsets. Broken input gives what can be read of it, never an error."""

import binascii
import re
from contextlib import suppress

import webencodings
from turbohtml.detect import Detection, detect  # it also registers a browser's decoders, as whatwg-*

NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))
# What a mailing list appends to base64: a rule or a line of prose, or words on its last line.
PROSE = rb"\b[a-z]{2,20} [a-z]{2}|[.:,]\s|[\x80-\xff]{2}|[<\[*]|[A-Za-z] [A-Z][a-z]{3}"
FOOTER = re.compile(rb"\n(?:[-_]{2}|={5}|(?![A-Za-z0-9+/]{16}).{0,80}?(?:%b))" % PROSE)
LAST_WORDS = re.compile(rb"(?:=|[\w+/]{16}(?= [A-Za-z].*\n*\Z))(?!(?>\n*+[\w+/]{4})*+\n*+\Z)([^=]++)\Z")
ENCODINGS = (b"base64", b"quoted-printable")
ENCODED_WORD = rb"=\?([^?\s]*+)\?([bBqQ])\?([^?]*+)\?="  # RFC 2047 2
NEXT_WORD = re.compile(rb"(.*?)(?:%b(?:\s++(?==\?))?|\Z)" % ENCODED_WORD, re.DOTALL)
# What mail uses and browsers do not. No other name reaches Python's codecs, one of which is the quadratic punycode.
CODECS = {
    "cp932": "whatwg-shift_jis", "cp936": "whatwg-gbk", "cp949": "whatwg-euc-kr", "uhc": "whatwg-euc-kr",
    "cp950": "whatwg-big5", "iso-2022-jp-2": "iso2022_jp_2", "cp850": "cp850", "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz", "utf-7": "utf-7", "unicode-1-1-utf-7": "utf-7", "utf-16": "utf-16", "ibm850": "cp850",
}  # fmt: skip
ALSO_VALID_UTF8 = ("iso2022", "hz", "utf-7", "utf-16", "whatwg-utf-16")
# As guesses for a few words, these are nearly always Windows-1252.
UNLIKELY = ["windows-1250", "windows-1257", "windows-1258", "ibm866", *(f"iso-8859-{n}" for n in (2, 4, 5, 6, 13))]
GUESSING = Detection(excluded=frozenset(UNLIKELY))
GUESSED_FROM = re.compile(rb"[\x80-\xff].{0,2000}[^\0-\x2f]{0,2000}", re.DOTALL)  # it ends between characters


def to_text(data: bytes, charset: str) -> str:
    """The charset is a hint, which may be missing or wrong. A name means what it does in a browser: gb2312 is GBK."""
    known = webencodings.lookup(charset) or webencodings.lookup(charset.replace("_", "-").replace("win-", "cp"))
    codec = CODECS.get(charset) or (f"whatwg-{known.name}" if known and known.name != "replacement" else "utf-8")
    codec = "utf-8" if codec == "utf-7" and not data.isascii() else codec  # each error in UTF-7 is slow
    if 0x1B in data and b"\x1b$" in data and not codec.startswith(ALSO_VALID_UTF8):
        # Two escapes in a row, as where encoded words meet, are an error to a browser.
        text = data.replace(b"\x1b(B\x1b", b"\x1b").replace(b"\x1b(J\x1b", b"\x1b").decode("whatwg-iso-2022-jp")
        if (codec.endswith("2022-jp") and data.isascii()) or not is_garbled(text):
            return text
    if not codec.startswith(ALSO_VALID_UTF8):
        with suppress(UnicodeDecodeError):
            return data.decode()
    text = data.decode(codec, "replace")
    if is_garbled(text) and (start := GUESSED_FROM.search(data)):
        return data.decode(detect(data[max(start.start() - 20, 0) : start.end()], GUESSING).codec or "whatwg-latin1")
    return text


def is_garbled(text: str) -> bool:
    return "\ufffd" in text and 3 * text.count("\ufffd") > len(text) - len(text.encode("ascii", "ignore"))


def from_transfer_encoding(data: bytes, encoding: bytes) -> bytes:
    if encoding != b"base64":
        return binascii.a2b_qp(data) if encoding == b"quoted-printable" else data
    data = b"\n" + data.replace(b"\r", b"")
    end = footer.start() if (footer := FOOTER.search(data, max(len(data) - 8000, 0))) else len(data)
    if words := LAST_WORDS.search(data, max(end - 200, 0), end):
        end = words.start(1)
    return from_base64(data[:end]) + data[end:]


def from_base64(data: bytes) -> bytes:
    runs = data.translate(None, NOT_BASE64).split(b"=", 20 + len(data) // 30)  # some programs pad every line
    runs = [run.replace(b"=", b"") for run in runs if run]
    return b"".join(binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs)


def field_text(value: bytes, charset: str) -> str:
    """The text of a field. Bytes outside encoded words are taken to be in `charset`."""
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
