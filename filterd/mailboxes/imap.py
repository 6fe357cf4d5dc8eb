"""An IMAP account, read and never changed: folders are opened with EXAMINE, and mail is fetched with PEEK."""

import contextlib
import imaplib
import re
import selectors
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from imapclient import IMAPClient  # type: ignore[import-untyped]
from imapclient.exceptions import LoginError  # type: ignore[import-untyped]

from filterd.background import batched
from filterd.config.feedback import Account
from filterd.config.tls import client_context
from filterd.errors import Unavailable
from filterd.mailboxes.folders import Kind, kind_of
from filterd.mailboxes.stored import Unreadable
from filterd.store.state import read_secret

TIMEOUT = 60  # seconds
PAGE = 200  # headers in one FETCH
UIDS = 80_000  # in one SEARCH: imaplib refuses a line of over 1 MB
IDLE_TIMEOUT = 25 * 60  # RFC 2177 asks for a new IDLE within 29 minutes
PAUSE = 0.5  # seconds before a new login, in case the server hangs up at every message
# With Received, these tell one delivery of a message from another, and no move changes them.
FIELDS = "BODY.PEEK[HEADER.FIELDS (X-FILTERD X-SPAM-FLAG RECEIVED MESSAGE-ID DATE FROM TO SUBJECT)]<0.16384>"
OWN_VERDICT = re.compile(rb"^x-filterd:\s*(\w+)", re.I | re.M)
OTHER_VERDICT = re.compile(rb"^x-spam-flag:\s*yes", re.I | re.M)
UNSELECTABLE = {rb"\noselect", rb"\nonexistent"}
ASIDE = {rb"\trash", rb"\drafts"}  # RFC 6154
VIEWS = {rb"\flagged", rb"\important"}  # of mail that lies elsewhere; RFC 6154 and 8457
CHANGE = re.compile(rb"\* (?:(\d+) EXISTS|\d+ EXPUNGE|\d+ FETCH)", re.I)


class Folder(NamedTuple):
    name: str
    kind: Kind  # "unknown" for All Mail


class FolderStatus(NamedTuple):
    """Where a folder has got to. Mail that comes later has a UID of `next` or more, while `validity` lasts."""

    validity: int
    next: int
    messages: int


class Summary(NamedTuple):
    uid: int
    header: bytes | Unreadable
    size: int
    time: float
    is_deleted: bool

    def fields(self) -> bytes:
        """Raises Unreadable if the server would not send them."""
        if isinstance(self.header, Unreadable):
            raise self.header
        return self.header

    def is_flagged(self) -> bool:
        """Whether it came with a verdict of spam, so that a rule and not a person may have put it into Junk."""
        own = OWN_VERDICT.search(self.fields())
        return own[1].lower() == b"spam" if own else bool(OTHER_VERDICT.search(self.fields()))


@contextlib.contextmanager
def connect(account: Account) -> Iterator["Session"]:
    """A failure of the network or the server, in the block too, is raised as Unavailable."""
    session = Session(account)
    try:
        with contextlib.closing(session):
            session.log_in()
            yield session
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message}): check `host`, or set `ca_file`"
    except LoginError as error:
        cause = f"the login is refused: {error}"
    except (OSError, imaplib.IMAP4.error) as error:
        cause = str(getattr(error, "strerror", None) or error)
    else:
        return
    raise Unavailable(f"{account.user} at {account.host}:{session.port}: {cause}")


class Session:
    """A folder or a message that the server refuses is Unreadable, and the session goes on."""

    def __init__(self, account: Account) -> None:
        self.account, self.port = account, account.port or (993 if account.tls == "implicit" else 143)
        self.client: IMAPClient = None
        self.folder, self._status = "", FolderStatus(0, 0, 0)  # the open one
        self._is_interrupted = False

    def log_in(self) -> None:
        self.close()
        account, password = self.account, read_secret(self.account.password_file)
        context = None if account.tls == "none" else client_context(account.ca_file, "ca_file")
        is_tls = account.tls == "implicit"
        self.client = client = IMAPClient(account.host, self.port, ssl=is_tls, ssl_context=context, timeout=TIMEOUT)
        if account.tls == "starttls":
            client.starttls(context)
        # LOGIN carries only ASCII.
        (client.login if (account.user + password).isascii() else client.plain_login)(account.user, password)
        spaces = client.namespace() if client.has_capability("NAMESPACE") else (None, None, None)
        self._foreign = tuple(prefix for space in spaces[1:] for prefix, _ in space or () if prefix)

    def close(self) -> None:
        if self.client:
            with contextlib.suppress(OSError):
                self.client.shutdown()

    def folders(self) -> list[Folder]:
        """The user's own folders, without those that others share."""
        listed = [
            ({flag.lower() for flag in flags}, (delimiter or b"/").decode(), name)
            for flags, delimiter, name in self.client.list_folders()
            if not name.startswith(self._foreign)
        ]
        special: dict[str, Kind] = {name: "aside" for flags, _, name in listed if flags & ASIDE}
        special |= {name: "sent" for flags, _, name in listed if rb"\sent" in flags}
        special |= {name: "unknown" for flags, _, name in listed if rb"\all" in flags}
        special |= {name: "spam" for flags, _, name in listed if rb"\junk" in flags or name == self.account.junk}
        folders = []
        for flags, delimiter, name in listed:
            kind: Kind = "ham"
            levels = name.split(delimiter)
            for depth, level in enumerate(levels, 1):
                kind = special.get(delimiter.join(levels[:depth])) or kind_of(level, kind)
            if not flags & (UNSELECTABLE | VIEWS):
                folders.append(Folder(name, kind))
        return folders

    def status(self, folder: str) -> FolderStatus:
        with self._refusable(folder):
            status = self.client.folder_status(folder, ["UIDVALIDITY", "UIDNEXT", "MESSAGES"])
        return FolderStatus(status[b"UIDVALIDITY"], status[b"UIDNEXT"], status[b"MESSAGES"])

    def open(self, folder: str, validity: int | None = None) -> FolderStatus:
        self.folder = ""
        with self._refusable(folder):
            status = self.client.select_folder(folder, readonly=True)
            following = status.get(b"UIDNEXT") or max(self.client.search("UID *"), default=0) + 1
        if validity not in (None, status[b"UIDVALIDITY"]):
            raise Unavailable("a folder's UIDVALIDITY has changed")
        self.folder, self._status = folder, FolderStatus(status[b"UIDVALIDITY"], following, status[b"EXISTS"])
        return self._status

    def summaries(self, start: int, stop: int, since: float | None = None) -> Iterator[Summary]:
        """The open folder's messages, from one UID up to another."""
        # SINCE goes by the server's day, so one more is asked for.
        recent = ["SINCE", date.fromtimestamp(since) - timedelta(days=1)] if since else []
        step = UIDS if self._status.messages > UIDS else stop  # a few messages may have UIDs in the billions
        for low in range(start, stop, step):
            with self._refusable(self.folder):
                uids = sorted(self.client.search(["UID", f"{low}:{min(low + step, stop) - 1}", *recent]))
            for page in batched(uids, PAGE):
                yield from self.summaries_of(page)

    def summaries_of(self, uids: Sequence[int]) -> Iterator[Summary]:
        """Those that are still there."""
        for uid, fields, item in self._fetch(uids, [FIELDS, "RFC822.SIZE", "INTERNALDATE", "FLAGS"]):
            arrival = item[b"INTERNALDATE"].timestamp() if item.get(b"INTERNALDATE") else time.time()
            yield Summary(uid, fields, item.get(b"RFC822.SIZE") or 0, arrival, rb"\Deleted" in item.get(b"FLAGS", ()))

    def bodies(self, uids: Sequence[int]) -> dict[int, bytes | Unreadable]:
        """Those that are still there."""
        return {uid: raw for uid, raw, _ in self._fetch(uids, ["BODY.PEEK[]"])}

    def _fetch(self, uids: Sequence[int], names: list[str]) -> list[tuple[int, bytes | Unreadable, dict[bytes, Any]]]:
        """One bad message gets NIL or fails a whole FETCH: with NO (RFC 2180 4.1) or, on Dovecot, by a hang-up."""
        place = f"{self.account.user}/{self.folder}"
        try:
            items = sorted(self.client.fetch(uids, names).items())
        except (OSError, imaplib.IMAP4.error) as error:
            if self._is_interrupted:
                raise
            if isinstance(error, OSError | imaplib.IMAP4.abort):
                time.sleep(PAUSE)
                self.log_in()
            self.open(self.folder, self._status.validity)  # which drops the part of the answer that has come
            if len(uids) > 1:
                return [each for uid in uids for each in self._fetch([uid], names)]
            return [(uids[0], Unreadable.because(f"{place}:{uids[0]}", error), {})]
        return [
            (uid, raw or Unreadable.because(f"{place}:{uid}", "the server sends nothing of it"), item)
            for uid, item in items
            for name, raw in item.items()
            if name.startswith(b"BODY[")  # servers differ in how they repeat the name of the section
        ]

    @contextlib.contextmanager
    def _refusable(self, folder: str) -> Iterator[None]:
        try:
            yield
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            raise Unreadable.because(f"{self.account.user}/{folder}", error) from None

    def idle(self, seconds: float) -> bool:
        """Wait until the open folder changes, or the time is up. False at once if the server will not IDLE.

        IMAPClient's own fails if a line comes before the "+", which RFC 3501 7 allows.
        """
        if not self.client.has_capability("IDLE"):
            return False
        connection, is_idling, has_changed, is_done = self.client.socket(), False, False, False
        deadline = time.monotonic() + min(seconds, IDLE_TIMEOUT)
        connection.sendall(b"idle IDLE\r\n")
        with connection.makefile("rb", buffering=0) as lines:  # a buffer could take what is meant for the client
            while not (line := lines.readline(8192)).startswith(b"idle "):
                if not line:
                    raise ConnectionError("the server has closed the connection")
                is_idling |= line.startswith(b"+")
                if change := CHANGE.match(line):
                    has_changed |= not change[1] or int(change[1]) != self._status.messages
                if is_idling and not is_done and (has_changed or not _is_readable(connection, deadline)):
                    connection.sendall(b"DONE\r\n")
                    is_done = True
        return is_done

    def interrupt(self) -> None:
        """From another thread, make whatever this session waits for fail."""
        self._is_interrupted = True
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.client.socket(), socket.SHUT_RDWR)  # below TLS, which is not thread-safe


def _is_readable(connection: socket.socket, deadline: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        is_pending = isinstance(connection, ssl.SSLSocket) and connection.pending()
        return (seconds := deadline - time.monotonic()) > 0 and bool(is_pending or selector.select(seconds))
