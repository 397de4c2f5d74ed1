"""The ASGI app: the visitors' API, the widget's files, and how errors become replies."""

import html
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from cli_chat.app.owner import Logins
from cli_chat.app.visitors import NotFoundError, TooFastError, TooLargeError, VisitorError, Visitors
from cli_chat.app.visitors.log import log, warn_once
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Notice
from cli_chat.server.access import Access, is_local, visitor_address, warn_of_unnamed_proxy
from cli_chat.server.citations import Citations
from cli_chat.server.contacts import Contacts
from cli_chat.server.openai_routes import OpenAiRoutes
from cli_chat.server.openapi import openapi
from cli_chat.server.schema import (
    NewConversation,
    NewMessage,
    NewRating,
    PublicTurn,
    SiteInfo,
    StopRequest,
    Transcript,
    approved_title,
    error_response,
    json_response,
)
from cli_chat.server.streaming import (
    FAILURE,
    KEEP_ALIVE,
    RunningTurn,
    TurnPool,
    read_body,
    sse,
    sse_response,
)
from cli_chat.server.widget import widget_script
from cli_chat.site.site import Site

_STATIC = Path(__file__).with_name("static")
_PREVIEW_POLICY = "default-src 'self'; style-src 'unsafe-inline'; img-src data:"
_STRONG_KEY_CHARACTERS = 16
_STATUSES: dict[type, int] = {NotFoundError: 404, TooLargeError: 413}


def build_app(visitors: Visitors, access: Access, max_streams: int) -> Starlette:
    pool = TurnPool(max_streams)
    ours, compatible = VisitorRoutes(visitors, pool), OpenAiRoutes(visitors, access, pool)

    def prepare() -> None:
        for event in visitors.prepare():
            if isinstance(event, Notice):
                log.warning("%s", event.text)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            await run_in_threadpool(prepare)
            yield
        finally:
            await run_in_threadpool(pool.close)
            await run_in_threadpool(visitors.close)

    conversation = "/api/conversations/{id}"
    routes = [
        Route("/api/site", ours.site),
        Route("/api/conversations", ours.start, methods=["POST"]),
        Route(conversation, ours.transcript),
        Route(f"{conversation}/messages", ours.send, methods=["POST"]),
        Route(f"{conversation}/turns/{{number}}/rating", ours.rate, methods=["PUT", "DELETE"]),
        Route(f"{conversation}/stop", ours.stop, methods=["POST"]),
        Route("/v1/chat/completions", compatible.complete, methods=["POST"]),
        Route("/v1/models", compatible.models),
        Route("/v1/models/{id}", compatible.model),
        Route("/", ours.preview),
        Route("/widget.js", widget_script),
        Route("/healthz", ours.health),
        Route("/openapi.json", lambda _request: json_response(openapi())),
        *_inbox(visitors),
    ]
    handlers = dict.fromkeys([HTTPException, CliChatError, OSError, Exception], _on_error)
    return Starlette(
        routes=routes,
        middleware=access.middleware(),
        exception_handlers=handlers,
        lifespan=lifespan,
    )


def _inbox(visitors: Visitors) -> list[Route]:
    """Return the inbox's routes, if the site has an owner's key."""
    if not (key := visitors.chatbot.service.settings.get("CLI_CHAT_OWNER_KEY")):
        return []
    from cli_chat.server.inbox import inbox_routes

    if len(key) < _STRONG_KEY_CHARACTERS:
        warn_once("CLI_CHAT_OWNER_KEY is easy to guess. Make one with: openssl rand -hex 16")
    return inbox_routes(
        visitors.current_chatbot, Logins(visitors.site_name, key, visitors.counters)
    )


@dataclass(frozen=True, slots=True)
class VisitorRoutes:
    """The routes that the widget calls. Starlette runs the plain functions on threads."""

    visitors: Visitors
    pool: TurnPool
    contacts: Contacts = field(default_factory=Contacts)

    def site(self, _request: Request) -> Response:
        site = self._site()
        return json_response(SiteInfo.of(site, self.contacts.of(site)))

    def start(self, request: Request) -> Response:
        token = self.visitors.start(visitor_address(request))
        site = self._site()
        return json_response(NewConversation.of(site, self.contacts.of(site), id=token), 201)

    def transcript(self, request: Request) -> Response:
        turns = self.visitors.turns(request.path_params["id"], visitor_address(request))
        site = self._site()
        return json_response(Transcript([PublicTurn.of(turn, site) for turn in turns]))

    async def send(self, request: Request) -> Response:
        message = await read_body(request, NewMessage)
        if (message.text is None) == (message.button is None):
            raise VisitorError('Send either {"text": ...} or {"button": 1}.')
        site = await run_in_threadpool(self._site)
        admit = partial(
            self.visitors.admit,
            site,
            request.path_params["id"],
            visitor_address(request),
            message.text or "",
            message.button,
            request.headers.get("idempotency-key") or None,
        )
        running = await self.pool.start(admit, Citations(approved_title(site)))
        if "text/event-stream" in request.headers.get("accept", "").lower():
            return sse_response(_events(running, site))
        return json_response(PublicTurn.of(await running.result(), site))

    async def stop(self, request: Request) -> Response:
        key, token = (await read_body(request, StopRequest)).key, request.path_params["id"]
        await run_in_threadpool(self.visitors.stop, token, visitor_address(request), key)
        return Response(status_code=204)

    async def rate(self, request: Request) -> Response:
        rating = (await read_body(request, NewRating)).value if request.method == "PUT" else None
        place = request.path_params
        number = int(place["number"]) if re.fullmatch("[0-9]{1,9}", place["number"]) else 0
        address = visitor_address(request)
        await run_in_threadpool(self.visitors.rate, place["id"], address, number, rating)
        return Response(status_code=204)

    def preview(self, request: Request) -> Response:
        script_url = request.url.replace(path=f"{request.url.path}widget.js", query="")
        values = {"title": self._site().title, "script_url": str(script_url), "problem": ""}
        if problem := self.visitors.site_problem:
            cause = problem if is_local(request) else "The server's log says why."
            values["problem"] = f"The chat keeps its last good settings. {cause}"
        template = (_STATIC / "preview.html").read_text(encoding="utf-8")
        page = re.sub(r"\{\{ (\w+) \}\}", lambda name: html.escape(values[name[1]]), template)
        return HTMLResponse(page, headers={"Content-Security-Policy": _PREVIEW_POLICY})

    def health(self, _request: Request) -> Response:
        self.visitors.check()
        return json_response({"status": "ok"})

    def _site(self) -> Site:
        return self.visitors.site


async def _events(running: RunningTurn, site: Site) -> AsyncIterator[bytes]:
    async for piece in running.pieces():
        yield sse(piece, "text") if piece.text else KEEP_ALIVE
    turn = running.turn
    yield sse(PublicTurn.of(turn, site), "turn") if turn else sse(FAILURE, "error")


async def _on_error(request: Request, error: Exception) -> Response:
    """Reply with a refusal's own words. Any other cause goes only to the owner's log."""
    match error:
        case HTTPException(status_code=404 | 405):
            message = "No route has this path and method. See /openapi.json."
            return error_response(error.status_code, message, error.headers)
        case HTTPException():
            return error_response(error.status_code, error.detail, error.headers)
        case TooFastError():
            warn_of_unnamed_proxy(request)
            return error_response(429, str(error), {"Retry-After": str(error.retry_after)})
        case VisitorError():
            return error_response(_STATUSES.get(type(error), 400), str(error))
    log.warning("A request failed. %s", describe(error))
    status = 503 if isinstance(error, CliChatError | OSError) else 500
    return error_response(status, "The chat is not available just now. Try again later.")
