"""What the doors that speak HTTP share: connections and bodies within the limits, a graceful stop, and JSON answers.

A failure is a status and `{"error": "one line"}`.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable
from http import HTTPStatus
from typing import Any, ClassVar, cast

import msgspec
from aiohttp import web

from filterd import log, metrics
from filterd.errors import CapReached, FilterdError, NotFound, Refused, Unavailable
from filterd.worker.budget import OverLimit, Reservation
from filterd.worker.core import Core
from filterd.worker.serving import address_of, serving
from filterd.worker.throttle import FULL_READ

BUSY = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
STATUSES = ((NotFound, 404), (CapReached, 429), (Refused, 403), (Unavailable, 503), (FilterdError, 400))
JSON = {"Content-Type": "application/json"}
SHUTDOWN_TIMEOUT = 1  # seconds, for aiohttp's runner; `serving` has already waited for the requests

_NO_SUCH_CALL = {web.HTTPNotFound, web.HTTPMethodNotAllowed, web.HTTPExpectationFailed}


class HttpConnection(web.RequestHandler):
    """aiohttp's connection, counted in the budget. The errors that aiohttp itself gives have the API's form."""

    door: ClassVar[str] = "http"

    def __init__(self, core: Core, server: web.Server, connections: set["HttpConnection"], **limits: Any) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=core.settings.limits.idle_time,
            auto_decompress=False,  # it would take a stream that is cut short for the whole
            read_bufsize=FULL_READ,  # so that it reads no further ahead than one block
            **limits,
        )
        self.budget, self.connections = core.budget, connections
        self.is_stopping = self.is_busy = False  # the door sets the last as a request begins
        self.client: str | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, core: Core, listener: socket.socket, runner: web.BaseRunner) -> AsyncIterator[None]:
        await runner.setup()
        server = runner.server
        assert server
        connections: set[HttpConnection] = set()
        try:
            async with serving(listener, lambda: cls(core, server, connections), connections):
                yield
        finally:
            await runner.cleanup()

    def counted_as(self, transport: asyncio.BaseTransport) -> str:
        """The client, for `limits.connections_per_client`."""
        return address_of(transport)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.budget.admit(client := self.counted_as(transport), self.door):
            self.client = client
            self.connections.add(self)
        else:
            transport.write(BUSY)
            transport.close()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        if self.client is not None:
            self.budget.leave(self.client, self.door)
            self.connections.remove(self)

    def tick(self, now: float) -> None:
        """aiohttp times the wait for a request, and `Call` that for its body."""

    def wind_down(self, now: float) -> None:
        """aiohttp's own shutdown would throw away the rest of a body that is still coming."""
        self.is_stopping = True
        if self.transport and not self.is_busy:
            self.transport.close()

    def drop(self) -> None:
        if self.transport:
            self.transport.abort()

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status == HTTPStatus.BAD_REQUEST:  # neither logged nor repeated: `message` quotes a line, maybe the token's
            metrics.PROTOCOL_ERRORS.inc(self.door)
            response = failure(status, "this is not valid HTTP: a line is too long, or a character is not %-encoded")
        else:
            log.fault("an HTTP request has failed", exc or TimeoutError())
            response = failure(status, "filterd has failed: see the daemon's log")
        response.force_close()
        return response

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        if type(resp) in _NO_SUCH_CALL:
            allowed = {"Allow": resp.headers["Allow"]} if "Allow" in resp.headers else {}
            resp = failure(resp.status, f"{resp.reason.lower()}: docs/api.md lists the calls", allowed)
        if self.is_stopping:
            resp.force_close()
        try:
            return await super().finish_response(request, resp, start_time)
        finally:
            self.is_busy = False


class Call:
    """One request, and the share of the budget that its body takes."""

    encodings: ClassVar[tuple[str, ...]] = ("identity",)

    def __init__(self, core: Core, request: web.BaseRequest) -> None:
        self.request, self.connection = request, cast(HttpConnection, request.protocol)
        self.reservation, self.throttle = Reservation(core.budget), core.throttle

    async def answer(self, work: Awaitable[object]) -> web.Response:
        """The work's result as JSON, or its failure."""
        try:
            return web.Response(body=msgspec.json.encode(await work), headers=JSON)
        except FilterdError as error:
            return self.refuse(status_of(error), str(error))
        except OverLimit as error:
            status = {"message_size": 413, "buffered": 503}.get(error.limit, 408)
            return self.refuse(status, f"the request is over limits.{error.limit}")
        except (ConnectionError, web.RequestPayloadError):
            metrics.PROTOCOL_ERRORS.inc(self.connection.door)
            return self.refuse(400, "the body is cut short or wrongly encoded")
        finally:
            self.reservation.release()

    def refuse(self, status: int, text: str) -> web.Response:
        return failure(status, text)

    async def message(self) -> bytes:
        request = self.request
        if request.headers.get("Content-Type", "").startswith("multipart/form-data"):
            raise FilterdError("send the message itself as the body, as `curl --data-binary @FILE` does")
        if request.headers.get("Content-Encoding", "identity").lower() not in self.encodings:
            raise FilterdError("send the message as it is, with no Content-Encoding")
        if (request.content_length or 0) > self.reservation.budget.limits.message_size:
            raise OverLimit("message_size")
        if not (raw := await self._stream()):
            raise FilterdError("the body is empty: it should be a message")
        return raw

    async def _stream(self) -> bytes:
        limits, content = self.reservation.budget.limits, self.request.content
        if content.is_eof():  # it has all come, as most mail has by now, so it needs no timers
            self.reservation.write(content.read_nowait())
            return self.reservation.take()
        evictions: list[OverLimit] = []

        def evict(error: OverLimit) -> None:
            evictions.append(error)
            if not whole.expired():
                whole.reschedule(0)

        try:
            async with asyncio.timeout(limits.message_time) as whole:
                self.reservation.on_evict = evict
                while not content.at_eof():
                    async with asyncio.timeout(limits.idle_time):
                        chunk = await content.readany()
                    self.reservation.write(chunk)
                    if len(chunk) > FULL_READ:
                        await self.throttle.turn(self.reservation.size)
            return self.reservation.take()
        except TimeoutError:
            raise evictions[0] if evictions else OverLimit("message_time" if whole.expired() else "idle_time") from None
        finally:
            self.reservation.on_evict = None

    def require_client(self) -> None:
        """Raise if the client has given up waiting. It has taken that for a failure, and may since have sent more."""
        transport = self.request.transport
        if not transport or transport.is_closing():
            raise Unavailable("the client has gone")
        with transport.get_extra_info("socket").dup() as connection, contextlib.suppress(BlockingIOError):
            if not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                raise Unavailable("the client has gone")


def status_of(error: FilterdError) -> int:
    return next(status for kind, status in STATUSES if isinstance(error, kind))


def failure(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode({"error": text}), headers=JSON | (headers or {}))
