"""The scripts in which a text is written, such as LATIN, CYRILLIC or CJK, by Unicode's names for its letters."""

import unicodedata
import zlib
from collections import Counter

CELLS = 256  # of the table that counts ham by script; the few dozen living scripts seldom share one
SAMPLE = 600  # bytes at the start of the text
LEAST_SHARE = 0.2  # of its letters, so that a quoted name or a smiley is not a script of the text


def scripts(text: bytes) -> set[str]:
    """
    >>> sorted(scripts("Привет, see you at the café (ツ)".encode()))
    ['CYRILLIC', 'LATIN']
    """
    if (sample := text[:SAMPLE]).isascii():
        return {"LATIN"}
    letters = Counter[str]()
    for letter, count in Counter(unicodedata.normalize("NFKC", sample.decode(errors="ignore"))).items():
        if letter.isalpha():
            letters[unicodedata.name(letter, "").partition(" ")[0]] += count
    return {name for name, count in letters.items() if count >= LEAST_SHARE * letters.total()}


def cell(script: str) -> int:
    return zlib.crc32(script.encode()) % CELLS
