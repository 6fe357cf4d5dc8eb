"""filterd report: teach one message, or take it back.

A Sieve script runs this for each message that a user moves, so it imports as little as it can. The report goes to the
daemon by HTTP. Failing that, the state folder's owner writes the ledger itself, and anyone else uses the spool.
"""

import argparse
import contextlib
import os
import socket
from pathlib import Path
from urllib.parse import urlencode

import msgspec

from filterd.cli.common import learner_of, message_of, settings_of, show
from filterd.config import Settings
from filterd.config.types import Address
from filterd.control import client as control
from filterd.control.requests import teach_or_forget
from filterd.errors import FilterdError, Unavailable
from filterd.store import spool, state
from filterd.store.spool import Note
from filterd.values import LABELS, Rank, Receipt, reporter_of, user

PATIENCE = 4  # seconds; Dovecot kills a program after 10, and the spool must still be written by then
PATIENCE_WITHOUT_SPOOL = 60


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


def run(args: argparse.Namespace) -> int:
    settings = settings_of(args)
    token, is_admin = _token(settings, args.token_file)
    note = _note(args, settings)
    folder = settings.feedback.spool
    try:
        if token and folder and os.access(folder, os.R_OK) and spool.entries(folder):
            raise Unavailable("earlier reports are still waiting")  # it may well undo one of them
        receipt = _deliver(note, settings, token, is_admin)
    except Unavailable as error:
        if not (folder and token):
            raise
        spool.put(folder, note, token, settings.feedback.spool_size)
        show(args, {"spooled": True}, f"Kept in {folder}, until the daemon takes it: {error}.")
        return 0
    show(args, receipt, _outcome(note, receipt))
    return 0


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


def _deliver(note: Note, settings: Settings, token: str, is_admin: bool) -> Receipt:
    if token and (not is_admin or (settings.state / control.NAME).exists()):
        patience = PATIENCE if settings.feedback.spool and note.reporter else PATIENCE_WITHOUT_SPOOL
        try:
            return _post(note, settings.http.listen, token, patience)
        except OSError as error:
            if not (is_admin and isinstance(error, ConnectionRefusedError | FileNotFoundError)):
                cause = error.strerror or error
                raise Unavailable(f"cannot reach the daemon at {settings.http.listen}: {cause}") from None
    if token and settings.feedback.spool and settings.state.stat().st_uid != os.geteuid():
        raise Unavailable("the daemon is stopped")
    return _teach(note, settings)


def _teach(note: Note, settings: Settings) -> Receipt:
    reporter = reporter_of(note.reporter, Rank.ADMIN)
    with learner_of(settings) as learner:
        if note.id:
            return learner.ask(teach_or_forget(note.id, note.label, reporter))
        from filterd.worker.core import report_of
        from filterd.worker.reader import Reader, read_mail

        return learner.ask(report_of(Reader().run(read_mail, note.message), note.label, reporter))


def _post(note: Note, address: Address, token: str, patience: float) -> Receipt:
    """One HTTP/1.0 exchange, by hand: importing http.client would take a fifth of the command's time."""
    query = urlencode({name: value for name, value in (("id", note.id), ("reporter", note.reporter)) if value})
    head = (
        f"POST /v1/reports/{note.label or 'forget'}?{query} HTTP/1.0\r\n"
        f"Authorization: Bearer {token.splitlines()[0]}\r\nContent-Length: {len(note.message)}\r\n\r\n"
    )
    with _connect(address, patience) as connection, connection.makefile("rb") as reply:
        with contextlib.suppress(BrokenPipeError):  # a refusal may come before the whole message has gone
            connection.sendall(head.encode() + note.message)
        status, _, body = reply.read(65536).partition(b"\r\n\r\n")
    code = status[9:12]
    with contextlib.suppress(msgspec.DecodeError, KeyError):
        if code == b"200":
            return msgspec.json.decode(body, type=Receipt)
        error = msgspec.json.decode(body, type=dict[str, str])["error"]
        if code == b"401":
            raise FilterdError(f"the daemon at {address} does not know this token: copy STATE/report-token again")
        raise (Unavailable if code in (b"408", b"503") else FilterdError)(error)
    raise Unavailable(f"no answer from the daemon at {address}")


def _connect(address: Address, patience: float) -> socket.socket:
    if not address.path:
        # As bytes, or the host's name would load the IDNA codec.
        return socket.create_connection((address.host.encode(), address.port), patience)  # type: ignore[arg-type]
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(patience)
    connection.connect(address.path)
    return connection
