"""The delivery door: LMTP from Postfix to Dovecot, which gives each recipient's copy that person's own verdict.

The milter has one copy to stamp, and sees the recipients before aliases are expanded. This door scores the message
again, unless the lists have allowed it. It has no cause to refuse mail: after a 4xx, Postfix goes to Dovecot.
"""

import re
import socket
from contextlib import AbstractAsyncContextManager

from filterd.config.smtp import Smtp
from filterd.config.tls import Tls
from filterd.doors.smtp import serve_with
from filterd.doors.smtp.client import ClientInfo
from filterd.doors.smtp.path import Path
from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.session import LmtpSession
from filterd.doors.smtp.transaction import Transaction
from filterd.doors.smtp.upload import Upload
from filterd.mail.header import VALUE, header_end
from filterd.values import Envelope
from filterd.worker.core import Core, off_loop_if_large

STAMP = re.compile(rb"^X-Filterd: (\w+)", re.M)
# The allowed recipient may have been an alias. This counts only above X-Filterd, where no sender can write.
ALLOWED = re.compile(rb"^X-Spam-Status: No, score=-100\.0 ", re.M)
RECEIVED = re.compile(rb"^Received:%b" % VALUE, re.M)


class DeliveryPool(Pool):
    @property
    def smtp(self) -> Smtp:
        assert self.core.settings.delivery
        return self.core.settings.delivery.smtp

    @property
    def tls(self) -> Tls:
        return Tls(self.smtp)

    async def extensions(self, client: ClientInfo) -> dict[str, str]:
        """Without SIZE, for Postfix would bounce what is over our limit."""
        return {name: value for name, value in (await super().extensions(client)).items() if name != "SIZE"}


class DeliveryTransaction(Transaction):
    def turn_away(self, reply: str, *recipients: str, error: Exception | None = None) -> None:
        """The history has the message already, and Postfix logs the reply."""

    async def begin(self) -> str:
        return await self.relay.mail(self.sender)

    async def add(self, path: Path) -> str:
        if (reply := await self.relay.rcpt(path)).startswith("2"):
            self.recipients.append(path.address)
        return reply

    async def finish(self, upload: Upload, count: int) -> list[str]:
        if upload.refusal:
            return ["452 4.3.1 No room to score this message"] * count
        raw = upload.reservation.take()
        verdict, scanned = await off_loop_if_large(as_scanned, raw)
        client = self.hop.address if self.hop.forwarded else ""
        envelope = Envelope("lmtp", client, self.sender.address, tuple(self.recipients), is_traced=True)
        if verdict and (copies := await self.core.check_again(scanned, envelope, verdict)):
            return await self.deliver(raw, copies)
        return await self.relay.deliver([raw], count)


class DeliverySession(LmtpSession):
    transaction_type = DeliveryTransaction


def as_scanned(raw: bytes) -> tuple[str, bytes]:
    """The milter's verdict, and the message as it saw it. There is none if it allowed or passed over the message."""
    if not (stamp := STAMP.search(raw, 0, end := header_end(raw))) or ALLOWED.search(raw, 0, stamp.start()):
        return "", raw
    # Postfix hides its own Received field from milters. One that names no host is not scored.
    return stamp[1].decode(), RECEIVED.sub(b"Received: here\r", raw[:end], 1) + memoryview(raw)[end:]


def serve(core: Core, listener: socket.socket) -> AbstractAsyncContextManager[None]:
    return serve_with(DeliverySession, DeliveryPool(core), listener)
