"""From the bytes of a message to its id and its excerpt.

Any bytes are a message here: reading never fails, and takes time in proportion to the size. Line ends, the case of
field names and what delivery adds make no difference. docs/reading.md has the limits.
"""

import re

from filterd.mail.body import Body
from filterd.mail.delivery import newest_results, untagged
from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.fields import address, plain, read_header, readable
from filterd.mail.header import CHUNK, CONTENT_FIELDS, NAME, ContentInfo, fields_end, header_start, key_fields, mended
from filterd.mail.identity import identify
from filterd.mail.mime import Part
from filterd.mail.text import abridge, clip, normalize, sample

TEXT_LIMIT = 6000  # and as much again for hidden text
SUBJECT_LIMIT, LABELS_LIMIT = 300, 600  # the latter is for link hosts and attachment names together
HUGE = 24 << 20  # of a larger message, only a sixteenth as much is read
MOST_PASSAGES = 6
STRAY_LINE = re.compile(rb"^(?!%b|[ \t]).++\n?" % NAME, re.MULTILINE)


def read(raw: bytes) -> Mail:
    r"""
    >>> mail = read(b"From: <Ann@example.com>\nSubject: Tea\nContent-Type: text/html\n\n<p hidden>No</p>At <b>4</b>?")
    >>> mail.author, mail.excerpt.text, mail.excerpt.hidden
    ('ann@example.com', b'Tea At 4?', b'No')
    """
    start = header_start(raw)
    stop = fields_end(raw, start, len(raw))
    keys = key_fields(raw, start, stop)
    identity, size = identify(raw, start, stop, keys)
    results = newest_results(raw[start : min(stop, start + CHUNK)])
    kept = raw if len(raw) <= HUGE else abridge(raw, 0, len(raw), HUGE // 16)
    kept, start, end = mended(kept, start, stop if kept is raw else fields_end(kept, start, len(kept)))
    header, stray_lines = kept[start : min(end, start + CHUNK)], b""
    if end != stop or kept is not raw:
        keys = key_fields(kept, start, end)
        header, stray_lines = STRAY_LINE.sub(b"", header), b"".join(STRAY_LINE.findall(header))

    info = ContentInfo.of(*map(keys.get, CONTENT_FIELDS))
    body = Body(Part(kept, info.kind or b"text/plain", end, keys, info))
    (lines, values), shown = read_header(header, body.charset, keys), body.shown
    subject = b" ".join(values.get(b"subject", b"").split(None, 1000))
    labels = joined(*body.names, normalize(" ".join(dict.fromkeys(shown.hosts))))
    lead, ending = clip(untagged(subject), SUBJECT_LIMIT), clip(labels, LABELS_LIMIT)
    words = joined(stray_lines and readable(stray_lines, body.charset), *shown.texts)  # some programs show such lines
    text = joined(lead, sample(words, TEXT_LIMIT - len(lead) - len(ending) - 2), ending)
    facts = size, len(shown.hosts) + shown.written_links, body.html_only, shown.misleading_links, body.attachments
    excerpt = Excerpt(lines, text, *facts, shown.images, passages(shown.hidden))
    author, message_id = address(keys.get(b"from", b"")), plain(values.get(b"message-id", b""))
    return Mail(identity, excerpt, author, clip(subject, 1000).decode(), message_id, results)


def joined(*texts: bytes) -> bytes:
    return b" ".join(filter(None, texts))


def passages(hidden: list[bytes]) -> bytes:
    """A line for each of the longest, and one for all the others."""
    ranked = sorted(dict.fromkeys(hidden), key=len, reverse=True)
    lines = [*ranked[: MOST_PASSAGES - 1], b" ".join(ranked[MOST_PASSAGES - 1 :])][: len(ranked)]
    return b"\n".join(sample(line, TEXT_LIMIT // len(lines) - 1) for line in lines)
