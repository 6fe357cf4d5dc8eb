"""Finding every message under a path, each with the kind that its folder and its flags give it."""

import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from filterd.mailboxes.files import messages_in
from filterd.mailboxes.folders import Kind, kind_on_disk
from filterd.mailboxes.formats import DBOX
from filterd.mailboxes.stored import Stored, Unreadable, reading

LEAVES = ("cur", "new")  # tmp holds deliveries that are not finished
DELETED_OR_DRAFT = re.compile(r"[:;!]2,[A-Z]*[TD][A-Za-z]*$")  # ";" and "!" stand for ":" where a name cannot have one
DELIVERY_TIME = re.compile(r"1\d{9}(?=\.)")
# What Dovecot, Thunderbird, Apple Mail and file managers keep beside the mail.
NOT_MAIL = re.compile(
    r"dovecot[.-].*|subscriptions|table_of_contents|filterlog\.html|thumbs\.db|desktop\.ini"
    r"|.*\.(?:msf|dat|lock|plist|json)",
    re.I | re.S,
)

Skip = Callable[[Unreadable], object]


def find(path: Path, kind: Kind | None = None, *, skip: Skip) -> Iterator[Stored]:
    """Every message under `path`, in order of name. What cannot be read goes to `skip`, unless it is `path` itself.

    `kind` says what the mail is, in place of the name of `path`. Junk, Trash, Drafts and Sent inside it keep their own.
    """
    kind = kind or kind_by_name(path)
    if path.is_dir():
        yield from _walk(path, kind, skip, seen=set(), only_maildirs=False)
    elif _is_leaf(path.absolute().parent) and path.exists():
        yield _delivered(path, kind, path.stat().st_mtime)
    else:
        yield from messages_in(str(path), kind, is_named=True)


def kind_by_name(path: Path) -> Kind:
    path = path.resolve()
    folder = path.parent if _is_leaf(path) else path.parent.parent if _is_leaf(path.parent) else path
    return kind_on_disk(folder.name, "unknown")


def _is_maildir(path: Path) -> bool:
    return (path / "cur").is_dir() or ((path / "new").is_dir() and (path / "tmp").is_dir())


def _is_leaf(path: Path) -> bool:
    return path.name in LEAVES and _is_maildir(path.parent)


def _delivered(path: Path, kind: Kind, modified: float) -> Stored:
    """Copying a Maildir renews its files' times, and copying over IMAP their names. The earlier is the arrival."""
    named = DELIVERY_TIME.match(path.name)
    kind = "aside" if DELETED_OR_DRAFT.search(path.name) else "ham" if kind == "unknown" else kind
    return Stored(str(path), str(path.parent.parent), kind, min(modified, float(named[0])) if named else modified)


def _walk(path: Path, kind: Kind, skip: Skip, seen: set[Path], only_maildirs: bool) -> Iterator[Stored]:
    with reading(str(path)):
        if (real := path.resolve()) in seen:  # links may lead to a folder twice, or in a circle
            return
        seen.add(real)
        if real.name == "dbox-Mails" or (real / "mailboxes/INBOX/dbox-Mails").is_dir():
            raise Unreadable.because(path, f"it {DBOX}")
        is_leaf, is_maildir, children = _is_leaf(path.absolute()), _is_maildir(real), sorted(path.iterdir(), key=str)
    for child in children:
        name = child.name
        try:
            with reading(str(child)):
                status = child.stat()
            if stat.S_ISDIR(status.st_mode):
                if not (is_maildir and name == "tmp"):
                    hides = only_maildirs or is_maildir or name.startswith(".")
                    yield from _walk(child, kind_on_disk(name, kind), skip, seen, only_maildirs=hides)
            elif not stat.S_ISREG(status.st_mode) or name.startswith("."):
                continue
            elif is_leaf:
                yield _delivered(child, kind, status.st_mtime)
            elif not (is_maildir or only_maildirs or NOT_MAIL.fullmatch(name)):
                yield from messages_in(str(child), kind, is_named=False)
        except Unreadable as error:
            skip(error)
