"""A worker's connections to the relay: opening them, keeping them between messages, and timing them out.

A link comes back only when it is fresh or has just delivered a message. After XCLIENT or a PROXY header it stands for
one client, and serves no other.
"""

import asyncio
import contextlib
import re
import time

from msgspec import Struct

from filterd import log
from filterd.core import Core
from filterd.doors.smtp import client, metrics
from filterd.doors.smtp.link import ClientRefused, Link, RelayError

KEPT = 2  # seconds, as Postfix's smtp_connection_cache_time_limit: an idle link ties up a process of the relay
FRESH = 60  # seconds for which the relay's extensions are taken as known
# Until the relay has answered, all is offered: a client bounces mail that needs what is missing, but retries a 4xx.
ASSUMED = {"SIZE": "", "8BITMIME": "", "SMTPUTF8": "", "DSN": ""}
# How a relay answers if it does not expect the PROXY header, or does not let us use XCLIENT. Passed on, these would
# bounce everyone's mail.
MISCONFIGURED = {
    "greeting": re.compile(r"50[023]|5...5\.5\.[01]|5.*synchroni[sz]ation"),
    "xclient": re.compile(r"50|550(?!.5\.7\.1)"),
}


class Origin(Struct, frozen=True, gc=False):
    """What the relay is told of the client."""

    attributes: client.Attributes
    server: client.Endpoint  # where the client connected


class Pool:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.links: set[Link] = set()
        self._idle: dict[Link, Origin | None] = {}  # the most recent last, each with whom it stands for
        self._extensions = ASSUMED
        self._known_until = 0.0
        self._generation = core.settings
        self._asking = asyncio.Lock()

    def take(self, origin: Origin, deadline: float) -> Link | None:
        owner = self._owner(origin)
        for link in reversed(self._idle):
            if self._idle[link] == owner and not link.error and link.generation is self.core.settings:
                del self._idle[link]
                link.deadline = deadline
                return link
        return None

    def keep(self, link: Link, origin: Origin) -> None:
        link.deadline = time.monotonic() + KEPT
        self._idle[link] = self._owner(origin)

    def retire(self, origin: Origin) -> None:
        """Close the links that stand for a client that has gone."""
        if owner := self._owner(origin):
            for link in [link for link in self._idle if self._idle[link] == owner]:
                link.quit()

    def _owner(self, origin: Origin) -> Origin | None:
        return None if self.core.settings.smtp.forward == "xforward" else origin

    def tick(self, now: float) -> None:
        for link in [link for link in self.links if link.error or now > link.deadline]:
            if link in self._idle:
                del self._idle[link]
                link.quit()
            elif not link.error:
                link.fail("timeout", "the relay did not answer within smtp.relay_timeout")
            self.links.remove(link)

    def failed(self, error: RelayError) -> str:
        """Count and log a failure, and give the reply for the client."""
        if isinstance(error, ClientRefused):
            return error.reply
        self._known_until = 0.0  # it may come back changed
        metrics.RELAY_FAILURES.inc(error.reason)
        log.event("relay_failed", relay=str(self.core.settings.smtp.relay), reason=error.reason, cause=str(error))
        return "451 4.4.1 The mail server is not available; try again later"

    async def extensions(self, origin: Origin) -> dict[str, str]:
        """What the relay offers, or last offered. However many clients wait for this, the relay is asked once."""
        if self._generation is not self.core.settings:  # a reload may have named another relay
            self._generation, self._known_until = self.core.settings, 0.0
        asked = time.monotonic()
        if asked > self._known_until:
            async with self._asking:
                if asked > self._known_until:
                    try:
                        self.keep(await self.open(origin, asked + self.core.settings.smtp.command_timeout / 10), origin)
                    except RelayError:  # it is counted if it also stops a message
                        self._known_until = time.monotonic()
        return self._extensions

    async def open(self, origin: Origin, deadline: float) -> Link:
        """A new link that is ready for MAIL. Raises RelayError."""
        link = await self._connect(deadline)
        self.links.add(link)
        try:
            await self._introduce(link, origin)
        except RelayError as error:
            link.fail(error.reason, str(error))
            raise
        self._extensions, self._known_until = link.extensions, time.monotonic() + FRESH
        return link

    async def _connect(self, deadline: float) -> Link:
        relay, loop = self.core.settings.smtp.relay, asyncio.get_running_loop()
        link = Link(deadline, self.core.settings)
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                if relay.path:
                    await loop.create_unix_connection(lambda: link, relay.path)
                else:
                    await loop.create_connection(lambda: link, relay.host, relay.port)
        except OSError as error:
            raise RelayError("connect", f"{error.strerror or 'no answer'}; is the mail server running?") from None
        return link

    async def _introduce(self, link: Link, origin: Origin) -> None:
        smtp, tls = self.core.settings.smtp, self.core.tls.relay
        # Where the relay takes us for the client, its checks of the greeting should see the client's too.
        as_client, helo = smtp.sends_proxy_header, origin.attributes.get("HELO") or smtp.name
        name = helo if as_client else smtp.name
        if as_client and not link.error:
            link.transport.write(client.proxy_header(smtp.forward, client.peer_of(origin.attributes), origin.server))
        self._require("greeting", "the connection", await link.answer, as_client)
        await self._hello(link, name, as_client)
        if tls:
            self._require("tls", "STARTTLS", await link.ask("STARTTLS"))
            try:
                secured = await asyncio.get_running_loop().start_tls(
                    link.transport,
                    link,
                    tls,
                    server_hostname=str(smtp.relay_name or smtp.relay.host),
                    ssl_handshake_timeout=max(1, link.deadline - time.monotonic()),
                )
            except OSError as error:
                raise RelayError("tls", f"{error!r}; see smtp.relay_ca and smtp.relay_name") from None
            assert secured
            link.transport = secured
            await self._hello(link, name, as_client)
        if smtp.forward == "xclient":
            offered = link.extensions.get("XCLIENT", "")
            if "ADDR" not in offered.split():
                raise RelayError("xclient", "the relay does not offer XCLIENT ADDR; it must trust filterd's address")
            for command in client.commands("XCLIENT", {"ADDR": client.UNAVAILABLE} | origin.attributes, offered):
                self._require("xclient", "XCLIENT", await link.ask(command), as_client=True)
            await self._hello(link, helo, as_client=True)

    async def _hello(self, link: Link, name: str, as_client: bool) -> None:
        is_lmtp = self.core.settings.smtp.protocol == "lmtp"
        replies = await link.ask(f"{'LHLO' if is_lmtp else 'EHLO'} {name}")
        if replies[0].startswith("5") and not is_lmtp:  # RFC 5321 3.2
            with contextlib.suppress(RelayError):  # if it has hung up, its refusal stands
                replies = await link.ask(f"HELO {name}")
        self._require("greeting", "our greeting", replies, as_client)
        lines = [line[4:].upper().partition(" ") for line in replies[0].split("\r\n")[1:]]
        link.extensions = {keyword: parameters for keyword, _, parameters in lines}

    def _require(self, reason: metrics.Failure, what: str, replies: list[str], as_client: bool = False) -> None:
        """With `as_client`, the relay takes us for the client, so a refusal is the client's to hear."""
        reply = replies[0]
        if reply.startswith("2"):
            return
        detail, is_smtp = f"the relay refused {what}: {reply}", self.core.settings.smtp.protocol == "smtp"
        if as_client and is_smtp and reply[0] in "45" and not MISCONFIGURED[reason].match(reply):
            raise ClientRefused(reason, detail, reply)
        raise RelayError(reason, detail)
