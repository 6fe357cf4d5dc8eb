"""The verdict that another filter has written in a header. It is kept beside filterd's own, and is never a token.

Each filter removes a sender's copies of its own field, and leaves those of other filters alone. So once the filter
is named, only its field is read, and nothing that a sender wrote can pose as its verdict.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Literal

from filterd.mail.header import CHUNK, header_end, header_start
from filterd.mail.stamp import NAMES, field_chunks

FIELDS = {"rspamd": "X-Spam", "spamassassin": "X-Spam-Status", "amavis": "X-Spam-Status", "bogofilter": "X-Bogosity"}
ALL_FIELDS = ("X-Spam", "X-Spam-Status", "X-Spam-Flag", "X-Bogosity", "X-Rspamd-Action")
ALWAYS_WRITE = ("spamassassin", "bogofilter")  # Rspamd writes nothing on ham, nor does amavis below its tag level
# How a value begins on spam. The last four are Rspamd's actions.
SPAM = re.compile(rb"\s*+(?:yes|true|spam|junk|add.header|rewrite.subject|quarantine|reject)\b", re.I)
# Rspamd writes no X-Spam on mail whose Subject it rewrites, and a sender can write these signs of that.
REWRITTEN = re.compile(rb"\n(?:subject: \*\*\* SPAM \*\*\*|x-rspamd-action: rewrite)", re.I)
WRAPPER = re.compile(rb'boundary="-{10}=_[0-9A-F]{8}\.[0-9A-F]{8}"')
LONGEST_HEADER = 256 * 1024
VERDICT_NAME = [re.compile(names, re.I) for names in NAMES]
SPELLED_NAME = re.compile(rb"\n(?=x)(%b[ \t]{0,998}+):" % NAMES[False].encode(), re.I)
# A header that ends with no field that could be one of them. To see that first saves 3% of a scan.
WITHOUT_VERDICT = re.compile(rb"(?>(?!x-(?:spam|filterd))[^\r\n].*+\n)*+\r?\n", re.I)


def other_verdict(raw: bytes, filter: str | None = None, field: str = "") -> Literal["ham", "spam"] | None:
    r"""None if the filter has given none. With no filter named, the field of any may say that the message is spam.

    >>> raw = b"X-Spam-Status: No, score=0.1\nX-Spam: Yes\n\nHello\n"
    >>> [other_verdict(raw, filter) for filter in ("rspamd", "spamassassin", "bogofilter")]
    ['spam', 'ham', None]
    """
    start = raw[:LONGEST_HEADER]
    if (end := header_end(start)) == LONGEST_HEADER:
        return None  # Rspamd's field is the last, so a sender could push it out of sight
    header = b"\n" + start[:end]
    names = (field,) if field else (FIELDS[filter],) if filter else ALL_FIELDS
    topmost = [found for name in names if (found := _field(name).search(header))]
    if any(SPAM.match(header, found.end()) for found in topmost):
        return "spam"
    return "ham" if topmost or not (filter in ALWAYS_WRITE or REWRITTEN.search(header)) else None


def is_verdict_field(name: str, own_only: bool = False) -> bool:
    return VERDICT_NAME[own_only].fullmatch(name.strip()) is not None


def verdict_fields(raw: bytes) -> Mapping[str, int]:
    r"""How many verdict fields a message has of each name, as it spells them.

    >>> verdict_fields(b"x-spam : no\nSubject: Hi\n\nX-Spam: in the body\n")
    Counter({'x-spam ': 1})
    """
    if WITHOUT_VERDICT.match(raw, start := header_start(raw), CHUNK):
        return {}
    header = (b"\n" + raw[at:to] for at, to in field_chunks(raw, start, header_end(raw)))
    return Counter(name.decode() for chunk in header for name in SPELLED_NAME.findall(chunk))


def is_wrapped(header: bytes) -> bool:
    """Whether this is the report in which SpamAssassin wraps spam (`report_safe`). Its text gives the verdict."""
    return WRAPPER.search(header) is not None


@cache
def _field(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n%b:(?=[ \t]*+(?>\r?\n[ \t]++)?+\S)" % re.escape(name.encode()), re.I)
