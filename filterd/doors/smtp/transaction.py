"""One message, from MAIL to its last reply: who may receive it, its verdict, and whether it is relayed or learned."""

import re
from collections.abc import Iterable, Sequence
from ipaddress import ip_address

from msgspec import Struct

from filterd import metrics
from filterd.doors.smtp import client, reports
from filterd.doors.smtp.metrics import REFUSALS
from filterd.doors.smtp.path import Path
from filterd.doors.smtp.relay import RelayTransaction
from filterd.doors.smtp.relay_connection import RelayError
from filterd.doors.smtp.upload import Upload
from filterd.mail.header import header_start
from filterd.policy.decision import Arrival, Decision
from filterd.values import Envelope, Label, Replier, Scored, fate_of
from filterd.worker.budget import SMTP_REPLIES
from filterd.worker.core import Core, off_loop_if_large

FAULT = "451 4.3.0 Internal error; try again later"
NEWEST_FIELDS = 16 * 1024  # room for the signatures that a mail server may put above its own Received line


class Hop(Struct, frozen=True):
    address: str  # of the host that it came from, or came to our mail server from
    helo: str
    protocol: str  # for the Received line (RFC 3848)
    is_first: bool
    forwarded: client.Attributes  # by XFORWARD


class Transaction:
    def __init__(self, core: Core, relay: RelayTransaction, hop: Hop, sender: Path) -> None:
        self.core, self.relay, self.hop, self.sender = core, relay, hop, sender
        self.recipients: list[str] = []
        self.attempts: list[Scored] = []  # to recipients that were turned away
        self.label: Label | None = None  # if the recipients are report addresses
        self.outage: RelayError | None = None  # what kept the relay from hearing MAIL
        self.deferral = ""  # the reply that a recipient has had for that

    def turn_away(self, reply: str, *recipients: str, error: Exception | None = None) -> None:
        """Record a reply that ends the mail, or its way to one recipient, before it is scored."""
        is_relayed = isinstance(error, RelayError) and error.refusal
        by = "relay" if is_relayed else self._replier(reply)
        self.core.turn_away(self._envelope(recipients), reply, by, self.attempts)

    def _replier(self, reply: str) -> Replier:
        return "relay" if reply in self.relay.replies else "filterd"

    def _envelope(self, recipients: Iterable[str]) -> Envelope:
        hop, protocol = self.hop, self.core.settings.smtp.protocol
        return Envelope(protocol, hop.address, self.sender.address, tuple(recipients), hop.is_first, not hop.is_first)

    async def begin(self) -> str:
        """The reply to MAIL. A report needs no relay, so where one may follow, a failure waits for RCPT."""
        feedback = self.core.settings.feedback
        if "SMTPUTF8" in self.sender.parameters and "SMTPUTF8" not in self.relay.offered:
            return "555 5.6.7 The mail server does not support SMTPUTF8"
        if self.sender.size > self.core.settings.limits.message_size:
            metrics.LIMITED.inc("message_size")
            return SMTP_REPLIES["message_size"]
        try:
            return await self.relay.mail(self.sender)
        except RelayError as error:
            if error.refusal or not (feedback.spam_addresses or feedback.ham_addresses):
                raise
            self.outage = error
            return "250 2.1.0 Ok"

    async def add(self, path: Path) -> str:
        """The reply to RCPT. Raises RelayError."""
        settings = self.core.settings
        label = self.core.report_label(path.address)
        if len(self.recipients) >= settings.limits.recipients:
            metrics.LIMITED.inc("recipients")
            return "452 4.5.3 Too many recipients"
        if settings.smtp.local_domains and not label and not path.is_within(settings.smtp.local_domains):
            REFUSALS.inc("not_local")
            return "550 5.7.1 Relay access denied"
        if self.recipients and label != self.label:
            # One reply cannot tell of both a report and a delivery. After a 452 the client sends the rest by itself.
            REFUSALS.inc("mixed_report")
            return "452 4.5.3 Send to this recipient in a message of its own"
        if self.outage and not label:
            self.deferral = self.deferral or self.relay.pool.failed(self.outage)
            return self.deferral
        reply = "250 2.1.5 Ok" if label else await self.relay.rcpt(path)
        if reply.startswith("2"):
            self.label = label
            self.recipients.append(path.address)
        return reply

    async def finish(self, upload: Upload, count: int) -> list[str]:
        """The replies to the message, `count` of them."""
        core, hop, settings = self.core, self.hop, self.core.settings
        if upload.refusal:
            self.turn_away(upload.refusal, *self.recipients)
            return [upload.refusal] * count
        raw = upload.reservation.take()
        if self.label:
            return [await reports.learn(core, raw, self.label, self.sender.address)] * count
        newest = raw[:NEWEST_FIELDS]
        if hop.is_first:
            if raw.endswith(b"\n", 0, header_start(raw)):
                # Above our fields, an mbox From line would make them body to Exim. Postfix gives it this name too.
                raw = b"X-Mailbox-Line: " + raw
            # Before scoring, so that the model sees the client as it does in mail that is imported from a mailbox.
            raw = await core.add_trace(raw, client.received(hop.address, hop.helo, settings.smtp.name, hop.protocol))
        is_postfix_filter = hop.forwarded and not hop.protocol.startswith("LMTP")  # by LMTP, mail is being delivered
        arrival = Arrival(
            lambda: self._sign_of_queueing(newest),
            origin=hop.address if hop.is_first or hop.forwarded else "",  # or else it is our own mail server's
            login=client.login_of(newest, hop.address) if is_postfix_filter else "",
        )
        decision = await core.check(raw, self._envelope(self.recipients), arrival)
        replies = [FAULT]  # which the session gives after an exception
        try:
            if decision.action == "reject":
                replies = [decision.reply] * count
            elif settings.smtp.protocol == "lmtp" and count > 1 and decision.scored.mail.id:
                replies = await self.deliver(raw, await core.copies(raw, decision.scored, arrival))
            else:
                replies = await self.relay.deliver(await off_loop_if_large(decision.stamp, raw), count)
        finally:
            best = min(replies)  # LMTP has a reply for each recipient
            core.finish(decision, fate_of(best), best, self._replier(best))
            for recipient, reply in zip(self.recipients, replies, strict=False):
                if fate_of(reply) != fate_of(best):
                    self.turn_away(reply, recipient)
            if not decision.login:
                core.attempts.name(self.attempts, decision.scored.mail)
        return replies

    async def deliver(self, raw: bytes, copies: Sequence[Decision]) -> list[str]:
        """LMTP has a reply for each recipient, so those whose verdict fields differ can have a transaction each."""
        groups: dict[bytes, list[int]] = {}
        for number, copy in enumerate(copies):
            groups.setdefault(copy.header(), []).append(number)
        (mail, *rcpts), replies = self.relay.accepted, dict[int, str]()
        for group in groups.values():
            if len(groups) > 1:
                self.relay.narrow([mail, *(rcpts[number] for number in group)])
            pieces = await off_loop_if_large(copies[group[0]].stamp, raw)
            replies.update(zip(group, await self.relay.deliver(pieces, len(group)), strict=True))
        return [replies[number] for number in range(len(copies))]

    def _sign_of_queueing(self, newest: bytes) -> str:
        """What shows, if anything, that our own mail server has accepted the message and would bounce a refusal."""
        hop = self.hop
        if hop.is_first and hop.address and not ip_address(hop.address).is_private:
            return ""
        if hop.protocol.startswith("LMTP"):
            return "it comes by LMTP; to refuse spam, filter it before the queue"
        if hop.forwarded.get("IDENT", "").upper() == client.UNAVAILABLE:  # smtpd_proxy_filter has no queue id yet
            return ""
        if hop.forwarded:
            return "XFORWARD shows that it is queued; to refuse spam, use smtpd_proxy_filter or the milter"
        own_line = rb"(?im)^Received:(?:.|\n[ \t]){0,1000}?(?<=\s)by\s+%b\s" % re.escape(hop.helo.encode())
        if re.search(own_line, newest):
            return (
                "a client with a private address has put its own Received line in it; list a Postfix that filters "
                "before its queue in smtp.xforward_from, and a load balancer in smtp.proxy_from"
            )
        return ""
