"""The bytes of spamd's replies. Nothing here does I/O.

Mail servers copy a report into headers and bounces, where a sender can read it. So it holds the verdict fields and
nothing else: no text from the message, and no clues.
"""

import math
import os
import re

from filterd.doors.spamd.request import HARAKA, Request
from filterd.errors import FilterdError, Refused, Unavailable
from filterd.mail.header import VALUE, header_end
from filterd.policy.decision import Decision
from filterd.values import Action, Receipt
from filterd.worker.budget import OverLimit
from filterd.worker.connection import Malformed

OK = b"SPAMD/1.1 0 EX_OK\r\n"
PONG = b"SPAMD/1.5 0 PONG\r\n"
REJECT = b"Action: reject\n"  # the protocol cannot refuse mail, so the report tells the mail server when to
SPAM_FIELD = re.compile(rb"^X-Spam-" + VALUE + rb"\n?", re.MULTILINE)


def verdict(request: Request, raw: bytes, decision: Decision) -> list[bytes | memoryview]:
    verb, result = request.verb, decision.scored.result
    is_spam = result.verdict == "spam"
    # Haraka wants one decimal. Scores have one, so rounding up leaves Exim's own comparison of the two unchanged.
    required = math.ceil(decision.threshold * 10 - 1e-9) / 10
    head = OK + f"Spam: {is_spam} ; {result.score:.1f} / {required:.1f}\r\n".encode()
    body: list[bytes | memoryview] = []
    if verb == "SYMBOLS":
        body = [f"FILTERD_{result.verdict.upper()}".encode()]
    elif verb == "REPORT" or (verb == "REPORT_IFSPAM" and is_spam):
        body = [decision.header("\n"), REJECT if decision.action == "reject" else b""]
    elif verb == "HEADERS" and "content-length" not in request.headers and HARAKA.match(raw):  # spamc gives a length
        body = [_for_haraka(decision), SPAM_FIELD.sub(b"", _without_body(raw))]
    elif verb in ("PROCESS", "HEADERS"):
        if verb == "HEADERS":
            raw = _without_body(raw)
        body = decision.stamp(raw, "\r\n" if raw.endswith(b"\r\n", 0, header_end(raw)) else "\n")
    if verb == "CHECK" or (verb == "REPORT" and request.version < "1.3"):  # Exim would take a length for the report
        return [head + b"\r\n", *body]
    return [head + b"Content-length: %d\r\n\r\n" % sum(map(len, body)), *body]


def _for_haraka(decision: Decision) -> bytes:
    """Haraka reads only a reply's X-Spam- fields. It takes those names off the message, and adds all but the empty."""
    values = {name.removeprefix("X-").removeprefix("Spam-"): value for name, value in decision.fields}
    emptied = () if decision.own_only else ("Flag", "Status", "Level", "Score", "Bar")
    return "".join(
        f"X-Spam-{name}: {value}\r\n" for name, value in (dict.fromkeys(emptied, "") | values).items()
    ).encode()


def _without_body(raw: bytes) -> bytes:
    """Cut exactly where `spamc --headers` will put the body back, which is not always where a header ends."""
    for gap in b"\r\n\r\n", b"\n\n":
        if (at := raw.find(gap)) >= 0:
            raw = raw[: at + len(gap)]
    return raw


def told(action: Action, receipt: Receipt) -> bytes:
    """Without a Did line, spamc says that the message was already learned."""
    did = b"DidRemove: local\r\n" if action == "take-back" else b"DidSet: local\r\n"
    return OK + (did if receipt.changed else b"") + b"\r\n"


def failure(error: Exception) -> bytes:
    """A status line alone. spamc ignores the code, and would take a reply with an empty line for success."""
    match error:
        case OverLimit(limit="message_size"):
            code, text = os.EX_DATAERR, "the message is larger than limits.message_size"
        case OverLimit():
            code, text = os.EX_TEMPFAIL, "too much mail at once; try again"
        case Malformed():
            code, text = os.EX_PROTOCOL, str(error)
        case Refused():
            code, text = os.EX_NOPERM, str(error)
        case Unavailable():
            code, text = os.EX_TEMPFAIL, str(error)
        case FilterdError():
            code, text = os.EX_DATAERR, str(error)
        case _:
            code, text = os.EX_TEMPFAIL, "internal error; try again"
    return f"SPAMD/1.0 {code} {' '.join(text.split())}\r\n".encode()
