"""A small mail server that delivers to one Maildir.

The Maildir is thrown away, and a real mail server may be set up to send to the demo's ports. So only made-up
recipients are accepted, and mail for anyone else is left with its sender.
"""

import mailbox
import queue
import re
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

MADE_UP = re.compile(r"[@.](example\.(com|net|org)|example|test|invalid)\Z", re.IGNORECASE)  # RFC 2606


class MaildirHandler:
    """aiosmtpd's handler. The file of each delivery is put in `delivered` before the client hears of it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._maildir = folder, mailbox.Maildir(folder)
        self.delivered: queue.SimpleQueue[Path] = queue.SimpleQueue()

    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Envelope, to: str, options: list[str]) -> str:
        if not MADE_UP.search(to):
            return "450 4.7.1 This is filterd's demo, which takes mail only for example.org, example.com and the like"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        name = self._maildir.add((envelope.original_content or b"").replace(b"\r\n", b"\n"))
        self.delivered.put(self.folder / "new" / name)
        return "250 OK"


class _LongLines(SMTP):
    line_length_limit = 1 << 20  # real mail breaks the 1,000 bytes of RFC 5321 4.5.3.1.6, and real servers take it


class MailServer(Controller):
    def factory(self) -> SMTP:
        return _LongLines(self.handler, **self.SMTP_kwargs)
