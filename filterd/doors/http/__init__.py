"""The HTTP door: the API, the metrics and the review page."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any, cast

from aiohttp import web
from aiohttp.typedefs import Handler

from filterd import log, metrics
from filterd.doors.http.api import Api, failure
from filterd.doors.http.review import Review
from filterd.worker.core import Core
from filterd.worker.serving import address_of, serving
from filterd.worker.throttle import FULL_READ

BUSY = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

_NO_SUCH_CALL = {web.HTTPNotFound, web.HTTPMethodNotAllowed, web.HTTPExpectationFailed}


class _Connection(web.RequestHandler):
    """aiohttp's connection, counted in the budget. The errors that aiohttp itself gives have the API's form."""

    def __init__(self, core: Core, server: web.Server, connections: set["_Connection"]) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=core.settings.limits.idle_time,
            auto_decompress=False,  # it would take a stream that is cut short for the whole
            read_bufsize=FULL_READ,  # so that it reads no further ahead than one block
        )
        self.budget, self.connections = core.budget, connections
        self.is_stopping = self.is_busy = False
        self.client: str | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.budget.admit(client := address_of(transport), "http"):
            self.client = client
            self.connections.add(self)
        else:
            transport.write(BUSY)
            transport.close()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        if self.client is not None:
            self.budget.leave(self.client, "http")
            self.connections.remove(self)

    def tick(self, now: float) -> None:
        """aiohttp times the wait for a request, and `ApiRequest` that for its body."""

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
            metrics.PROTOCOL_ERRORS.inc("http")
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


@web.middleware
async def _note_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    cast(_Connection, request.protocol).is_busy = True
    return await handler(request)


@contextlib.asynccontextmanager
async def serve(core: Core, listener: socket.socket) -> AsyncIterator[None]:
    application = web.Application(middlewares=[_note_request])
    api = Api(core)
    application.add_routes([*api.routes(), *Review(core, api.auth).routes()])
    runner = web.AppRunner(application, shutdown_timeout=1)  # `serving` has already waited for the requests
    await runner.setup()
    manager = runner.server
    assert manager
    connections: set[_Connection] = set()
    try:
        async with serving(listener, lambda: _Connection(core, manager, connections), connections):
            yield
    finally:
        await runner.cleanup()
