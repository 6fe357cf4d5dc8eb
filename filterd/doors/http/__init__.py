"""The HTTP door: the API, the metrics and the review page."""

import contextlib
import socket
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from filterd.doors.http.api import Api
from filterd.doors.http.review import Review
from filterd.worker.core import Core
from filterd.worker.http import SHUTDOWN_TIMEOUT, HttpConnection


@web.middleware
async def _note_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    cast(HttpConnection, request.protocol).is_busy = True
    return await handler(request)


def serve(core: Core, listener: socket.socket) -> contextlib.AbstractAsyncContextManager[None]:
    application = web.Application(middlewares=[_note_request])
    api = Api(core)
    application.add_routes([*api.routes(), *Review(core, api.auth).routes()])
    return HttpConnection.serve(core, listener, web.AppRunner(application, shutdown_timeout=SHUTDOWN_TIMEOUT))
