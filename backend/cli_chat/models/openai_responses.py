"""OpenAI's Responses API. It is used statelessly: the provider is asked to store nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from msgspec import Struct

from cli_chat.core.events import Text, Thought
from cli_chat.core.messages import Message, ToolSpec, Usage
from cli_chat.models import prompt_cache
from cli_chat.models.endpoints import TokenLimits
from cli_chat.models.errors import RequestError, raise_if_error
from cli_chat.models.protocol import (
    Chunk,
    Metadata,
    Stop,
    ToolCallChunk,
    arguments_text,
    in_reply_order,
    parse_event,
)
from cli_chat.models.sse import DONE

_WITHOUT_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt-)")
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_THOUGHT_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _Part(Struct):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    """An item of the output: reasoning, a message or a function call."""

    type: str = ""
    id: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None


class _InputDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _InputDetails | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Event(Struct):
    """An event of a stream, or a whole response."""

    type: str = ""
    delta: str | None = None
    summary_index: int | None = None
    item: _Item | None = None
    response: "_Event | None" = None
    model: str | None = None
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    max_output_tokens: int | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None


class Responses(Struct, frozen=True):
    model: str
    marks_cache: bool = False

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], tokens: TokenLimits
    ) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self.model,
            "input": [item for each in messages for item in _write_items(each, self.marks_cache)],
            "stream": True,
            "store": False,
        }
        if self.marks_cache:
            request |= prompt_cache.openai_options(messages)
        if not _WITHOUT_REASONING.match(self.model):
            request["reasoning"] = {"summary": "auto"}
            request["include"] = ["reasoning.encrypted_content"]
        if tools:
            # Strict mode, the default here, would make every optional argument required.
            request["tools"] = [
                {"type": "function", **asdict(tool), "strict": False} for tool in tools
            ]
        return request | ({"max_output_tokens": tokens.max_tokens} if tokens.max_tokens else {})

    def amend(self, request: dict[str, Any], error: str) -> dict[str, Any] | None:
        amended, error = dict(request), error.lower()
        if self.marks_cache and prompt_cache.refuses_marks(error):
            amended = prompt_cache.without_openai_marks(request, "input")
        elif re.search("encrypted.content", error):
            amended.pop("include", None)
        elif "reasoning" in error:  # summaries need a reasoning model and a verified organisation
            amended.pop("reasoning", None)
        return amended if amended != request else None

    def read(self, events: Iterable[Any]) -> Iterator[Chunk]:
        items: list[_Item] = []
        streamed = False
        for data in events:
            if data == DONE:  # Gateways add it.
                continue
            event = parse_event(_Event, data)
            if event.delta and event.type in _TEXT_DELTAS:
                streamed = True
                yield Text(event.delta)
            elif event.delta and event.type in _THOUGHT_DELTAS:
                yield Thought(event.delta)
            elif event.type == "response.reasoning_summary_part.added" and event.summary_index:
                yield Thought("\n\n")
            elif event.item and event.type == "response.output_item.done":
                items.append(event.item)
                yield from _read_call(event.item, len(items))
            elif event.type in _ENDINGS or event.output is not None:
                response = event.response or event
                raise_if_error({"error": response.error})
                if not items:  # The server ignored `stream`.
                    items = response.output or []
                    yield from _read_whole(items, with_text=not streamed)
                yield from _read_ending(response, items)


def _write_items(message: Message, marks_cache: bool) -> list[dict[str, Any]]:
    if message.role == "tool":
        result = {"call_id": message.tool_call_id, "output": message.content}
        return [{"type": "function_call_output", **result}]
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
        for call in message.tool_calls
    ]
    content: str | list[dict[str, Any]] = message.content
    if marks_cache:
        content = prompt_cache.marked_content(message, "input_text", prompt_cache.OPENAI_MARK)
    text = [{"role": message.role, "content": content}] if message.content else []
    return in_reply_order(message, "output", calls) or text + calls


def _read_call(item: _Item, index: int) -> Iterator[ToolCallChunk]:
    if item.type == "function_call":
        yield ToolCallChunk(index, item.call_id or "", item.name or "", item.arguments or "")


def _read_whole(items: list[_Item], *, with_text: bool) -> Iterator[Chunk]:
    for index, item in enumerate(items):
        if with_text and (text := _text_of(item.summary or item.content)):
            yield Thought(text) if item.type == "reasoning" else Text(text)
        yield from _read_call(item, index)


def _read_ending(response: _Event, items: list[_Item]) -> Iterator[Chunk]:
    usage, limit = response.usage or _Usage(), response.max_output_tokens
    # Ollama and vLLM call a reply that reached the limit completed.
    if response.status == "incomplete" or (limit and (usage.output_tokens or 0) >= limit):
        reason = (response.incomplete_details or _Incomplete()).reason
        yield Stop.FILTERED if reason == "content_filter" else Stop.TOKEN_LIMIT
    elif response.status in (None, "completed"):
        yield Stop.FINISHED
    else:
        raise RequestError("broke off", detail=f"status is {response.status}")
    if usage.input_tokens and usage.output_tokens is not None:
        yield Usage(usage.input_tokens, usage.output_tokens)
    cache = usage.input_tokens_details or _InputDetails()
    has_calls = any(item.type == "function_call" for item in items)
    echo = {"output": [each for item in items for each in _echo(item)]} if has_calls else {}
    yield Metadata(response.model, cache.cached_tokens or 0, echo, cache.cache_write_tokens or 0)


def _echo(item: _Item) -> Iterator[dict[str, Any] | None]:
    """Rewrite an output item as input. One that is only an id is left out: nothing is stored."""
    if item.type == "function_call":
        yield None
    elif item.type == "message" and (text := _text_of(item.content)):
        yield {"role": "assistant", "content": text} | ({"phase": item.phase} if item.phase else {})
    elif item.type == "reasoning" and (item.encrypted_content or item.content):
        summary = [{"type": "summary_text", "text": part.text} for part in item.summary or []]
        content = [{"type": "reasoning_text", "text": part.text} for part in item.content or []]
        optional = {"id": item.id, "content": content, "encrypted_content": item.encrypted_content}
        given = {name: value for name, value in optional.items() if value}
        yield {"type": "reasoning", "summary": summary, **given}


def _text_of(parts: list[_Part] | None) -> str:
    return "".join(part.text or part.refusal or "" for part in parts or [])
