"""From the bytes of a message to its id and its excerpt.

Any bytes are a message here: reading never fails, keeps no state, does not recurse, and takes time in proportion to
the size. Line ends, the case of field names and what delivery adds make no difference. docs/reading.md has the limits.
"""

from filterd.mail.body import Body
from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.fields import address, excerpt_header, part_strays, plain, readable, split_fields
from filterd.mail.header import fields_end, header_start, key_fields, mended_end
from filterd.mail.identity import identify
from filterd.mail.mime import new_part, walk
from filterd.mail.scan import WINDOW
from filterd.mail.text import clip, sample, squeeze

TEXT_LIMIT = 6000
SUBJECT_LIMIT = 300
LABELS_LIMIT = 600  # for link hosts and attachment names together


def read(raw: bytes) -> Mail:
    r"""Read a message.

    >>> mail = read(b"From: <Ann@example.com>\nSubject: Tea\nContent-Type: text/html\n\n<p hidden>No</p>At <b>4</b>?")
    >>> mail.author, mail.excerpt.text
    ('ann@example.com', b'Tea At 4?')
    """
    start = header_start(raw)
    stop = fields_end(raw, start, len(raw))
    keys = key_fields(raw, start, stop)
    identity, size = identify(raw, start, stop, keys)
    end = mended_end(raw, stop, len(raw))
    header, stray_lines = raw[start : min(end, start + WINDOW)], b""
    if end != stop:
        keys = key_fields(raw, start, end)
        header, stray_lines = part_strays(header)

    body = Body(raw, list(walk(raw, new_part(keys, end), descend=True)))
    fields = split_fields(header, body.charset)
    first = dict(reversed(fields))
    for name in keys:
        if name not in first:  # other fields pushed it past the limits
            fields += split_fields(name + b":" + keys[name], body.charset)
            first[name] = fields[-1][1]
    subject = b" ".join(first.get(b"subject", b"")[:8000].split())
    excerpt = Excerpt(
        header=excerpt_header(fields),
        text=excerpt_text(subject, readable(stray_lines, body.charset) if stray_lines else b"", body),
        size=size,
        links=sum([shown.links for shown in body.shown]),
        html_only=body.html_only,
        misleading_links=sum([shown.misleading_links for shown in body.shown]),
        attachments=len(body.attachments),
        images=sum([shown.images for shown in body.shown]),
    )
    return Mail(
        identity,
        excerpt,
        author=address(keys.get(b"from", b"")),
        subject=clip(subject, 1000).decode(),
        message_id=plain(first.get(b"message-id", b"")),
        authentication=tuple([plain(value) for name, value in fields if name == b"authentication-results"]),
    )


def excerpt_text(subject: bytes, stray_lines: bytes, body: Body) -> bytes:
    """The Subject, the text, and then the names of attachments and the hosts of links."""
    hosts = dict.fromkeys([host for shown in body.shown for host in shown.hosts])
    labels = [*body.names(), squeeze(" ".join(hosts))] if hosts else body.names()
    ending = clip(b" ".join(filter(None, labels)), LABELS_LIMIT)
    subject = clip(subject, SUBJECT_LIMIT)
    text = b" ".join(filter(None, [stray_lines, *[shown.text for shown in body.shown]]))
    return b" ".join(filter(None, [subject, sample(text, TEXT_LIMIT - len(subject) - len(ending) - 2), ending]))
