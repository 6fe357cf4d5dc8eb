"""The commands of SMTP (RFC 5321) and LMTP (RFC 2033), and whom the client is taken to be.

NOOP, HELP, EXPN and QUIT are aiosmtpd's own. Its other commands would rewrite addresses, refuse DSN parameters, or
leave the relay in mid-transaction. Once a transaction has failed on our side, every command in it gets a 4xx: a
pipelining client would take a 503 as final for its recipient.
"""

from collections.abc import Awaitable

from aiosmtpd.smtp import syntax

from filterd import log
from filterd.config.types import is_among
from filterd.doors.smtp import client, path
from filterd.doors.smtp.connection import Connection
from filterd.doors.smtp.metrics import REFUSALS
from filterd.doors.smtp.pool import Pool
from filterd.doors.smtp.relay import RelayTransaction
from filterd.doors.smtp.relay_connection import RelayError
from filterd.doors.smtp.transaction import FAULT, Hop, Transaction
from filterd.doors.smtp.upload import Upload
from filterd.worker.budget import Reservation

MIRRORED = ("8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES")
BUSY = "421 4.7.0 Too many connections; try again later"
GOODBYE = "421 4.3.2 Shutting down; try again later"
OK = "250 2.0.0 Ok"
STOPPING_IDLE_TIMEOUT = 5  # seconds for which a stopping daemon waits for a client that is silent in mid-message


class Session(Connection):
    is_lmtp = False
    transaction_type = Transaction
    smtp_AUTH = None  # type: ignore[assignment]

    def __init__(self, pool: Pool, sessions: set["Session"]) -> None:
        super().__init__(pool.core, "LMTP filterd" if self.is_lmtp else "ESMTP filterd")
        self.pool, self._sessions = pool, sessions
        self.helo = self.protocol = ""
        self.offered: dict[str, str] = {}  # the relay's extensions, as we knew them at EHLO
        self.xclient: client.Attributes = {}  # for the rest of the connection
        self.xforward: client.Attributes = {}  # for one message
        self.transaction: Transaction | None = None
        self.failure = ""  # the reply for what remains of a transaction that has failed
        self._is_admitted = False

    async def opened(self) -> None:
        self._sessions.add(self)
        self.peer = peer = client.endpoint(self.transport.get_extra_info("peername"))
        self.server = client.endpoint(self.transport.get_extra_info("sockname"))
        if not is_among(peer[0] or "127.0.0.1", self.pool.smtp.proxy_from):
            return self._admit(peer, peer[0] or "127.0.0.1")
        self._admit(client.NO_ADDRESS, "")
        header = await self.read_proxy_header()
        if not header:
            REFUSALS.inc("proxy_header")
            log.event("proxy_header_refused", client=peer[0], cause=header.error)
            self.reply("421 4.7.0 Expected a PROXY header")
        source = client.plain_address(str(header.src_addr))
        self.server = client.plain_address(str(header.dst_addr)), header.dst_port or 0
        return self._admit((source, header.src_port or 0) if source else peer, source)

    def closed(self) -> None:
        self._sessions.remove(self)
        self._reset()
        self._leave()
        self.pool.close(self._client_info())

    def wind_down(self, now: float) -> None:
        if self.is_waiting and (not self.transaction or now - self.heard > STOPPING_IDLE_TIMEOUT):
            self.hang_up(GOODBYE)

    def drop(self) -> None:
        self.hang_up(GOODBYE)

    def is_first_hop(self) -> bool:
        """Whether the client may be anyone at all, and not a mail server of this site."""
        return bool(self.pool.smtp.local_domains) and not (self.is_lmtp or self.xforward)

    def _admit(self, peer: client.Endpoint, trusted_as: str) -> None:
        """Take the client to be at this address, with that address's rights and its share of the connections."""
        smtp = self.pool.smtp
        self._leave()
        if not self.core.budget.admit(peer[0], "smtp"):
            self.reply(BUSY)
        self.peer, self._is_admitted = peer, True
        self.may_xforward = is_among(trusted_as, smtp.forwarders)
        self.may_xclient = is_among(trusted_as, smtp.xclient_from)

    def _leave(self) -> None:
        if self._is_admitted:
            self.core.budget.leave(self.peer[0], "smtp")
            self._is_admitted = False

    async def handle_exception(self, error: Exception) -> str:
        if isinstance(error, path.BadCommand):
            return str(error)
        self._reset()
        self.failure = self._failed(error)
        return self.failure

    def _failed(self, error: Exception) -> str:
        if isinstance(error, RelayError):
            return self.pool.failed(error)
        REFUSALS.inc("fault")
        log.fault("the client is told to try again", error)
        return FAULT

    def _reset(self) -> None:
        if self.transaction:
            self.transaction.relay.close()
        self.transaction, self.failure, self.xforward = None, "", {}

    def _client_info(self) -> client.ClientInfo:
        """A local client that speaks for nobody else is nothing to tell the relay of, unless it insists."""
        if self.xforward or not (self.is_first_hop() or self.pool.smtp.forward != "xforward"):
            return client.ClientInfo(self.xforward, self.server)
        return client.ClientInfo(client.describe(self.peer, self.helo, self.protocol) | self.xclient, self.server)

    def _record_hello(self, name: str | None, protocol: str) -> None:
        if not name:
            raise path.BadCommand("501 5.5.4 Expected your host name")
        self._reset()
        self.helo, self.protocol = client.clean_name(self.xclient.get("HELO") or name), protocol

    @syntax("HELO hostname")
    async def smtp_HELO(self, hostname: str | None) -> None:
        self._record_hello(hostname, "SMTP")
        return await self.push(f"250 {self.hostname}")

    @syntax("EHLO hostname")
    async def smtp_EHLO(self, hostname: str | None) -> None:
        self._record_hello(hostname, "LMTP" if self.is_lmtp else "ESMTP")
        theirs = self.offered = await self.pool.extensions(self._client_info())
        lines = [self.hostname, *(name for name in MIRRORED if name in theirs)]
        if "SIZE" in theirs:
            ours = self.core.settings.limits.message_size
            lines.append(f"SIZE {min(ours, (theirs['SIZE'].isdecimal() and int(theirs['SIZE'])) or ours)}")
        if self.pool.tls.server and not self.is_secure:
            lines.append("STARTTLS")
        if self.may_xforward:
            lines.append(" ".join(["XFORWARD", *client.XFORWARD]))
        if self.may_xclient:
            lines.append(" ".join(["XCLIENT", *client.XCLIENT]))
        return await self.push("250-" + "\r\n250-".join(lines) + "\r\n250 PIPELINING")

    @syntax("STARTTLS")
    async def smtp_STARTTLS(self, arg: str | None) -> None:
        if self.is_secure:
            return await self.push("503 5.5.1 TLS is already active")
        if not self.pool.tls.server:
            return await self.push("502 5.5.1 STARTTLS is not offered")
        self._reset()
        self.helo = ""  # RFC 3207 4.2
        return await self.start_tls(self.pool.tls.server)

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        self.xforward |= self._attributes(arg, client.XFORWARD, self.may_xforward)
        await self.push(OK)

    async def smtp_XCLIENT(self, arg: str | None) -> None:
        attributes = self._attributes(arg, client.XCLIENT, self.may_xclient)
        self._reset()
        self.xclient, self.helo = self.xclient | attributes, ""
        if "ADDR" in attributes:
            peer = client.peer_of(self.xclient)
            self._admit(peer, peer[0])
        await self.push(f"220 {self.hostname} {self.__ident__}")

    def _attributes(self, arg: str | None, names: tuple[str, ...], trusted: bool) -> client.Attributes:
        if not trusted:
            REFUSALS.inc("untrusted")
            raise path.BadCommand("550 5.7.0 Not from this address")
        if self.transaction:
            raise path.BadCommand("503 5.5.1 A message is under way")
        if not (attributes := client.parse_attributes(arg or "", names)):
            raise path.BadCommand("501 5.5.4 Expected NAME=value, with the names that were offered")
        return attributes

    @syntax("MAIL FROM:<address>")
    async def smtp_MAIL(self, arg: str | None) -> None:
        if not self.helo or self.transaction:
            return await self.push("503 5.5.1 A message is under way" if self.helo else "503 5.5.1 Say hello first")
        sender = path.parse("FROM", arg or "")
        address = client.peer_of(self.xforward)[0] if self.xforward else self.peer[0]
        protocol = f"{self.protocol}S" if self.is_secure and self.protocol != "SMTP" else self.protocol
        hop = Hop(address, self.helo, protocol, self.is_first_hop(), self.xforward)
        relay = RelayTransaction(self.pool, self._client_info(), self.offered)
        self.transaction, self.failure = self.transaction_type(self.core, relay, hop, sender), ""
        reply = await self._reply(self.transaction, self.transaction.begin())
        if self.transaction and not reply.startswith("2"):
            self._reset()
        return await self.push(reply)

    @syntax("RCPT TO:<address>")
    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self.transaction:
            return await self.push(self.failure or "503 5.5.1 Send MAIL first")
        recipient = path.parse("TO", arg or "")
        return await self.push(await self._reply(self.transaction, self.transaction.add(recipient), recipient.address))

    async def _reply(self, transaction: Transaction, step: Awaitable[str], *recipients: str) -> str:
        """The reply to MAIL or RCPT, which is recorded unless it accepts."""
        try:
            reply = await step
        except RelayError as error:
            reply = await self.handle_exception(error)
            transaction.turn_away(reply, *transaction.recipients, *recipients, error=error)
        else:
            if not reply.startswith("2"):
                transaction.turn_away(reply, *recipients)
        return reply

    @syntax("DATA")
    async def smtp_DATA(self, arg: str | None) -> None:
        if not self.transaction:
            return await self.push(self.failure or "503 5.5.1 Send MAIL first")
        if not self.transaction.recipients:
            return await self.push(self.transaction.deferral or "503 5.5.1 No valid recipients")
        count = len(self.transaction.recipients) if self.is_lmtp else 1
        upload = Upload(Reservation(self.core.budget))
        try:
            await self.receive(upload)
            replies = await self.transaction.finish(upload, count)
        except Exception as error:  # here, for LMTP wants an answer for each recipient
            replies = [self._failed(error)] * count
        finally:
            upload.reservation.release()
        self._reset()
        self.start_message()
        return await self.push("\r\n".join(replies))

    @syntax("RSET")
    async def smtp_RSET(self, arg: str | None) -> None:
        self._reset()
        await self.push(OK)

    @syntax("VRFY address")
    async def smtp_VRFY(self, arg: str | None) -> None:
        await self.push("252 2.0.0 Send mail to find out")  # RFC 5321 3.5.3


class LmtpSession(Session):
    is_lmtp = True
    smtp_LHLO = Session.smtp_EHLO
    smtp_EHLO = smtp_HELO = None  # type: ignore[assignment]
