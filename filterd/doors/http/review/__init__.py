"""The review page of docs/review-page.md: the login, the guards, and what each address does.

Nothing private is sent without a session, and nothing changes without the session's CSRF value. Pages are made one at
a time and off the event loop, so however many are asked for, mail and reports find their threads free.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from filterd.control.requests import Compare, CountMatches, Find, Forget, GetActivity, GetStatus, Learn, Request
from filterd.doors.http.review.render import render, reported
from filterd.doors.http.review.session import Signer
from filterd.doors.http.review.view import ROWS, View
from filterd.errors import FilterdError, Refused
from filterd.values import ADMIN, Rank, Receipt
from filterd.worker.auth import Auth
from filterd.worker.core import Core
from filterd.worker.http import status_of

DAY = 86400
LARGEST_FORM = 4096  # bytes; ours have under 200, and a stranger can send the login form
STATIC = {"review.css": "text/css", "review.js": "text/javascript", "icon.svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class PageRequest:
    """One request. `session` is empty unless it is live."""

    def __init__(self, request: web.Request, session: str) -> None:
        self.request, self.session = request, session
        self.view = View()
        self.form: dict[str, str] = {}


Handler = Callable[[PageRequest], Awaitable[web.Response]]


class Review:
    def __init__(self, core: Core, auth: Auth) -> None:
        self.core, self.auth, self.signer = core, auth, Signer(auth.admin)
        self._searching, self._rendering = asyncio.Lock(), asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._guard(self.show)),
            web.post("/report", self._guard(self.report)),
            web.post("/logout", self._guard(self.log_out)),
            web.get("/login", self._guard(self.log_in_by_ticket, public=True)),
            web.post("/login", self._guard(self.log_in_by_token, public=True)),
            *(web.get(f"/{name}", _static) for name in STATIC),
        ]

    def _guard(self, handler: Handler, *, public: bool = False) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def guarded(request: web.Request) -> web.Response:
            cookie = request.cookies.get(self.signer.cookie, "")
            visit = PageRequest(request, cookie if self.signer.is_live("session", cookie) else "")
            try:
                visit.view = View.parse(request.query)
                if not (public or visit.session):
                    if request.method == "POST":
                        return await self._refuse(visit, "The session has ended, so nothing was changed.")
                    return await self._page(visit, "login")
                if request.method == "POST":
                    visit.form = await _form(request, self.core.settings.limits.idle_time)
                    # The login form needs no such value: whoever can fill it in has the token.
                    if not (public or self.signer.is_csrf(visit.form.get("csrf", ""), visit.session)):
                        raise Refused("nothing was changed, since the form is not from this session: try again")
                return await handler(visit)
            except FilterdError as error:
                return await self._page(visit, "failure", status_of(error), cause=str(error), method=request.method)

        return guarded

    async def show(self, visit: PageRequest) -> web.Response:
        async with self._searching:
            page, values = ("message", self._message) if visit.view.id else ("list", self._list)
            found = await values(visit.view)
        return await self._page(visit, page, **found)

    async def _list(self, view: View) -> dict[str, Any]:
        ask, settings = self.core.ask, self.core.settings
        history, is_trial = settings.history, settings.action == "observe" or settings.trial.filter or view.trial
        values: dict[str, Any] = {"rows": [], "history": history, "other": settings.trial.name if is_trial else ""}
        if history.enabled:
            values |= await self._rows(view)
            values["comparison"] = await ask(Compare()) if view.trial else None
        if not (view.q and history.enabled):
            values |= {"activity": await ask(GetActivity(time.time() - DAY)), "model": await ask(GetStatus())}
        return values

    async def _rows(self, view: View) -> dict[str, Any]:
        """A page of the list, and links to the pages beside it. New mail moves no page but the first."""
        ask, below = self.core.ask, view.below
        rows = await ask(view.search(below=below, limit=ROWS + 1))
        if view.time and view.time not in (row.scored.time for row in rows[:ROWS]):
            rows = await ask(view.search(below=(below := view.time + 1), limit=ROWS + 1))
        newer = await ask(view.search(above=below - 1, limit=ROWS + 1)) if below else []
        return {
            "rows": rows[:ROWS],
            "total": await ask(CountMatches(view.search())) if newer or rows[ROWS:] else len(rows),
            "previous": newer and view.url(below=newer[ROWS].scored.time if newer[ROWS:] else 0, time=0),
            "next": rows[ROWS:] and view.url(below=rows[ROWS - 1].scored.time, time=0),
        }

    async def _message(self, view: View) -> dict[str, Any]:
        ask = self.core.ask
        newer = await ask(view.search(above=view.time, limit=1, scored_only=True)) if view.time else []
        older = await ask(view.search(below=view.time + 1, limit=2, scored_only=True)) if view.time else []
        is_listed = older and (older[0].scored.mail.id, older[0].scored.time) == (view.id, view.time)
        seen = older.pop(0) if is_listed else await ask(Find(view.id))
        previous, following = (
            rows and view.url(id=rows[0].scored.mail.id, time=rows[0].scored.time) for rows in (newer, older)
        )
        now = await self.core.explain(seen.scored.mail, seen.scored.envelope)
        return {"seen": seen, "now": now, "previous": previous, "next": following, "model": await ask(GetStatus())}

    async def report(self, visit: PageRequest) -> web.Response:
        """A button's name is its label, and its value the id. The browser keeps the `#row` of the form's address."""
        shown = visit.form.get("time", "")
        scored_at = int(shown) if shown.isdecimal() and len(shown) < 20 else None
        request: Request[Receipt]
        match visit.form:
            case {"spam": id}:
                request = Learn(id, "spam", ADMIN, scored_at=scored_at)
            case {"ham": id}:
                request = Learn(id, "ham", ADMIN, scored_at=scored_at)
            case {"forget": id}:
                request = Forget(id, ADMIN, own_only=True)
            case {"forget_all": id}:
                request = Forget(id, ADMIN)
            case _:
                raise FilterdError("the form names no message")
        label = (await self.core.ask(request)).label
        if visit.request.headers.get("Accept") != "application/json":
            return _redirect(visit.view)
        answer = {"label": label or "", "own": isinstance(request, Learn), "text": f"reported as {label}" * bool(label)}
        with contextlib.suppress(FilterdError):  # the report has worked, even if the message has left the history
            answer["text"] = reported((await self.core.ask(Find(id))).reports)
        return web.json_response(answer, headers=HEADERS)

    async def log_in_by_token(self, visit: PageRequest) -> web.Response:
        match self.auth.rank(visit.form.get("token", "")):
            case Rank.ADMIN:
                return self._admit(visit)
            case Rank.USER:
                return await self._refuse(visit, "That token can only report. Use the administrator’s.")
        return await self._refuse(visit, "That is not the administrator’s token.")

    async def log_in_by_ticket(self, visit: PageRequest) -> web.Response:
        ticket = visit.request.query.get("ticket", "")
        if self.signer.is_live("ticket", ticket):
            return self._admit(visit)
        if visit.session or not ticket:
            return _redirect(visit.view)
        return await self._refuse(visit, "That link has expired. Log in with the token.")

    async def log_out(self, visit: PageRequest) -> web.Response:
        response = _redirect(View())
        response.del_cookie(self.signer.cookie, path="")
        return response

    def _admit(self, visit: PageRequest) -> web.Response:
        response = _redirect(visit.view)
        # With no path, the cookie is for wherever the browser sees the page. Lax lets a link to a message work.
        is_https = visit.request.headers.get("X-Forwarded-Proto") == "https"
        session = self.signer.issue("session")
        response.set_cookie(self.signer.cookie, session, path="", httponly=True, samesite="Lax", secure=is_https)
        return response

    async def _refuse(self, visit: PageRequest, cause: str) -> web.Response:
        return await self._page(visit, "login", 403, cause=cause)

    async def _page(self, visit: PageRequest, name: str, status: int = 200, **values: Any) -> web.Response:
        values |= {"view": visit.view, "csrf": visit.session and self.signer.csrf(visit.session)}
        async with self._rendering:
            body = await asyncio.to_thread(render, name, values)
        return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers=HEADERS)


async def _form(request: web.Request, timeout: float) -> dict[str, str]:
    """aiohttp's own reader would take a megabyte, write uploads to disk, and wait for ever."""
    if (size := request.content_length or 0) > LARGEST_FORM:
        raise FilterdError("the form is too large")
    try:
        body = await asyncio.wait_for(request.content.readexactly(size), timeout) if size else b""
    except (OSError, EOFError, web.RequestPayloadError):
        raise FilterdError("the form is cut short") from None
    return dict(parse_qsl(body.decode(errors="replace")))


def _redirect(view: View) -> web.Response:
    return web.Response(status=303, headers=HEADERS | {"Location": view.url()})


async def _static(request: web.Request) -> web.FileResponse:
    name = request.path.removeprefix("/")
    headers = HEADERS | {"Cache-Control": "no-cache", "Content-Type": f"{STATIC[name]}; charset=utf-8"}
    return web.FileResponse(Path(__file__).with_name("static") / name, headers=headers)
