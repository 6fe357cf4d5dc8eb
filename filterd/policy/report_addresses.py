"""The secret addresses to which users forward mail. A sender can be forged, so the secret is the only proof.

It is kept out of the log and the history, whichever door a message that names it comes through.
"""

import re

from msgspec import structs

from filterd.config.addresses import address_forms, spellings
from filterd.config.feedback import Feedback
from filterd.mail.header import header_end
from filterd.values import Envelope, Label

STAND_IN = "report@invalid"


def label_of(recipient: str, feedback: Feedback) -> Label | None:
    for address in address_forms(recipient):
        if address in feedback.spam_addresses + feedback.ham_addresses:
            return "spam" if address in feedback.spam_addresses else "ham"
    return None


def without_secrets(raw: bytes, envelope: Envelope, feedback: Feedback) -> tuple[bytes, Envelope]:
    """A report that was also sent to a person names the secret in To or Cc, and a milter sees it as a recipient."""
    if not (secrets := feedback.spam_addresses + feedback.ham_addresses):
        return raw, envelope
    end = header_end(raw)
    header = raw[:end].lower()
    named = [
        re.escape(local.encode()) + rb'(?:\+[^\s@]{0,64})?"?@' + re.escape(spelling.encode())
        for local, _, domain in (secret.partition("@") for secret in secrets)
        if local.encode() in header
        for spelling in spellings(domain)
    ]
    if named:
        raw = re.sub(b"(?i)" + b"|".join(named), STAND_IN.encode(), raw[:end]) + memoryview(raw)[end:]
    recipients = tuple(STAND_IN if label_of(to, feedback) else to for to in envelope.recipients)
    return raw, structs.replace(envelope, recipients=recipients)
