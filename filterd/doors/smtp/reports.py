"""Mail to the secret report addresses: each attached message is learned, and nothing is relayed."""

import re

from filterd import log
from filterd.core import Core
from filterd.doors.smtp.metrics import REFUSALS
from filterd.errors import FilterdError, Unavailable
from filterd.mail.unwrap import feedback_type, unwrap
from filterd.values import Label, Reporter, user
from filterd.worker.reader import ReadFailed

# RFC 5965 7.3 and RFC 6430. The other types, such as auth-failure, are not about spam.
FEEDBACK_TYPES: dict[str, Label] = {"abuse": "spam", "fraud": "spam", "virus": "spam", "not-spam": "ham"}
NO_ATTACHMENT = (
    '550 5.6.0 Nothing was learned, as no message is attached. Use "Forward as attachment", '
    "or drag the messages into a new one"
)


async def learn(core: Core, raw: bytes, label: Label, sender: str) -> str:
    """The reply: 250 only if every attached message is acknowledged. To send them all again does no harm."""
    try:
        kind, messages = await core.parse(_contents, raw)
        if kind and kind not in FEEDBACK_TYPES:
            reply = "550 5.6.0 Nothing was learned. Send reports with the Feedback-Type abuse, fraud, virus or not-spam"
        elif not messages:
            reply = NO_ATTACHMENT
        else:
            reply = await _teach(core, messages, FEEDBACK_TYPES[kind] if kind else label, user(sender))
    except ReadFailed as failure:
        reply = f"550 5.6.0 Nothing was learned, as {failure}"
    except Unavailable:
        reply = "451 4.3.0 The report cannot be stored just now; try again later"
    if reply.startswith("5"):
        REFUSALS.inc("bad_report")
    log.event("report_mail", sender=sender, reply=reply)
    return reply


def _contents(raw: bytes) -> tuple[str | None, list[bytes]]:
    return feedback_type(raw), unwrap(raw)


async def _teach(core: Core, messages: list[bytes], label: Label, reporter: Reporter) -> str:
    learned, refusal = 0, ""
    for message in messages:
        try:
            await core.report(message, label, reporter)
            learned += 1
        except Unavailable:
            raise
        except FilterdError as error:  # the others may still be taken
            refusal = re.sub(r"[^ -~]", "?", str(error))[:300]
    tally = f"Learned {learned} of {len(messages)} as {label}"
    return f"550 5.7.1 {tally}: {refusal}. Ask your postmaster about the rest" if refusal else f"250 2.0.0 {tally}"
