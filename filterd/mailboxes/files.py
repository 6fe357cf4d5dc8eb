"""The messages in one file, which may be one message or an mbox, and may be compressed or a pipe."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from filterd.mailboxes import flags, formats, mbox, scratch
from filterd.mailboxes.folders import Kind, kind_on_disk
from filterd.mailboxes.stored import LARGEST, Stored, reading, unpacked

TAKEOUT = re.compile(rb"From \d+@xxx ")
PATCH = re.compile(rb"From \w+ Mon Sep 17 00:00:00 2001")  # the fixed date of git format-patch


def messages_in(path: str, kind: Kind, *, is_named: bool) -> Iterator[Stored]:
    """A file that the user has named need not have a header. Raises Unreadable, after the messages that it could."""
    with reading(path), Path(path).open("rb") as file:
        stream = formats.decompressing(file)
        if not (head := stream.read(mbox.CHUNK)) and not is_named:
            return  # an empty mbox
        formats.check(head, needs_header=not is_named)
        source: IO[bytes] = file
        start, copy = 0, ""
        if stream is not file or not file.seekable():
            source, start, copy = scratch.file(), scratch.append(head), scratch.path()
            while chunk := stream.read(1024**2):
                if scratch.append(chunk) - start > LARGEST and not mbox.is_mbox(head):
                    break  # `read` will say that it is too large
        end, modified = source.seek(0, os.SEEK_END), os.fstat(file.fileno()).st_mtime
        directory, name = str(Path(path).parent), Path(path).name.lower()
        if not _is_mailbox(name, head, source, start, end):
            kind = flags.kind_of(mbox.header_of(head), kind)
            yield Stored(path, directory, kind, modified, 0, start, end - start, copy=copy, is_dated_by_header=True)
            return
        kind = kind if is_named else kind_on_disk(Path(path).name, kind)
        if kind == "aside" and TAKEOUT.match(head) and "spam" in name:
            kind = "unknown"  # "All mail Including Spam and Trash", in any language: the labels decide
        for number, span in enumerate(mbox.spans(source, start, end), 1):
            is_alone = number == 1 and span.end >= end - 2  # a saved message as likely as a mailbox
            folder, size = directory if is_alone else path, span.end - span.start
            own = flags.kind_of(span.header, "ham" if kind == "unknown" and not is_alone else kind)
            yield Stored(path, folder, own, modified, number, span.start, size, span.is_quoted, copy, True)


def unpack(raw: bytes, path: str) -> tuple[bytes, int]:
    """The message in the bytes of a file or of "-", which may be compressed or an mbox of one. Raises Unreadable.

    The number is of the messages that they seem to hold. If that is more than one, all come as one.
    """
    with reading("/dev/stdin" if path == "-" else path):
        file = io.BytesIO(raw := unpacked(raw))
    if not _is_mailbox(path.lower(), raw, file, 0, len(raw)):
        return raw, 1
    first, *others = mbox.spans(file, 0, len(raw))
    return raw if others else mbox.message_of(raw[first.start : first.end], first.is_quoted), 1 + len(others)


def _is_mailbox(name: str, head: bytes, file: IO[bytes], start: int, end: int) -> bool:
    """A file named .eml may start like an mbox, and be one message that quotes another or a patch."""
    if not mbox.is_mbox(head) or ".eml" not in Path(name).suffixes:
        return mbox.is_mbox(head)
    first, *others = mbox.spans(file, start, end)
    others = [span for span in others if PATCH.match(first.header) or not PATCH.match(span.header)]
    empty_line = 2 if first.header.partition(b"\n")[0].endswith(b"\r") else 1  # with which an mbox would end
    return len(others) > 1 or (len(others) == 1 and others[0].end + empty_line == end)
