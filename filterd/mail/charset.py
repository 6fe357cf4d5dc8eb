"""Bytes become text here, in one call of UnicodeDammit. All else says which codecs a declared charset stands for."""

import logging
import re

import turbohtml.detect  # noqa: F401  (registers a browser's decoders, as whatwg-*)
import webencodings
from bs4.dammit import UnicodeDammit

logging.getLogger("bs4.dammit").disabled = True  # it warns of undecodable text, which in mail is no news

# A browser's decoders know the vendors' extra characters, and lose one character to a bad byte, not the whole text.
CODECS = {name: f"whatwg-{name}" for name in ("gbk", "gb18030", "big5", "shift_jis", "euc-jp", "euc-kr")} | {
    "cp932": "whatwg-shift_jis", "cp936": "whatwg-gbk", "cp949": "whatwg-euc-kr", "uhc": "whatwg-euc-kr",
    "cp950": "whatwg-big5", "iso-2022-jp": "iso2022_jp_ext", "iso-2022-jp-2": "iso2022_jp_2", "cp850": "cp850",
    "iso-2022-kr": "iso2022_kr", "hz-gb-2312": "hz", "utf-7": "utf-7", "unicode-1-1-utf-7": "utf-7",
}  # fmt: skip
ALSO_VALID_UTF8 = ("iso2022", "hz", "utf-7", "utf-16")
# As guesses these were nearly always Windows-1252: leaving them out took 8 garbled sentences of 28 down to 2.
UNLIKELY = (
    *(f"iso-8859-{number}" for number in (3, 4, 5, 10, 13, 16)),
    *(f"ibm{number}" for number in (852, 855, 865, 866)),
    *("windows-1250", "windows-1257", "maccentraleurope", "maccyrillic"),
)
META = re.compile(rb"""<meta[^<>]{1,200}?charset ?= ?["']?(?!utf-16|unicode)([\w-]++)""", re.IGNORECASE)


class _Decoder(UnicodeDammit):
    def find_codec(self, charset: str) -> str | None:
        """A message must not get to name any codec of Python's, such as the quadratic punycode."""
        return charset if charset in self.detector.user_encodings else codec_of(charset.lower())


def to_text(data: bytes, charset: str, may_guess: bool = False) -> str:
    """The declared charset is a hint, which may be missing or wrong. Guessing costs up to 0.5 us a byte."""
    return _Decoder(data, user_encodings=hints(charset, may_guess), exclude_encodings=UNLIKELY).unicode_markup or ""


def hints(charset: str, may_guess: bool) -> tuple[str, ...]:
    codec = codec_of(charset) or "utf-8"
    if codec == "iso2022_jp_ext":  # it lacks ①; a browser's has that, but stumbles where two encoded words meet
        return codec, "whatwg-iso-2022-jp"
    likely = (codec, "utf-8") if codec.startswith(ALSO_VALID_UTF8) else ("utf-8", codec)
    return likely if may_guess else (*likely, "cp1252", "whatwg-utf-8" if charset == "utf-8" else "latin-1")


def codec_of(charset: str) -> str | None:
    """A name means what it does in a browser: gb2312 is GBK."""
    known = webencodings.lookup(charset)
    return CODECS.get(charset) or (CODECS.get(known.name, known.codec_info.name) if known else None)


def meta_charset(html: bytes) -> str:
    """What a page declares. A tag that could be read as ASCII is not in UTF-16, whatever it says."""
    declared = META.search(html, 0, 4096)
    return declared[1].decode().lower() if declared else ""
