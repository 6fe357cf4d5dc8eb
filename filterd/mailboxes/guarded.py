"""Reading stored mail in a guarded process, so that a message which hangs or crashes it is skipped by name."""

from collections.abc import Iterable, Iterator

import msgspec

from filterd.mail.excerpt import Mail
from filterd.mailboxes.stored import Stored, Unreadable
from filterd.mailboxes.walk import Skip
from filterd.worker.reader import Reader, ReadFailed, read_mail

LOAD = 1 << 20  # bytes that are handed over together, since one message at a time costs a tenth more


def read_all(messages: Iterable[Stored], reader: Reader, skip: Skip) -> Iterator[tuple[Stored, Mail]]:
    load, size = list[tuple[Stored, bytes]](), 0
    for stored in messages:
        try:
            load.append((stored, raw := stored.read()))
        except Unreadable as error:
            skip(error)
            continue
        if (size := size + len(raw)) > LOAD:
            yield from _read_load(load, reader, skip)
            load, size = [], 0
    yield from _read_load(load, reader, skip)


def _read_load(load: list[tuple[Stored, bytes]], reader: Reader, skip: Skip) -> Iterator[tuple[Stored, Mail]]:
    try:
        mails = reader.run(_read_packed, msgspec.msgpack.encode([raw for _, raw in load]))
    except ReadFailed:
        for stored, raw in load:
            try:
                yield stored, reader.run(read_mail, raw)
            except ReadFailed as failure:
                skip(Unreadable.because(stored.name, failure))
    else:
        yield from zip([stored for stored, _ in load], mails, strict=True)


def _read_packed(packed: bytes) -> list[Mail]:
    return [read_mail(raw) for raw in msgspec.msgpack.decode(packed)]
