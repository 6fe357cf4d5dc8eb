"""An IMAP account, read and never changed: folders are opened with EXAMINE, and mail is fetched with PEEK."""

import contextlib
import imaplib
import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from imapclient import IMAPClient  # type: ignore[import-untyped]
from imapclient.exceptions import LoginError  # type: ignore[import-untyped]

from filterd.config.feedback import Account
from filterd.errors import FilterdError, Unavailable
from filterd.mailboxes import scratch
from filterd.mailboxes.folders import Kind, kind_of
from filterd.mailboxes.stored import LARGEST, Stored
from filterd.state import read_secret

TIMEOUT = 60  # seconds
PAGE = 200  # headers in one FETCH
BODIES = 16 * 1024**2  # bytes of mail in one FETCH
UIDS = 80_000  # in one SEARCH: imaplib refuses a line of over 1 MB
IDLE_LIFE = 25 * 60  # RFC 2177 asks for a new IDLE within 29 minutes
# With Received, these tell one delivery of a message from another, and no move changes them.
FIELDS = "BODY.PEEK[HEADER.FIELDS (X-FILTERD X-SPAM-FLAG RECEIVED MESSAGE-ID DATE FROM TO SUBJECT)]<0.16384>"
OWN_VERDICT = re.compile(rb"^x-filterd:\s*(\w+)", re.I | re.M)
OTHER_VERDICT = re.compile(rb"^x-spam-flag:\s*yes", re.I | re.M)
UNSELECTABLE = {rb"\noselect", rb"\nonexistent"}
# RFC 6154 and 8457. The last three are views of mail that lies elsewhere.
ASIDE = {rb"\trash", rb"\sent", rb"\drafts", rb"\all", rb"\flagged", rb"\important"}


class Folder(NamedTuple):
    name: str
    kind: Kind


class Mark(NamedTuple):
    """Where a folder has got to. Mail that comes later has a UID of `next` or more, while `validity` lasts."""

    validity: int
    next: int
    messages: int


class Head(NamedTuple):
    uid: int
    fields: bytes
    size: int
    time: float
    is_deleted: bool

    @property
    def is_flagged(self) -> bool:
        """Whether it came with a verdict of spam, so that a rule and not a person may have put it into Junk."""
        own = OWN_VERDICT.search(self.fields)
        return own[1].lower() == b"spam" if own else bool(OTHER_VERDICT.search(self.fields))


@contextlib.contextmanager
def connect(account: Account) -> Iterator["Session"]:
    """A failure of the network or the server, in the block too, is raised as Unavailable."""
    password, port = read_secret(account.password_file), account.port or (993 if account.tls == "implicit" else 143)
    try:
        context = None if account.tls == "none" else ssl.create_default_context(cafile=account.ca_file)
    except OSError as error:
        raise FilterdError(f"cannot use {account.ca_file} as ca_file: {error.strerror}") from None
    try:
        client = IMAPClient(account.host, port, ssl=account.tls == "implicit", ssl_context=context, timeout=TIMEOUT)
        try:
            if account.tls == "starttls":
                client.starttls(context)
            # LOGIN carries only ASCII.
            (client.login if (account.user + password).isascii() else client.plain_login)(account.user, password)
            yield Session(client, account)
        finally:
            with contextlib.suppress(OSError):
                client.shutdown()
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message}): check `host`, or set `ca_file`"
    except LoginError as error:
        cause = f"the login is refused: {error}"
    except (OSError, imaplib.IMAP4.error) as error:
        cause = str(getattr(error, "strerror", None) or error)
    else:
        return
    raise Unavailable(f"{account.user} at {account.host}:{port}: {cause}")


class Session:
    def __init__(self, client: IMAPClient, account: Account) -> None:
        self.client, self.account = client, account
        self._count = 0  # of the open folder
        spaces = client.namespace() if client.has_capability("NAMESPACE") else (None, None, None)
        self._foreign = tuple(prefix for space in spaces[1:] for prefix, _ in space or () if prefix)

    def folders(self) -> list[Folder]:
        """The user's own folders, without those that others share."""
        listed = [
            ({flag.lower() for flag in flags}, (delimiter or b"/").decode(), name)
            for flags, delimiter, name in self.client.list_folders()
            if not name.startswith(self._foreign)
        ]
        special: dict[str, Kind] = {name: "aside" for flags, _, name in listed if flags & ASIDE}
        special |= {name: "spam" for flags, _, name in listed if rb"\junk" in flags or name == self.account.junk}
        folders = []
        for flags, delimiter, name in listed:
            kind: Kind = "ham"
            levels = name.split(delimiter)
            for depth, level in enumerate(levels, 1):
                kind = special.get(delimiter.join(levels[:depth])) or kind_of(level, kind)
            if not flags & UNSELECTABLE:
                folders.append(Folder(name, kind))
        return folders

    def mark(self, folder: str) -> Mark | None:
        """None if the server will not say, as for a folder that has just been deleted."""
        try:
            status = self.client.folder_status(folder, ["UIDVALIDITY", "UIDNEXT", "MESSAGES"])
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            return None
        return Mark(status[b"UIDVALIDITY"], status[b"UIDNEXT"], status[b"MESSAGES"])

    def open(self, folder: str) -> Mark:
        status = self.client.select_folder(folder, readonly=True)
        following = status.get(b"UIDNEXT") or max(self.client.search("UID *"), default=0) + 1
        self._count = status[b"EXISTS"]
        return Mark(status[b"UIDVALIDITY"], following, self._count)

    def heads(self, start: int, stop: int, since: float | None = None) -> Iterator[list[Head]]:
        """Pages of the open folder's messages, from one UID up to another."""
        # SINCE goes by the server's day, so one more is asked for.
        recent = ["SINCE", date.fromtimestamp(since) - timedelta(days=1)] if since else []
        step = UIDS if self._count > UIDS else stop  # a few messages may have UIDs in the billions
        for low in range(start, stop, step):
            uids = sorted(self.client.search(["UID", f"{low}:{min(low + step, stop) - 1}", *recent]))
            for offset in range(0, len(uids), PAGE):
                yield self.heads_of(uids[offset : offset + PAGE])

    def heads_of(self, uids: Sequence[int]) -> list[Head]:
        """Those that are still there."""
        return [
            Head(uid, fields, item[b"RFC822.SIZE"], item[b"INTERNALDATE"].timestamp(), rb"\Deleted" in item[b"FLAGS"])
            for uid, item in self.client.fetch(uids, [FIELDS, "RFC822.SIZE", "INTERNALDATE", "FLAGS"]).items()
            if (fields := _content(item)) and item[b"INTERNALDATE"]
        ]

    def bodies(self, uids: Sequence[int]) -> dict[int, bytes]:
        """Those that are still there."""
        return {uid: raw for uid, item in self.client.fetch(uids, ["BODY.PEEK[]"]).items() if (raw := _content(item))}

    def idle(self, seconds: float) -> bool:
        """Wait until the open folder changes, or the time is up. False at once if the server has no IDLE."""
        if not self.client.has_capability("IDLE"):
            return False
        self.client.idle()
        self.client.idle_check(min(seconds, IDLE_LIFE))
        self.client.idle_done()
        return True

    def interrupt(self) -> None:
        """From another thread, make whatever this session waits for fail."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.client.socket(), socket.SHUT_RDWR)  # below TLS, which is not thread-safe


def _content(item: dict[bytes, bytes | None]) -> bytes | None:
    """Servers differ in how they repeat the name of the section."""
    return next((value for name, value in item.items() if name.startswith(b"BODY[")), None)


def find(account: Account, since: float | None, *, download: bool) -> Iterator[Stored]:
    """The account's ham and spam, but not what a verdict has sent to Junk. Only downloaded mail can be read."""
    with connect(account) as session:
        for folder in session.folders():
            if folder.kind == "aside" or not session.mark(folder.name):
                continue
            place = f"{account.user}/{folder.name}"
            for page in session.heads(1, session.open(folder.name).next, since):
                wanted = [
                    head
                    for head in page
                    if not (head.is_deleted or head.size > LARGEST or (head.is_flagged and folder.kind == "spam"))
                ]
                for group in _groups(wanted):
                    bodies = session.bodies([head.uid for head in group]) if download else {}
                    for head in group:
                        raw = bodies.get(head.uid, b"")
                        start, copy = scratch.append(raw), scratch.path()
                        yield Stored(
                            f"{place}:{head.uid}", place, folder.kind, head.time, 0, start, len(raw), copy=copy
                        )


def _groups(heads: list[Head]) -> Iterator[list[Head]]:
    start = size = 0
    for end, head in enumerate(heads, 1):
        size += head.size
        if size >= BODIES or end == len(heads):
            yield heads[start:end]
            start, size = end, 0
