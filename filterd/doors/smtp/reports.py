"""Mail to the secret report addresses: each attached message is learned, and nothing is relayed."""

import contextlib
import re

from filterd import log
from filterd.control.requests import learn_or_forget
from filterd.doors.smtp.forwards import attached_headers, feedback_type, unwrap
from filterd.doors.smtp.metrics import REFUSALS
from filterd.errors import FilterdError, NotFound, Unavailable
from filterd.values import Label, Receipt, Reporter, user
from filterd.worker.core import Core
from filterd.worker.reader import ReadFailed

Attached = tuple[bytes, str]  # a message, or only its header with the id that filterd wrote in it

# RFC 5965 7.3 and RFC 6430. The other types, such as auth-failure, are not about spam.
FEEDBACK_TYPES: dict[str, Label] = {"abuse": "spam", "fraud": "spam", "virus": "spam", "not-spam": "ham"}
STAMPED_ID = re.compile(rb"^X-Filterd:.{0,100}?\bid=([0-9a-f]{32})\b", re.MULTILINE)
NO_ATTACHMENT = (
    '550 5.6.0 Nothing was learned, as no message is attached. Use "Forward as attachment", '
    "or drag the messages into a new one"
)


async def learn(core: Core, raw: bytes, label: Label, sender: str) -> str:
    """The reply: 250 only if every attached message is acknowledged. To send them all again does no harm."""
    try:
        kind, messages = await core.parse(_contents, raw)
        if kind is not None and kind not in FEEDBACK_TYPES:
            reply = "550 5.6.0 Nothing was learned. Send reports with the Feedback-Type abuse, fraud, virus or not-spam"
        elif not messages:
            reply = NO_ATTACHMENT
        else:
            reply = await _report_all(core, messages, FEEDBACK_TYPES[kind] if kind else label, user(sender))
    except ReadFailed as failure:
        reply = f"550 5.6.0 Nothing was learned, as {failure}"
    except Unavailable:
        reply = "451 4.3.0 The report cannot be stored just now; try again later"
    if reply.startswith("5"):
        REFUSALS.inc("bad_report")
    log.event("report_mail", sender=sender, reply=reply)
    return reply


def _contents(raw: bytes) -> tuple[str | None, list[Attached]]:
    kind = feedback_type(raw)
    if (messages := unwrap(raw)) or not kind:
        return kind, [(message, "") for message in messages]
    headers = attached_headers(raw)
    return kind, [(header, found[1].decode() if (found := STAMPED_ID.search(header)) else "") for header in headers]


async def _report_all(core: Core, messages: list[Attached], label: Label, reporter: Reporter) -> str:
    learned, refusal = 0, ""
    for message, id in messages:
        try:
            await _report(core, message, id, label, reporter)
            learned += 1
        except Unavailable:
            raise
        except FilterdError as error:  # the others may still be taken
            refusal = re.sub(r"[^ -~]", "?", str(error))[:300]
    tally = f"Learned {learned} of {len(messages)} as {label}"
    return f"550 5.7.1 {tally}: {refusal}. Ask your postmaster about the rest" if refusal else f"250 2.0.0 {tally}"


async def _report(core: Core, message: bytes, id: str, label: Label, reporter: Reporter) -> Receipt:
    """A header stands for the whole message for as long as filterd knows its id."""
    if id:
        with contextlib.suppress(NotFound):
            return await core.ask(learn_or_forget(id, label, reporter))
    return await core.report(message, label, reporter)
