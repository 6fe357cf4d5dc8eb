"""Mailboxes on disk, as the common programs write them."""

import itertools
import re

SEPARATOR = b"From sender@example.org Sat Jan  3 10:00:00 2026\n"
_numbers = itertools.count()


def unix(raw):
    return raw.replace(b"\r\n", b"\n")


def maildir(path, messages=(), flags="S"):
    """Adds the messages, and returns their files."""
    for leaf in ("cur", "new", "tmp"):
        (path / leaf).mkdir(parents=True, exist_ok=True)
    files = []
    for raw in messages:
        files.append(path / "cur" / f"1767434400.M{next(_numbers):06}.host:2,{flags}")
        files[-1].write_bytes(unix(raw))
    return files


def mboxrd(messages, separator=SEPARATOR):
    return b"".join(separator + re.sub(rb"(?m)^(>*From )", rb">\1", unix(raw)) + b"\n" for raw in messages)


def dovecot_mbox(messages):
    """Nothing is quoted, and Content-Length says where a message ends."""
    parts = [unix(raw).partition(b"\n\n") for raw in messages]
    return b"".join(SEPARATOR + b"%b\nContent-Length: %d\n\n%b\n" % (top, len(body), body) for top, _, body in parts)
