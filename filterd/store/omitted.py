"""A bound on a row of the history. An address that is left out leaves a digest, by which its owner is still found."""

import base64
import hashlib
import re
from itertools import accumulate

from msgspec import structs

from filterd.config.addresses import address_forms
from filterd.values import Scored

FIELD_SIZE = 500  # bytes; an address has at most 254 (RFC 5321 4.5.3.1.3)
LIST_SIZE = 4000  # bytes of recipients, and of Authentication-Results fields
MOST_NAMED = 100  # digests of addresses other than the recipients, who all get one
ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?>\.[\w-]++)*+")


def digest(address: str) -> str:
    """The same for every spelling of an address.

    It has 40 bits, so a history of 200,000 rows with 100 digests each has a false match for one address in 50,000.
    """
    return "#" + base64.b32encode(hashlib.sha256(address_forms(address)[0].encode()).digest()[:5]).decode().lower()


def shortened(scored: Scored) -> Scored:
    """Whatever the reader has not bounded already is cut to size."""
    envelope, mail = scored.envelope, scored.mail
    recipients, more = _split(envelope.recipients)
    results, more_results = _split(mail.authentication)
    named = ADDRESS.findall(" ".join([mail.author, mail.message_id, *more_results]))
    addresses = [envelope.sender, *more, *list(dict.fromkeys(named))[:MOST_NAMED]]
    spellings = dict.fromkeys(each for address in addresses for each in address_forms(address))
    return structs.replace(
        scored,
        envelope=structs.replace(
            envelope, client=_cut(envelope.client), sender=_cut(envelope.sender), recipients=recipients
        ),
        mail=structs.replace(mail, author=_cut(mail.author), message_id=_cut(mail.message_id), authentication=results),
        digests="".join(map(digest, spellings)),
        more_recipients=len(more),
    )


def _cut(text: str) -> str:
    return text.encode()[:FIELD_SIZE].decode(errors="ignore")


def _split(texts: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that fit in LIST_SIZE, and the rest."""
    count = sum(size <= LIST_SIZE for size in accumulate(len(text.encode()) + 1 for text in texts))
    return texts[:count], texts[count:]
