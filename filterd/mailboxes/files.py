"""The messages in one file, which may be one message or an mbox, and may be gzip or a pipe."""

import gzip
import os
import re
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from filterd.mailboxes import marks, mbox, scratch
from filterd.mailboxes.folders import Kind, kind_on_disk
from filterd.mailboxes.stored import GZIP, LARGEST, READ_ERRORS, Stored, Unreadable, gunzipped

ARCHIVE = re.compile(rb"PK\x03\x04|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[\0 ]", re.DOTALL)
OUTLOOK = (b"!BDN", b"\xd0\xcf\x11\xe0")  # .pst and .msg
MAIL_FIELD = re.compile(rb"^(?:\xef\xbb\xbf)?(?:from|to|subject|date|received|message-id|return-path) *:", re.I | re.M)


def messages_in(path: str, kind: Kind, *, is_named: bool) -> Iterator[Stored]:
    """A file that the user has named need not look like mail. Raises Unreadable, after the messages that it could."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs more than the opening)
            head = os.pread(file.fileno(), mbox.CHUNK, 0) if file.seekable() else None
            if head is None or head.startswith(GZIP):
                yield from _unpacked(BufferedReader(file), path, kind, is_named)
            else:
                yield from _messages(file.fileno(), head, 0, path, "", kind, is_named)
    except READ_ERRORS as error:
        raise Unreadable.because(path, error) from None


def unpack(raw: bytes, path: str) -> tuple[bytes, int]:
    """The message in the bytes of a file or of "-", which may be gzip or an mbox of one. Raises Unreadable.

    The number is of the messages that they seem to hold. If that is more than one, all come as one.
    """
    path = "/dev/stdin" if path == "-" else path
    try:
        raw = gunzipped(raw, path)
        with os.fdopen(os.memfd_create("mail"), "wb") as copy:
            copy.write(raw)
            copy.flush()
            place = f"/proc/self/fd/{copy.fileno()}"
            found = list(_messages(copy.fileno(), raw[: mbox.CHUNK], 0, path, place, "unknown", is_named=True))
            return found[0].read() if len(found) == 1 else raw, len(found)
    except READ_ERRORS as error:
        raise Unreadable.because(path, error) from None


def _unpacked(source: BufferedReader, path: str, kind: Kind, is_named: bool) -> Iterator[Stored]:
    stream = gzip.GzipFile(fileobj=source) if source.peek(2).startswith(GZIP) else source
    head = stream.read(mbox.CHUNK)
    _refuse_other_formats(head, path, is_named)
    start = scratch.append(head)
    while chunk := stream.read(1024**2):
        if scratch.append(chunk) - start > LARGEST and not mbox.is_mbox(head):
            break  # `read` will say that it is too large
    yield from _messages(scratch.file().fileno(), head, start, path, scratch.path(), kind, is_named)


def _messages(file: int, head: bytes, start: int, path: str, copy: str, kind: Kind, is_named: bool) -> Iterator[Stored]:
    """Those from `start`, where `head` was read, to the end of an open file, which is `path` or its copy."""
    status = os.fstat(file)
    end, modified = status.st_size, (Path(path).stat() if copy else status).st_mtime
    directory, _, name = path.rpartition("/")
    if not head and not is_named:
        return  # an empty mbox
    if not mbox.is_mbox(head) or name.lower().removesuffix(".gz").endswith(".eml"):
        _refuse_other_formats(head, path, is_named)
        kind = marks.marked(mbox.header_of(head), kind)
        yield Stored(path, directory or ".", kind, modified, 0, start, end - start, copy=copy, is_dated_by_header=True)
        return
    kind = kind if is_named else kind_on_disk(name, kind)
    for number, span in enumerate(mbox.spans(file, start, end), 1):
        is_alone = number == 1 and span.end >= end - 2  # a saved message as likely as a mailbox
        yield Stored(
            path,
            (directory or ".") if is_alone else path,
            marks.marked(span.header, "ham" if kind == "unknown" and not is_alone else kind),
            modified,
            number,
            span.start,
            span.end - span.start,
            span.is_quoted,
            copy,
            is_dated_by_header=True,
        )


def _refuse_other_formats(head: bytes, path: str, is_named: bool) -> None:
    if ARCHIVE.match(head):
        raise Unreadable.because(path, "it is an archive: unpack it first")
    if head.startswith(OUTLOOK):
        raise Unreadable.because(path, "it is in Outlook's own format: export it as mbox or .eml")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Unreadable.because(path, "it is UTF-16 text: save the message again as it came, or as UTF-8")
    if not is_named and not MAIL_FIELD.search(head):
        raise Unreadable.because(path, "it does not look like mail")
    if head.count(b"\r", 0, 1000) > 1 and b"\n" not in head:
        raise Unreadable.because(path, "its lines end in CR alone: convert it with mac2unix")
