"""From the bytes of a message to its id and its excerpt.

Any bytes are a message here: reading never fails, keeps no state, does not recurse, and takes time in proportion to
the size. Line ends, the case of field names and what delivery adds make no difference. docs/reading.md has the limits.
"""

from filterd.mail.authentication import newest_results
from filterd.mail.body import Body
from filterd.mail.chunks import CHUNK
from filterd.mail.delivery import untagged
from filterd.mail.excerpt import Excerpt, Mail
from filterd.mail.fields import address, part_strays, read_header, readable
from filterd.mail.header import fields_end, header_start, key_fields, mended_end
from filterd.mail.identity import identify
from filterd.mail.mime import new_part
from filterd.mail.text import clip, normalize, sample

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
    header, stray_lines = raw[start : min(end, start + CHUNK)], b""
    if end != stop:
        keys = key_fields(raw, start, end)
        header, stray_lines = part_strays(header)

    body = Body(raw, new_part(keys, end))
    fields, shown = read_header(header, body.charset, keys), body.shown
    text = b" ".join(filter(None, [readable(stray_lines, body.charset), shown.text])) if stray_lines else shown.text
    excerpt = Excerpt(
        header=fields.excerpt,
        text=excerpt_text(untagged(fields.subject), text, body.names, shown.hosts),
        size=size,
        links=shown.links,
        html_only=body.html_only,
        misleading_links=shown.misleading_links,
        attachments=body.attachments,
        images=shown.images,
    )
    return Mail(
        identity,
        excerpt,
        author=address(keys.get(b"from", b"")),
        subject=clip(fields.subject, 1000).decode(),
        message_id=fields.message_id,
        authentication=newest_results(raw[start : min(end, start + CHUNK)]),
    )


def excerpt_text(subject: bytes, text: bytes, names: list[bytes], hosts: tuple[str, ...]) -> bytes:
    """The Subject, the text, and then the names of attachments and the hosts of links."""
    labels = [*names, normalize(" ".join(dict.fromkeys(hosts)))] if hosts else names
    ending = clip(b" ".join(filter(None, labels)), LABELS_LIMIT)
    subject = clip(subject, SUBJECT_LIMIT)
    return b" ".join(filter(None, [subject, sample(text, TEXT_LIMIT - len(subject) - len(ending) - 2), ending]))
