"""An HTTP connection that also takes Exim's request, which is HTTP but for its first line and its reply."""

import asyncio
import re

from aiohttp import web

from filterd.worker.connection import MAIL_SERVER
from filterd.worker.core import Core
from filterd.worker.http import HttpConnection

EXIM = b"CHECK RSPAMC/1.3\r\n"  # Exim's src/spam.c
LONGEST_FIELD = 2000  # far above any address (RFC 5321 4.5.3.1.3)
OTHER_FIELDS = 50  # besides the one for each recipient
CONTROL = re.compile(rb"[\0-\x1f\x7f]")


class RspamdConnection(HttpConnection):
    door = "rspamd"

    def __init__(self, core: Core, server: web.Server, connections: set[HttpConnection]) -> None:
        fields = core.settings.limits.recipients + OTHER_FIELDS
        super().__init__(core, server, connections, max_headers=fields, max_field_size=LONGEST_FIELD)
        self.is_exim = False
        self._head: bytearray | None = bytearray()  # held back for as long as it may be Exim's

    def counted_as(self, transport: asyncio.BaseTransport) -> str:
        return MAIL_SERVER

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._head += data
            if EXIM.startswith(self._head[: len(EXIM)]):
                is_whole = self._head.find(b"\r\n\r\n", -len(data) - 3) >= 0
                if not is_whole and len(self._head) < self.max_headers * LONGEST_FIELD:
                    return
                self.is_exim = True
            data, self._head = bytes(self._head), None
            if self.is_exim:
                data = _as_http(data)
        super().data_received(data)

    def answer_exim(self, reply: bytes) -> None:
        """The HTTP response that follows finds the connection closed."""
        if self.transport:
            self.transport.write(reply)
            self.transport.close()


def _as_http(request: bytes) -> bytes:
    """Exim passes on greetings and addresses that HTTP forbids. A sender must not escape the scan by them."""
    head, gap, body = request.removeprefix(EXIM).partition(b"\r\n\r\n")
    fields = dict.fromkeys(CONTROL.sub(b"?", line[: LONGEST_FIELD // 2]) for line in head.split(b"\r\n"))
    return b"\r\n".join([b"POST /checkv2 HTTP/1.0", *fields]) + gap + body
