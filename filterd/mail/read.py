"""From the bytes of a message to its id and its excerpt.

Any bytes are a message here: reading never fails, keeps no state, does not recurse, and takes time in proportion to
the size. Line ends, the case of field names and what delivery adds make no difference. docs/reading.md has the limits.
"""

from filterd.mail.body import Body
from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.fields import address, part_strays, read_header, readable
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
    fields = read_header(header, body.charset, keys)
    excerpt = Excerpt(
        header=fields.excerpt,
        text=excerpt_text(fields.subject, readable(stray_lines, body.charset) if stray_lines else b"", body),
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
        subject=clip(fields.subject, 1000).decode(),
        message_id=fields.message_id,
        authentication=fields.authentication,
    )


def excerpt_text(subject: bytes, stray_lines: bytes, body: Body) -> bytes:
    """The Subject, the text, and then the names of attachments and the hosts of links."""
    hosts = dict.fromkeys([host for shown in body.shown for host in shown.hosts])
    labels = [*body.names, squeeze(" ".join(hosts))] if hosts else body.names
    ending = clip(b" ".join(filter(None, labels)), LABELS_LIMIT)
    subject = clip(subject, SUBJECT_LIMIT)
    text = b" ".join(filter(None, [stray_lines, *[shown.text for shown in body.shown]]))
    return b" ".join(filter(None, [subject, sample(text, TEXT_LIMIT - len(subject) - len(ending) - 2), ending]))
