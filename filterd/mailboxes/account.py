"""Finding every message of an IMAP account, as `walk` does under a path."""

from collections.abc import Iterator

from filterd.config.feedback import Account
from filterd.mailboxes import scratch
from filterd.mailboxes.folders import Kind
from filterd.mailboxes.imap import PAGE, Folder, Session, Summary, connect
from filterd.mailboxes.stored import LARGEST, TOO_LARGE, Stored, Unreadable
from filterd.mailboxes.walk import Skip

BODIES = 16 * 1024**2  # bytes of mail in one FETCH


def find(account: Account, since: float | None, *, download: bool, skip: Skip) -> Iterator[Stored]:
    """The account's mail. What a verdict has sent to Junk is "aside". Only what is downloaded can be read."""
    seen, is_complete = set[int](), True
    with connect(account) as session:
        for folder in sorted(session.folders(), key=lambda folder: folder.kind == "unknown"):
            try:
                if folder.kind == "unknown" and not is_complete:
                    raise Unreadable.because(folder.name, "it may hold the mail of a folder that cannot be read")
                yield from _stored(session, folder, since, download, skip, seen)
            except Unreadable as error:
                skip(error)
                is_complete = False


def _stored(
    session: Session, folder: Folder, since: float | None, download: bool, skip: Skip, seen: set[int]
) -> Iterator[Stored]:
    """Of All Mail, which comes last, only what is in no other folder: that is archived mail, and ham."""
    place, wanted = f"{session.account.user}/{folder.name}", []
    for each in session.summaries(1, session.open(folder.name).next, since):
        if isinstance(each.header, Unreadable):
            skip(each.header)
        elif folder.kind != "unknown" or hash(each.header) not in seen:
            seen.add(hash(each.header))
            if folder.kind == "aside" or each.is_deleted or (folder.kind != "ham" and each.is_flagged()):
                yield Stored(f"{place}:{each.uid}", place, "aside", each.time)
            elif each.size > LARGEST:
                skip(Unreadable.because(f"{place}:{each.uid}", TOO_LARGE))
            else:
                wanted.append(each._replace(header=b""))
    kind: Kind = "ham" if folder.kind == "unknown" else folder.kind
    for group in _groups(wanted):
        bodies = session.bodies([each.uid for each in group]) if download else {}
        for each in group:
            if isinstance(raw := bodies.get(each.uid, b""), Unreadable):
                skip(raw)
            else:
                name, start, login = f"{place}:{each.uid}", scratch.append(raw), session.account.user
                yield Stored(name, place, kind, each.time, 0, start, len(raw), copy=scratch.path(), login=login)


def _groups(summaries: list[Summary]) -> Iterator[list[Summary]]:
    start = size = 0
    for end, summary in enumerate(summaries, 1):
        size += summary.size
        if size >= BODIES or end - start == PAGE or end == len(summaries):
            yield summaries[start:end]
            start, size = end, 0
