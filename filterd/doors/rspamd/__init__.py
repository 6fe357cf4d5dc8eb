"""The door for Rspamd's clients: rspamc, Sieve scripts, Exim, OpenSMTPD, and Rspamd itself.

As with Rspamd, anyone who can connect may scan, and learning takes a password.
"""

import asyncio
import contextlib
import hmac
import socket
import sys
from http import HTTPStatus

from aiohttp import web

from filterd import log
from filterd.config.addresses import unbracketed
from filterd.config.types import is_among
from filterd.doors.rspamd import replies
from filterd.doors.rspamd.connection import RspamdConnection
from filterd.errors import FilterdError, Refused
from filterd.policy.decision import Arrival
from filterd.policy.other_filters import verdict_fields
from filterd.store.state import read_secret
from filterd.values import Envelope, Label, Rank, reporter_of
from filterd.worker.auth import Auth
from filterd.worker.core import Core, off_loop_if_large
from filterd.worker.http import SHUTDOWN_TIMEOUT, Call
from filterd.worker.throttle import FULL_READ

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LABELS: dict[str, Label] = {"/learnspam": "spam", "/learnham": "ham"}


class RspamdCall(Call):
    connection: RspamdConnection
    encodings = ("identity", "zstd")

    @property
    def peer(self) -> str:
        return self.request.remote or "127.0.0.1"  # a Unix socket counts as loopback

    @property
    def envelope(self) -> Envelope:
        headers = self.request.headers
        client, sender = _text(headers.get("IP", "")), _address(headers.get("From", ""))
        recipients = tuple(map(_address, headers.getall("Rcpt", ()) or headers.getall("Deliver-To", ())))
        return Envelope("rspamd", client, sender, recipients, is_traced=self.connection.is_exim)

    async def message(self) -> bytes:
        raw, headers = await super().message(), self.request.headers
        is_packed = "zstd" in (headers.get("Compression"), headers.get("Content-Encoding", "").lower())
        return await self._decompress(raw) if is_packed else raw

    async def _decompress(self, packed: bytes) -> bytes:
        """A block at a time, so that the limits stop a bomb."""
        self.reservation.release()
        decompressor = zstd.ZstdDecompressor()
        try:
            while not decompressor.eof:
                if decompressor.needs_input and not packed:
                    raise FilterdError("the compressed message is cut short")
                self.reservation.write(decompressor.decompress(packed, FULL_READ))
                packed = b""
                await asyncio.sleep(0)  # the other connections' turn
        except zstd.ZstdError:
            raise FilterdError("the message is not valid zstd data") from None
        if decompressor.unused_data:
            raise FilterdError("the compressed message must be one zstd frame")
        return self.reservation.take()

    def refuse(self, status: int, text: str) -> web.Response:
        """Most clients drop the error, so it is logged too."""
        log.event("request_refused", door="rspamd", client=self.peer, cause=text)
        # rspamc shows only the reason. OpenSMTPD reads only the action, and without one passes the mail unscored.
        details = {"action": "soft reject"} if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
        return web.json_response({"error": text, **details}, status=status, reason=" ".join(text.split()))


class Door:
    def __init__(self, core: Core) -> None:
        self.core, self.auth = core, Auth(core.settings.state)
        section = core.settings.rspamd
        self.password = read_secret(section.password_file).encode() if section and section.password_file else b""

    async def handle(self, request: web.BaseRequest) -> web.Response:
        call, path = RspamdCall(self.core, request), request.path.lower()
        call.connection.is_busy = True
        if request.headers.get("Expect", "").lower() == "100-continue":  # curl waits a second for this
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if path == "/checkv2":
            return await call.answer(self.check(call))
        if path in LABELS:
            return await call.answer(self.learn(call, LABELS[path]))
        if path == "/ping":
            return web.Response(text="pong\r\n")
        if path in ("/fuzzyadd", "/fuzzydel"):  # scripts call these beside learning, and may stop at a failure
            return web.json_response({"ignored": "filterd keeps no fuzzy hashes"}, status=HTTPStatus.ALREADY_REPORTED)
        return call.refuse(HTTPStatus.NOT_FOUND, "filterd answers only /checkv2, /learnspam, /learnham and /ping")

    async def check(self, call: RspamdCall) -> object:
        core, raw = self.core, await call.message()
        envelope, login = call.envelope, _text(call.request.headers.get("User", ""))
        arrival = Arrival(verdict_fields=await off_loop_if_large(verdict_fields, raw), login=login)
        decision = await core.check(raw, envelope, arrival)
        core.finish(decision)
        reply = replies.verdict(decision, is_trained=core.counts.is_ready)
        if call.connection.is_exim:
            thresholds = core.settings.treatment(envelope.recipients).thresholds
            call.connection.answer_exim(replies.for_exim(reply, max(thresholds.spam, thresholds.reject)))
        return reply

    async def learn(self, call: RspamdCall, label: Label) -> object:
        headers = call.request.headers
        reporter = reporter_of(headers.get("Deliver-To") or headers.get("User", ""), self._rank(call))
        raw = await call.message()
        call.require_client()
        await self.core.report(raw, label, reporter)
        return {"success": True}

    def _rank(self, call: RspamdCall) -> Rank:
        given = call.request.headers.get("Password") or call.request.query.get("password", "")
        if rank := self.auth.rank(given):
            return rank
        section = self.core.settings.rspamd
        is_secure = section and is_among(call.peer, section.secure_ip)
        if is_secure or (self.password and hmac.compare_digest(given.encode(errors="replace"), self.password)):
            return Rank.USER
        raise Refused("learning needs a password: the report token, or the one in rspamd.password_file")


def _text(value: str) -> str:
    """aiohttp gives bytes that are not UTF-8 as surrogates, which cannot be stored."""
    return value.encode(errors="replace").decode()


def _address(value: str) -> str:
    return unbracketed(_text(value))


def serve(core: Core, listener: socket.socket) -> contextlib.AbstractAsyncContextManager[None]:
    runner = web.ServerRunner(web.Server(Door(core).handle), shutdown_timeout=SHUTDOWN_TIMEOUT)
    return RspamdConnection.serve(core, listener, runner)
