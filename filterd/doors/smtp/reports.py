"""Mail to the secret report addresses: each attached message is learned, and nothing is relayed.

The secret is the only proof, since a sender can be forged. It is kept out of the log and the history.
"""

import asyncio
import re

from filterd import log
from filterd.config.feedback import Feedback
from filterd.core import Core
from filterd.doors.smtp.metrics import REFUSALS
from filterd.errors import FilterdError, Unavailable
from filterd.mail.header import header_end
from filterd.mail.unwrap import feedback_type, unwrap
from filterd.values import Label, Reporter

# RFC 5965 7.3 and RFC 6430. The other types, such as auth-failure, are not about spam.
FEEDBACK_TYPES: dict[str, Label] = {"abuse": "spam", "fraud": "spam", "virus": "spam", "not-spam": "ham"}
NO_ATTACHMENT = (
    '550 5.6.0 Nothing was learned, as no message is attached. Use "Forward as attachment", '
    "or drag the messages into a new one"
)


def label_of(recipient: str, feedback: Feedback) -> Label | None:
    address = recipient.lower().replace('"', "")
    return "spam" if address in feedback.spam_addresses else "ham" if address in feedback.ham_addresses else None


def without_secrets(raw: bytes, feedback: Feedback) -> bytes:
    """The message to score. A report that was also sent to a person names the secret in To or Cc."""
    if not (secrets := feedback.spam_addresses + feedback.ham_addresses):
        return raw
    end = header_end(raw)
    header = raw[:end].lower()
    if not (named := [re.escape(secret.encode()) for secret in secrets if secret.encode() in header]):
        return raw
    return re.sub(b"(?i)" + b"|".join(named), b"report@invalid", raw[:end]) + memoryview(raw)[end:]


async def learn(core: Core, raw: bytes, label: Label, sender: str) -> str:
    """The reply: 250 only if every attached message is acknowledged. To send them all again does no harm."""
    kind, messages = await asyncio.to_thread(lambda: (feedback_type(raw), unwrap(raw)))
    if kind and kind not in FEEDBACK_TYPES:
        reply = "550 5.6.0 Nothing was learned. Send reports with the Feedback-Type abuse, fraud, virus or not-spam"
    elif not messages:
        reply = NO_ATTACHMENT
    else:
        reply = await _teach(core, messages, FEEDBACK_TYPES[kind] if kind else label, Reporter(sender.lower() or "<>"))
    if reply.startswith("5"):
        REFUSALS.inc("bad_report")
    log.event("report_mail", sender=sender, reply=reply)
    return reply


async def _teach(core: Core, messages: list[bytes], label: Label, reporter: Reporter) -> str:
    learned, refusal = 0, ""
    for message in messages:
        try:
            await core.report(message, label, reporter)
            learned += 1
        except Unavailable:
            return "451 4.3.0 The report cannot be stored just now; try again later"
        except FilterdError as error:  # the others may still be taken
            refusal = re.sub(r"[^ -~]", "?", str(error))[:300]
    tally = f"Learned {learned} of {len(messages)} as {label}"
    return f"550 5.7.1 {tally}: {refusal}. Ask your postmaster about the rest" if refusal else f"250 2.0.0 {tally}"
