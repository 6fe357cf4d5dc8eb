"""filterd report: learn one message, or take its report back.

The report takes the first of three routes that is open: to the daemon by HTTP, to the ledger if this user owns the
state folder, or to the spool. A Sieve script runs this for each message that a user moves, so it imports little.
"""

import argparse
import contextlib
import os
import socket
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode

import msgspec

from filterd.cli.common import learner_of, message_of, settings_of, show
from filterd.config import Settings
from filterd.config.types import Address
from filterd.control.requests import learn_or_forget, report_of
from filterd.control.wire import SOCKET
from filterd.errors import FilterdError, Unavailable
from filterd.store import spool, state
from filterd.store.spool import Note
from filterd.values import LABELS, Rank, Receipt, reporter_of, user

TIMEOUT = 4  # seconds; Dovecot kills a program after 10, and the spool must still be written by then
NO_SPOOL_TIMEOUT = 60


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "label",
        choices=["spam", "ham", "take-back", "forget"],
        help="take-back removes your own report; so does forget, which with no --reporter removes everyone's",
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: standard input")
    parser.add_argument("--id", help="a message of the history, as in its X-Filterd field")
    parser.add_argument("--reporter", metavar="NAME", help="the user who reports; default: the administrator")
    parser.add_argument("--token-file", type=Path, metavar="FILE", help="default: STATE/token, or feedback.token_file")


def run(args: argparse.Namespace) -> None:
    settings = settings_of(args)
    token, is_admin = _token(settings, args.token_file)
    note, folder = _note(args, settings), settings.feedback.spool
    try:
        if token and folder and os.access(folder, os.R_OK) and spool.entries(folder):
            raise Unavailable("earlier reports are still waiting")  # it may well undo one of them
        receipt = _to_daemon(note, settings, token, is_admin) or _to_ledger(note, settings, token)
    except Unavailable as error:
        if not (folder and token):
            raise
        spool.put(folder, note, token, settings.feedback.spool_size)
        show(args, {"spooled": True}, f"Kept in {folder}, until the daemon takes it: {error}.")
    else:
        show(args, receipt, _outcome(note, receipt))


def _outcome(note: Note, receipt: Receipt) -> str:
    id, label = receipt.id, receipt.label
    if label and note.label in LABELS:
        return f"Learned {id} as {label}." if receipt.changed else f"{id} is {label} already."
    if label:
        done = f"Took back your report of {id}." if receipt.changed else f"You have no report of {id}."
        return f"{done} By another report it is {label}."
    return f"Forgot {id}." if receipt.changed else f"{id} had not been learned."


def _note(args: argparse.Namespace, settings: Settings) -> Note:
    label = None if args.label == "forget" else args.label
    reporter = "" if args.reporter is None else user(args.reporter).name  # an empty name is not the administrator's
    if args.id is not None:
        if args.file or not (args.id.strip().isascii() and args.id.strip().isalnum()):
            raise FilterdError("give a file, or --id with the value of `id=` in a message's X-Filterd field")
        return Note(label, reporter, id=args.id.strip())
    message = message_of(args.file, is_for_learning=True)
    if len(message) > settings.limits.message_size:
        raise FilterdError("the message is over limits.message_size")
    return Note(label, reporter, message=message)


def _token(settings: Settings, given: Path | None) -> tuple[str, bool]:
    """The token, if there is one yet, and whether this user administers the state folder."""
    if given:
        return state.read_secret(given), False
    if os.access(settings.state / state.ADMIN_TOKEN, os.R_OK):
        return state.read_secret(settings.state / state.ADMIN_TOKEN), True
    if not os.access(settings.state, os.W_OK):
        if settings.feedback.token_file:
            return state.read_secret(settings.feedback.token_file), False
        if settings.state.exists():
            raise FilterdError(f"no access to {settings.state}: give --token-file, or set feedback.token_file")
    return "", True  # the daemon has never run


def _to_daemon(note: Note, settings: Settings, token: str, is_admin: bool) -> Receipt | None:
    """None if the daemon is stopped, which only the state folder's administrator can know."""
    if not token or (is_admin and not (settings.state / SOCKET).exists()):
        return None
    timeout = TIMEOUT if settings.feedback.spool and note.reporter else NO_SPOOL_TIMEOUT
    try:
        return _post(note, settings.http.listen, token, timeout)
    except OSError as error:
        if is_admin and isinstance(error, ConnectionRefusedError | FileNotFoundError):
            return None
        raise Unavailable(f"cannot reach the daemon at {settings.http.listen}: {error.strerror or error}") from None


def _to_ledger(note: Note, settings: Settings, token: str) -> Receipt:
    from filterd.worker.reader import Reader, read_mail  # slow to import

    if token and settings.feedback.spool and settings.state.stat().st_uid != os.geteuid():
        raise Unavailable("the daemon is stopped")
    reporter = reporter_of(note.reporter, Rank.ADMIN)
    with learner_of(settings) as learner:
        if note.id:
            return learner.ask(learn_or_forget(note.id, note.label, reporter))
        return learner.ask(report_of(Reader().run(read_mail, note.message), note.label, reporter))


def _post(note: Note, address: Address, token: str, timeout: float) -> Receipt:
    query = urlencode({name: value for name, value in (("id", note.id), ("reporter", note.reporter)) if value})
    headers = {"Authorization": f"Bearer {token.splitlines()[0]}".encode()}
    connection = (
        UnixConnection(address.path, timeout) if address.path else HTTPConnection(address.host, address.port, timeout)
    )
    with contextlib.closing(connection), contextlib.suppress(HTTPException, msgspec.DecodeError, KeyError):
        with contextlib.suppress(BrokenPipeError):  # a refusal may come before the whole message has gone
            connection.request("POST", f"/v1/reports/{note.label or 'forget'}?{query}", note.message, headers)
        response = connection.getresponse()
        if response.status == 200:
            return msgspec.json.decode(response.read(), type=Receipt)
        error = msgspec.json.decode(response.read(), type=dict[str, str])["error"]
        if response.status == 401:
            raise FilterdError(f"the daemon at {address} does not know this token: copy STATE/report-token again")
        raise (Unavailable if response.status in (408, 503) else FilterdError)(error)
    raise Unavailable(f"no answer from the daemon at {address}")


class UnixConnection(HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)
