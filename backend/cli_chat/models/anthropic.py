"""Anthropic's Messages protocol."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from cli_chat.core.events import Text, Thought
from cli_chat.core.messages import Message, ToolSpec, Usage
from cli_chat.models import prompt_cache
from cli_chat.models.endpoints import TokenLimits
from cli_chat.models.errors import RequestError
from cli_chat.models.protocol import (
    Chunk,
    Metadata,
    Stop,
    ToolCallChunk,
    arguments_of,
    in_reply_order,
    parse_event,
)
from cli_chat.models.sse import DONE

_STOPS = {
    "max_tokens": Stop.TOKEN_LIMIT,
    "model_context_window_exceeded": Stop.TOKEN_LIMIT,
    "refusal": Stop.FILTERED,
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BLOCK_TYPES = ("text", "thinking", "redacted_thinking", "tool_use")


class _Block(Struct):
    """A content block, or a delta of one or of the message."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Event(Struct):
    """An event of a stream, or a whole message."""

    type: str = ""
    model: str | None = None
    index: int | None = None
    message: "_Event | None" = None
    content_block: _Block | None = None
    delta: _Block | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class Messages(Struct, frozen=True):
    model: str

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], tokens: TokenLimits
    ) -> dict[str, Any]:
        request = {
            "model": self.model,
            "max_tokens": tokens.reply_tokens,
            "messages": _write_turns(messages),
            "stream": True,
        }
        if system := _write_system([each for each in messages if each.role == "system"]):
            request["system"] = system
        if tools:
            request["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": {"type": "object", **tool.parameters},
                }
                for tool in tools
            ]
        return request

    def amend(self, request: dict[str, Any], error: str) -> dict[str, Any] | None:
        if isinstance(request.get("system"), list) and prompt_cache.refuses_marks(error):
            return request | {"system": prompt_cache.unmarked_content(request["system"])}
        return None

    def read(self, events: Iterable[Any]) -> Iterator[Chunk]:
        counts: dict[str, int] = {}
        blocks: list[list[_Block]] = []
        model = None
        for data in events:
            if data == DONE:  # OpenRouter and other gateways add it.
                continue
            event = parse_event(_Event, data)
            for index, block in _blocks_in(event):
                yield from _read_block(block, index)
                if block.type in _BLOCK_TYPES:
                    blocks.append([block])
                elif blocks:
                    blocks[-1].append(block)
            model = (event.message or event).model or model
            yield from _read_stop(event)
            # Each count is a running total, and a later event may leave some out.
            usage = (event.message or event).usage or {}
            counts |= {name: value for name, value in usage.items() if isinstance(value, int)}
            taken = sum(counts.get(name, 0) for name in _INPUT_COUNTS)
            if taken and "output_tokens" in usage and event.type != "message_start":
                yield Usage(taken, counts.get("output_tokens", 0))
        read, written = (counts.get(f"cache_{way}_input_tokens", 0) for way in ("read", "creation"))
        yield Metadata(model, read, _echo(blocks), written)


def _write_system(messages: Sequence[Message]) -> str | list[dict[str, Any]]:
    text = "\n\n".join(each.content for each in messages)
    joined = Message("system", text, cache=messages[0].cache if messages else None)
    return prompt_cache.marked_content(joined, "text", prompt_cache.ANTHROPIC_MARK)


def _echo(blocks: list[list[_Block]]) -> dict[str, Any]:
    """Return the blocks that must go back with tool calls: signed thinking, in its order."""
    content: list[dict[str, Any] | None] = []
    for parts in blocks:
        first, text = parts[0], "".join(part.text or part.thinking or "" for part in parts)
        if first.type == "tool_use":
            content.append(None)
        elif first.type == "redacted_thinking":
            content.append({"type": first.type, "data": first.data})
        elif signature := "".join(part.signature or "" for part in parts):
            content.append({"type": "thinking", "thinking": text, "signature": signature})
        elif first.type == "text" and text.strip():
            content.append({"type": "text", "text": text})
    return {"content": content} if None in content else {}


def _write_turns(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Write the messages as turns of alternating roles. Parallel results share one."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "system" or not (blocks := _write_blocks(message)):
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _write_blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        result = {"content": message.content, "is_error": message.is_error}
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, **result}]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        for call in message.tool_calls
    ]
    # A blank text block is refused.
    text = [{"type": "text", "text": message.content}] if message.content.strip() else []
    return in_reply_order(message, "content", calls) or [*text, *calls]


def _blocks_in(event: _Event) -> Iterable[tuple[int | None, _Block]]:
    if block := event.content_block or event.delta:
        return [(event.index, block)]
    return enumerate(event.content or [])  # The server ignored `stream`.


def _read_block(block: _Block, index: int | None) -> Iterator[Chunk]:
    if block.thinking:
        yield Thought(block.thinking)
    if block.text:
        yield Text(block.text)
    if block.type == "tool_use":
        arguments = json.dumps(block.input) if block.input else ""
        yield ToolCallChunk(index, block.id or "", block.name or "", arguments)
    if block.partial_json:
        yield ToolCallChunk(index, arguments=block.partial_json)


def _read_stop(event: _Event) -> Iterator[Stop]:
    reason = (event.delta or event).stop_reason
    if reason == "schema_enforcement_failed":
        raise RequestError("broke off", detail=f"stop_reason is {reason}")
    if reason or event.type in ("message", "message_stop"):
        yield _STOPS.get(reason or "", Stop.FINISHED)
