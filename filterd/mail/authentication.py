"""The Authentication-Results fields (RFC 8601) that the last server wrote."""

import re

from filterd.mail.header import CHUNK, VALUE

TRACE = re.compile(rb"^Received[ \t]*+:", re.I | re.M)
RESULTS = re.compile(rb"^Authentication-Results[ \t]*+:(%b)" % VALUE, re.I | re.M)
SIGNATURE = re.compile(rb"^DKIM-Signature[ \t]*+:(%b)" % VALUE, re.I | re.M)
# OpenDKIM 2.11 copies these tags into its own field, decoded and unquoted: "i=a=3B=20dkim=3Dpass..." adds a result.
POSING_TAG = re.compile(rb'(?:^|;)\s*+[dis]\s*+=[^;]*?(?:[()"\\]|=(?!3D))', re.I)
LONGEST = 4000


def newest_results(header: bytes) -> tuple[str, ...]:
    """The fields above the topmost Received field. Whoever wrote that one wrote these, and no sender did."""
    trace = TRACE.search(header)
    fields = RESULTS.findall(header, 0, trace.start()) if trace else []
    if not fields or len(header) >= CHUNK or any(map(POSING_TAG.search, SIGNATURE.findall(header))):
        return ()
    texts = (b" ".join(field.split()).decode(errors="surrogateescape") for field in fields if len(field) <= LONGEST)
    return tuple(filter(str.isprintable, texts))
