"""The messages in one file, which may be one message or an mbox, and may be compressed or a pipe."""

import os
import re
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

from filterd.mailboxes import flags, formats, mbox, scratch
from filterd.mailboxes.folders import Kind, kind_on_disk
from filterd.mailboxes.stored import LARGEST, Stored, reading, unpacked

TAKEOUT = re.compile(rb"From \d+@xxx ")
PATCH = re.compile(rb"From \w+ Mon Sep 17 00:00:00 2001")  # the fixed date of git format-patch


def messages_in(path: str, kind: Kind, *, is_named: bool) -> Iterator[Stored]:
    """A file that the user has named need not have a header. Raises Unreadable, after the messages that it could."""
    with reading(path), Path(path).open("rb") as file:
        stream = formats.unpacked(file)
        if not (head := stream.read(mbox.CHUNK)) and not is_named:
            return  # an empty mbox
        formats.check(head, needs_header=not is_named)
        if stream is file and file.seekable():
            yield from _messages(file.fileno(), head, 0, path, "", kind, is_named)
        else:
            start = _copy(head, stream)
            yield from _messages(scratch.file().fileno(), head, start, path, scratch.path(), kind, is_named)


def unpack(raw: bytes, path: str) -> tuple[bytes, int]:
    """The message in the bytes of a file or of "-", which may be compressed or an mbox of one. Raises Unreadable.

    The number is of the messages that they seem to hold. If that is more than one, all come as one.
    """
    path = "/dev/stdin" if path == "-" else path
    with reading(path), os.fdopen(os.memfd_create("mail"), "wb") as copy:
        copy.write(raw := unpacked(raw))
        copy.flush()
        place = f"/proc/self/fd/{copy.fileno()}"
        found = list(_messages(copy.fileno(), raw[: mbox.CHUNK], 0, path, place, "unknown", is_named=True))
        return found[0].read() if len(found) == 1 else raw, len(found)


def _copy(head: bytes, rest: BufferedIOBase) -> int:
    """Returns where it starts in the scratch file."""
    start = scratch.append(head)
    while chunk := rest.read(1024**2):
        if scratch.append(chunk) - start > LARGEST and not mbox.is_mbox(head):
            break  # `read` will say that it is too large
    return start


def _messages(file: int, head: bytes, start: int, path: str, copy: str, kind: Kind, is_named: bool) -> Iterator[Stored]:
    """Those from `start`, where `head` was read, to the end of an open file, which is `path` or its copy."""
    end, modified = os.fstat(file).st_size, Path(path).stat().st_mtime
    directory, _, name = path.rpartition("/")
    if not mbox.is_mbox(head) or (".eml" in Path(name.lower()).suffixes and _is_one_message(file, start, end)):
        kind = flags.kind_of(mbox.header_of(head), kind)
        yield Stored(path, directory or ".", kind, modified, 0, start, end - start, copy=copy, is_dated_by_header=True)
        return
    kind = kind if is_named else kind_on_disk(name, kind)
    if kind == "aside" and TAKEOUT.match(head) and "spam" in name.lower():
        kind = "unknown"  # "All mail Including Spam and Trash", in any language: the labels decide
    for number, span in enumerate(mbox.spans(file, start, end), 1):
        is_alone = number == 1 and span.end >= end - 2  # a saved message as likely as a mailbox
        folder = (directory or ".") if is_alone else path
        own = flags.kind_of(span.header, "ham" if kind == "unknown" and not is_alone else kind)
        size = span.end - span.start
        yield Stored(path, folder, own, modified, number, span.start, size, span.is_quoted, copy, True)


def _is_one_message(file: int, start: int, end: int) -> bool:
    """Whether a file that starts like an mbox is what its name says: a message, which may quote a patch or another."""
    first, *others = mbox.spans(file, start, end)
    others = [span for span in others if PATCH.match(first.header) or not PATCH.match(span.header)]
    empty_line = 2 if first.header.partition(b"\n")[0].endswith(b"\r") else 1  # with which an mbox would end
    return not others or (len(others) == 1 and others[0].end + empty_line != end)
