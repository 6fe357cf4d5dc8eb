"""Made-up mail in today's style. The same arguments always give the same bytes.

A message has a signed header of about 6 KB, a plain and an HTML alternative in quoted-printable, a table layout with
inline styles, a hidden preheader and tracking links. Under 12 KB it is short plain mail, and whatever size is asked
beyond 100 KB is an attachment.
"""

import base64
import binascii
import random
from email.utils import formatdate

PLAIN_BELOW = 12_000
ATTACHMENT_ABOVE = 100_000
COMMON = (
    "the to and of a in for you your is on with this that we our it be are from at will have new more now by can all "
    "week today here about time get see one make next café don’t we’ll"
)
HAM = (
    "meeting agenda review draft invoice release garden library recipe schedule notes project team volunteer workshop "
    "chapter concert timetable minutes delivery account members season report update thanks questions"
)
SPAM = (
    "winner prize claim urgent bonus casino crypto profit guaranteed miracle pills loan approved discount exclusive "
    "verify suspended password free limited offer act cash reward selected congratulations"
)
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
FONT = "font-family:'Helvetica Neue',Helvetica,Arial,sans-serif"
TABLE = '<table role="presentation" border="0" cellpadding="0" cellspacing="0" width="100%"'
STYLE = """<style type="text/css">
body { margin:0; padding:0; -webkit-text-size-adjust:100%; -ms-text-size-adjust:100%; }
table, td { border-collapse:collapse; mso-table-lspace:0pt; mso-table-rspace:0pt; }
img { border:0; height:auto; line-height:100%; outline:none; text-decoration:none; }
a[x-apple-data-detectors] { color:inherit !important; text-decoration:none !important; }
.phone { display:none; } .footer a { color:#666666; }
@media only screen and (max-width:480px) { .column { width:100% !important; } .desktop { display:none !important; } }
</style>"""


class Writer:
    """Writes the pieces of one message from one stream of random numbers."""

    def __init__(self, seed: int, spam: bool) -> None:
        self.random = random.Random(f"{seed} {spam}")
        self.vocabulary = COMMON.split() * 2 + (SPAM if spam else HAM).split()
        self.domain = f"{self.rare_word()}.example.{'net' if spam else 'com'}"

    def rare_word(self) -> str:
        return "".join(self.random.choices(SYLLABLES, k=self.random.randint(2, 4)))

    def words(self, count: int) -> str:
        chosen = self.random.choices(self.vocabulary, k=count)
        return " ".join(self.rare_word() if self.random.random() < 0.2 else word for word in chosen).capitalize()

    def token(self, size: int) -> str:
        return base64.urlsafe_b64encode(self.random.randbytes(size * 3 // 4)).decode()

    def link(self) -> str:
        return f"https://click.{self.domain}/ls/click?upn={self.token(160)}"

    def signature(self, name: str, domain: str, start: str) -> str:
        lines = "\n ".join(self.token(68) for _ in range(5))
        return (
            f"{name}: {start}; a=rsa-sha256; c=relaxed/relaxed; d={domain}; s=mail;\n"
            f" h=from:to:subject:date:message-id:reply-to:mime-version:content-type:list-unsubscribe;\n"
            f" bh={self.token(44)};\n b={lines}\n"
        )

    def header(self, signed: bool) -> str:
        date = formatdate(1_750_000_000 + self.random.randrange(10**7))
        address = f"203.0.113.{self.random.randrange(1, 255)}"
        passed = f"dkim=pass header.d={self.domain};\n spf=pass smtp.mailfrom=bounce.{self.domain};\n dmarc=pass"
        header = (
            f"Received: from out.{self.domain} (out.{self.domain} [{address}])\n"
            f"\tby mx.example.org (Postfix) with ESMTPS id {self.token(12)}\n\tfor <reader@example.org>; {date}\n"
        )
        if signed:
            header += f"Authentication-Results: mx.example.org;\n {passed}\n"
            for hop in (3, 2, 1):
                header += self.signature("ARC-Seal", f"relay{hop}.example.org", f"i={hop}")
                header += self.signature("ARC-Message-Signature", f"relay{hop}.example.org", f"i={hop}")
                header += f"ARC-Authentication-Results: i={hop}; relay{hop}.example.org;\n {passed}\n"
            header += self.signature("DKIM-Signature", self.domain, "v=1")
            header += self.signature("DKIM-Signature", "mailer.example.com", "v=1")
            header += f"List-Unsubscribe: <{self.link()}>\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\n"
        subject = binascii.b2a_qp(self.words(6).encode(), header=True).replace(b"=\n", b"").decode()
        return header + (
            f"From: {self.rare_word().title()} <news@{self.domain}>\nTo: reader@example.org\n"
            f"Subject: =?utf-8?Q?{subject}?=\nDate: {date}\n"
            f"Message-ID: <{self.token(24)}@{self.domain}>\nMIME-Version: 1.0\n"
        )

    def section(self) -> tuple[str, str]:
        """One story with a picture and a button, as plain text and as HTML."""
        title, story, button, link = self.words(5), self.words(45), self.words(2), self.link()
        pad, shade = self.random.randrange(8, 40), self.random.randrange(0x20, 0x60)
        html = f"""{TABLE} class="column" style="background-color:#ffffff;max-width:600px;"><tbody>
  <tr><td align="center" style="font-size:0px;padding:{pad}px 25px;word-break:break-word;">
    <!--[if mso | IE]><table role="presentation" border="0"><tr><td style="width:600px;"><![endif]-->
    <a href="{self.link()}" target="_blank"><img alt="{self.words(3)}" width="550" height="auto"
      src="https://images.{self.domain}/{self.token(24)}.png" style="border:0;display:block;width:100%;"></a>
  </td></tr>
  <tr><td align="left" style="font-size:0px;padding:10px {pad}px;word-break:break-word;">
    <h2 style="{FONT};font-size:22px;line-height:28px;margin:0;color:#{shade:02x}2020;">{title}</h2>
    <div style="{FONT};font-size:15px;line-height:{pad}px;text-align:left;color:#333333;">
      <p style="margin:0 0 {pad}px;">{story}.&nbsp;<strong>{self.words(3)}</strong> &amp; more.</p></div>
  </td></tr>
  <tr><td align="center">{TABLE} style="border-collapse:separate;line-height:100%;"><tr>
    <td align="center" bgcolor="#1a{shade:02x}e8" style="border-radius:4px;cursor:auto;mso-padding-alt:10px 25px;">
      <a href="{link}" style="display:inline-block;color:#ffffff;{FONT};font-size:14px;padding:10px 25px;
        text-decoration:none;" target="_blank">{button}</a></td></tr></table>
    <!--[if mso | IE]></td></tr></table><![endif]-->
  </td></tr>
</tbody></table>
"""
        return f"{title}\n\n{story}.\n\n{button}: {link}\n\n", html

    def alternatives(self, size: int) -> str:
        plain = ""
        html = (
            f'<!doctype html>\n<html><head><meta charset="utf-8"><title>{self.words(4)}</title>{STYLE}</head>\n'
            f'<body style="background-color:#f4f4f4;"><div style="display:none;max-height:0;overflow:hidden;">'
            f"{self.words(10)}{'&#847;&zwnj;&nbsp;' * 60}</div>\n"
        )
        while (len(plain) + len(html)) * 1.1 < size - 2000:  # quoted-printable adds a tenth
            as_plain, as_html = self.section()
            plain, html = plain + as_plain, html + as_html
        html += (
            f'<p class="footer" style="{FONT};font-size:12px;"><a href="{self.link()}">Unsubscribe</a></p>'
            f'<img src="{self.link()}" width="1" height="1" alt=""></body></html>\n'
        )
        return multipart("alternative", self.token(24), text_part("plain", plain), text_part("html", html))

    def attachment(self, size: int) -> str:
        content = base64.encodebytes(self.random.randbytes(size * 57 // 78)).decode()
        return (
            f'Content-Type: application/pdf\nContent-Disposition: attachment; filename="{self.rare_word()}.pdf"\n'
            f"Content-Transfer-Encoding: base64\n\n{content}"
        )


def text_part(subtype: str, text: str) -> str:
    encoded = binascii.b2a_qp(text.encode()).decode()
    return f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n{encoded}"


def multipart(subtype: str, boundary: str, *parts: str) -> str:
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n\n{body}--{boundary}--\n'


def generate(seed: int, size: int, spam: bool) -> bytes:
    """A message of about `size` bytes, with CRLF line ends."""
    writer = Writer(seed, spam)
    header = writer.header(signed=size >= PLAIN_BELOW)
    room = size - len(header)
    if size < PLAIN_BELOW:
        body = text_part("plain", f"{writer.words(max(5, (room - 150) // 7))}.\n\nhttps://www.{writer.domain}/\n")
    elif size <= ATTACHMENT_ABOVE:
        body = writer.alternatives(room)
    else:
        shown = writer.alternatives(40_000)
        body = multipart("mixed", writer.token(24), shown, writer.attachment(room - len(shown)))
    return (header + body).replace("\n", "\r\n").encode()
