"""The JSON API of docs/api.md. A failure is a status and `{"error": "one line"}`."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from filterd.control.requests import Find, Forget, Search, Seen, learn_or_forget
from filterd.errors import FilterdError
from filterd.metrics import shared
from filterd.values import Action, Envelope, Fate, Rank, Reporter, Verdict, reporter_of
from filterd.worker.auth import Auth
from filterd.worker.core import Core
from filterd.worker.http import JSON, Call, failure

ACTIONS: dict[str, Action] = {"spam": "spam", "ham": "ham", "take-back": "take-back", "forget": None}


class ApiRequest(Call):
    """A request whose token has been checked."""

    request: web.Request

    def __init__(self, core: Core, request: web.Request, rank: Rank) -> None:
        super().__init__(core, request)
        self.rank = rank

    @property
    def envelope(self) -> Envelope:
        query = self.request.query
        recipients = tuple(query.getall("recipient", ()))
        return Envelope("http", query.get("client", ""), query.get("sender", ""), recipients)

    @property
    def reporter(self) -> Reporter:
        query = self.request.query
        if unknown := query.keys() - {"id", "reporter"}:  # or a slip of the pen would speak for the administrator
            raise FilterdError(f"bad query: a report takes `id` and `reporter`, and not `{min(unknown)}`")
        return reporter_of(query.get("reporter", ""), self.rank)


class Query(msgspec.Struct, forbid_unknown_fields=True):
    q: str = ""
    sender: str = ""
    recipient: str = ""
    subject: str = ""
    message_id: str = ""
    verdict: Verdict | None = None
    fate: Fate | None = None
    order: Literal["unsure", "newest"] = "unsure"
    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50
    offset: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0


class Api:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.auth = Auth(core.settings.state)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/check", self._guard(Rank.ADMIN, self.check)),
            web.post("/v1/explain", self._guard(Rank.ADMIN, self.explain)),
            web.post("/v1/reports/{label:spam|ham|take-back|forget}", self._guard(Rank.USER, self.report)),
            web.delete("/v1/reports/{id}", self._guard(Rank.USER, self.forget)),
            web.get("/v1/messages", self._guard(Rank.ADMIN, self.search)),
            web.get("/v1/messages/{id}", self._guard(Rank.ADMIN, self.message)),
            web.get("/metrics", self.metrics),
            web.get("/healthz", self.health),
        ]

    def _guard(
        self, least: Rank, handler: Callable[[ApiRequest], Awaitable[object]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def guarded(request: web.Request) -> web.Response:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            rank = self.auth.rank(token) if scheme.lower() == "bearer" else None
            if rank is None:
                text = "send `Authorization: Bearer TOKEN`, with a token from the state folder"
                return failure(401, text, {"WWW-Authenticate": "Bearer"})
            if rank < least:
                return failure(403, "this token can only report")
            call = ApiRequest(self.core, request, rank)
            return await call.answer(handler(call))

        return guarded

    async def check(self, call: ApiRequest) -> object:
        decision = await self.core.check(await call.message(), call.envelope)
        self.core.finish(decision)
        return decision.scored.result

    async def explain(self, call: ApiRequest) -> object:
        if id := call.request.query.get("id"):
            scored = (await self.core.ask(Find(id))).scored
            recipients = call.envelope.recipients or scored.envelope.recipients
            return await self.core.explain(scored.mail, msgspec.structs.replace(scored.envelope, recipients=recipients))
        raw = await call.message()
        return await self.core.explain(await self.core.read(raw), call.envelope, raw)

    async def report(self, call: ApiRequest) -> object:
        action, id = ACTIONS[call.request.match_info["label"]], call.request.query.get("id")
        if id and call.request.body_exists:
            raise FilterdError("send a message or an id, not both")
        raw = b"" if id else await call.message()
        call.require_client()
        if id:
            return await self.core.ask(learn_or_forget(id, action, call.reporter))
        return await self.core.report(raw, action, call.reporter)

    async def forget(self, call: ApiRequest) -> object:
        call.require_client()
        return await self.core.ask(Forget(call.request.match_info["id"], call.reporter))

    async def search(self, call: ApiRequest) -> object:
        try:
            query = msgspec.convert(
                {key: value for key, value in call.request.query.items() if value}, Query, strict=False
            )
        except msgspec.ValidationError as error:
            raise FilterdError(f"bad query: {error}") from None
        fields = msgspec.structs.asdict(query)
        search = Search(text=fields.pop("q"), unsure_first=fields.pop("order") == "unsure", **fields)
        return {"messages": [_summary(seen) for seen in await self.core.ask(search)]}

    async def message(self, call: ApiRequest) -> object:
        seen = await self.core.ask(Find(call.request.match_info["id"]))
        now = await self.core.explain(seen.scored.mail, seen.scored.envelope)
        return _summary(seen) | {"explanation": now}

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(shared.Collector()), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    async def health(self, request: web.Request) -> web.Response:
        return web.Response(body=b'{"status":"ok"}', headers=JSON)


def _summary(seen: Seen) -> dict[str, Any]:
    scored = seen.scored
    return {
        **msgspec.to_builtins(scored.result),
        "time": datetime.fromtimestamp(scored.time / 1e9, UTC),
        "label": seen.label,
        **{name: getattr(scored, name) for name in ("fate", "reply", "by", "tries", "author_name")},
        **{name: getattr(scored.envelope, name) for name in ("door", "client", "sender", "recipients")},
        **{name: getattr(scored.mail, name) for name in ("author", "subject", "message_id")},
        **({"more_recipients": scored.more_recipients} if scored.more_recipients else {}),
    }
