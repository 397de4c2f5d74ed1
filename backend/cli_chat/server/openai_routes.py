"""The OpenAI-compatible routes. They take the history from the request, and store nothing."""

import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from cli_chat.app.visitors import NotFoundError, Visitors
from cli_chat.core.messages import Message
from cli_chat.core.text import CITATION, numbers_in
from cli_chat.core.turn import Turn
from cli_chat.server.access import Access
from cli_chat.server.citations import Citations, Piece
from cli_chat.server.schema import ChatMessage, CompletionRequest, json_response
from cli_chat.server.streaming import (
    FAILURE,
    KEEP_ALIVE,
    RunningTurn,
    TurnPool,
    read_body,
    sse,
    sse_response,
)

_REFERENCE = re.compile(r"^\[\d+\]: https?://\S+$", re.MULTILINE)
"""A line of `_references`, which a caller sends back in its history."""


@dataclass(frozen=True, slots=True)
class OpenAiRoutes:
    visitors: Visitors
    access: Access
    pool: TurnPool

    async def models(self, request: Request) -> Response:
        self.access.require_key(request)
        return json_response({"object": "list", "data": [self._model(self.visitors.site_name)]})

    async def model(self, request: Request) -> Response:
        self.access.require_key(request)
        return json_response(self._model(request.path_params["id"]))

    async def complete(self, request: Request) -> Response:
        self.access.require_key(request)
        body = await read_body(request, CompletionRequest)
        name = self._model(body.model)["id"]
        messages = list(_messages(body.messages))
        running = await self.pool.start(
            partial(self.visitors.admit_stateless, messages), Citations()
        )
        head = {
            "id": f"chatcmpl-{os.urandom(12).hex()}",
            "created": int(time.time()),
            "model": name,
        }
        if body.stream:
            return sse_response(_chunks(running, head, with_usage=body.wants_usage))
        turn = await running.result()
        reply = Citations().whole(turn)
        content = reply.text + _references(reply)
        message = {"role": "assistant", "content": content, "annotations": _annotations(reply)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return json_response(
            {**head, "object": "chat.completion", "choices": [choice], "usage": _usage(turn)}
        )

    def _model(self, name: str) -> dict[str, object]:
        if name != self.visitors.site_name:
            raise NotFoundError(f"There is no such model. Use {self.visitors.site_name}.")
        return {"id": name, "object": "model", "created": 0, "owned_by": "site"}


def _messages(given: Sequence[ChatMessage]) -> Iterator[Message]:
    """Yield the text of the user's and the assistant's messages. A caller cannot set the prompt."""
    for each in given:
        if each.role == "user":
            yield Message("user", each.text)
        elif each.role == "assistant":
            yield Message("assistant", _REFERENCE.sub("", each.text).rstrip())


async def _chunks(
    running: RunningTurn, head: dict[str, object], *, with_usage: bool
) -> AsyncIterator[bytes]:
    head = {**head, "object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})

    def chunk(delta: dict[str, object], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return sse({**head, "choices": [choice]})

    yield chunk({"role": "assistant", "content": ""})
    async for piece in running.pieces():
        yield chunk({"content": piece.text}) if piece.text else KEEP_ALIVE
    if running.turn is None:
        yield sse(FAILURE)
        return
    reply = Citations().whole(running.turn)
    yield chunk({"content": _references(reply), "annotations": _annotations(reply)})
    yield chunk({}, "stop")
    if with_usage:
        yield sse({**head, "choices": [], "usage": _usage(running.turn)})
    yield b"data: [DONE]\n\n"


def _usage(turn: Turn) -> dict[str, int]:
    """Return the tokens of the turn's model calls: none, for an offline answer."""
    used, made = (turn.usage.input, turn.usage.output) if turn.usage else (0, 0)
    return {"prompt_tokens": used, "completion_tokens": made, "total_tokens": used + made}


def _references(reply: Piece) -> str:
    """Return Markdown link definitions, which make each `[n]` a link in text-only clients."""
    lines = "".join(f"\n[{each.number}]: {each.url}" for each in reply.sources if each.url)
    return lines and f"\n{lines}"


def _annotations(reply: Piece) -> list[dict[str, object]]:
    """Return an annotation for each `[n]` whose page has an address."""
    linked = {each.number: each for each in reply.sources if each.url}
    return [
        {
            "type": "url_citation",
            "url_citation": {
                "url": source.url,
                "title": source.title,
                "start_index": mark.start(),
                "end_index": mark.end(),
            },
        }
        for mark in CITATION.finditer(reply.text)
        for source in filter(None, map(linked.get, numbers_in(mark)))
    ]
