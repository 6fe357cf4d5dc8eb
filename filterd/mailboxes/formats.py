"""What a file's first bytes say it is. Compressed mail is unpacked, and any other format is refused by name."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from io import BufferedIOBase, BufferedReader
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zstd.ZstdError)
MAIL_FIELD = re.compile(rb"^(?:\xef\xbb\xbf)?(?:from|to|subject|date|received|message-id|return-path) *:", re.I | re.M)
DOVECOT = "copy it to a plain Maildir with `doveadm backup`, or use `filterd learn --imap`"
DBOX = f"is in Dovecot's sdbox or mdbox format: {DOVECOT}"
REFUSED = {
    rb"Dovecot-LZ4": f"is compressed with Dovecot's LZ4: {DOVECOT}",
    rb"CRYPTED\x03\x07": f"is encrypted by Dovecot's mail_crypt: {DOVECOT}",
    rb"[12] M[0-9a-f]+ C[0-9a-f]+\n": DBOX,
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "is an archive: unpack it first",
    rb"\x04\x22\x4d\x18": "is compressed with LZ4: unpack it first",
    rb"-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/": "is encrypted: decrypt it first",
    rb"!BDN|\xd0\xcf\x11\xe0": "is in Outlook's own format: export it as mbox or .eml",
    rb"\d+ *\n[!-9;-~]+:": "is in Apple Mail's .emlx format: export it as mbox",
    rb"\x01{4}\r?\n|BABYL OPTIONS:": "is an MMDF or Babyl mailbox: convert it to mbox",
    rb"\xff\xfe|\xfe\xff": "is UTF-16 text: save the message again as it came, or as UTF-8",
    rb"[^\r\n]*\r[^\r\n]*\r[^\n]*\Z": "has lines that end in CR alone: convert it with mac2unix",
}
BINARY = re.compile(rb"[\0-\x08\x10-\x19\x1c-\x1f]")  # ISO 2022 text has the other controls


def decompressing(file: "BufferedReader[Any]") -> BufferedIOBase:
    """The file itself, unless it is compressed."""
    magic = file.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if re.match(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", magic):
        return bz2.BZ2File(file)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    return zstd.ZstdFile(file) if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", magic) else file


def check(head: bytes, *, needs_header: bool = False) -> None:
    """Raises ValueError unless these bytes can start a message or an mbox."""
    for magic, cause in REFUSED.items():
        if re.match(magic, head):
            raise ValueError(f"it {cause}")
    # Compressed data may hold a field's name as it is, but only after bytes that are not text.
    field = MAIL_FIELD.search(head)
    if BINARY.search(head, 0, min(field.start(), 100) if field else len(head)) or (needs_header and not field):
        raise ValueError("it does not look like mail")
