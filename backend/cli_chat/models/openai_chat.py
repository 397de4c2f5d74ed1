"""OpenAI's Chat Completions, as OpenAI, Azure, Ollama, vLLM, llama.cpp and OpenRouter speak it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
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
    arguments_text,
    echoed,
    parse_event,
)
from cli_chat.models.sse import DONE

_STOPS = {"length": Stop.TOKEN_LIMIT, "content_filter": Stop.FILTERED}
_MISSING_REASONING = re.compile("reasoning_content(.*passed back| is missing)|Missing .reason")
_FAILURES = ("error", "abort", "insufficient_system_resource")


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None
    """Gemini's thought signature."""


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class ChatCompletions(Struct, frozen=True):
    model: str
    marks_cache: bool = False

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], tokens: TokenLimits
    ) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self.model,
            "messages": [_write_message(each, bool(tools), self.marks_cache) for each in messages],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self.marks_cache:
            request |= prompt_cache.openai_options(messages)
        if tools:
            request["tools"] = [{"type": "function", "function": asdict(tool)} for tool in tools]
        # No limit by default: a reasoning model could spend it all before its first word.
        return request | ({"max_tokens": tokens.max_tokens} if tokens.max_tokens else {})

    def amend(self, request: dict[str, Any], error: str) -> dict[str, Any] | None:
        amended = dict(request)
        if self.marks_cache and prompt_cache.refuses_marks(error):
            amended = prompt_cache.without_openai_marks(request, "messages")
        if "stream_options" in error:  # Older Azure versions and strict gateways.
            amended.pop("stream_options", None)
        # OpenAI's reasoning models insist on the new name, which other servers ignore.
        if "max_completion_tokens" in error and "max_tokens" in amended:
            amended["max_completion_tokens"] = amended.pop("max_tokens")
        if "tools" in request and "reasoning_effort" in error and "none" in error:
            amended["reasoning_effort"] = "none"  # GPT-5.6 takes tools here on no other terms
        # DeepSeek wants it on every earlier answer, also one that a button or another model gave.
        if "tools" in request and _MISSING_REASONING.search(error):
            amended["messages"] = [
                {"reasoning_content": ""} | each if each["role"] == "assistant" else each
                for each in request["messages"]
            ]
        elif "reasoning_content" in error:  # a gateway that sends the field, but does not take it
            amended["messages"] = [
                {name: value for name, value in each.items() if name != "reasoning_content"}
                for each in request["messages"]
            ]
        return amended if amended != request else None

    def read(self, events: Iterable[Any]) -> Iterator[Chunk]:
        model, cache, reasoning = None, _PromptDetails(), []
        for event in events:
            if event == DONE:
                yield Stop.FINISHED
                continue
            completion = parse_event(_Completion, event)
            model = completion.model or model
            for choice in (completion.choices or [])[:1]:
                message = choice.delta or choice.message or _Message()
                reasoning.append(message.reasoning_content or "")
                yield from _read_choice(choice, message)
            usage = completion.usage
            if usage and usage.prompt_tokens and usage.completion_tokens is not None:
                cache = usage.prompt_tokens_details or _PromptDetails()
                yield Usage(usage.prompt_tokens, usage.completion_tokens)
        echo = {"reasoning_content": "".join(reasoning)} if any(reasoning) else {}
        yield Metadata(model, cache.cached_tokens or 0, echo, cache.cache_write_tokens or 0)


def _write_message(message: Message, offers_tools: bool, marks_cache: bool) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if marks_cache:
        written["content"] = prompt_cache.marked_content(message, "text", prompt_cache.OPENAI_MARK)
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    if offers_tools and (reasoning := echoed(message, "reasoning_content")):
        written["reasoning_content"] = reasoning
    if message.tool_calls:
        extras = echoed(message, "tool_calls") or {}
        written["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
                **extras.get(call.id, {}),
            }
            for call in message.tool_calls
        ]
    return written


def _read_choice(choice: _Choice, message: _Message) -> Iterator[Chunk]:
    if thought := message.reasoning_content or message.reasoning:
        yield Thought(thought)
    content = message.content or message.refusal
    if content:
        yield Text(content if isinstance(content, str) else "".join(part.text for part in content))
    for position, call in enumerate(message.tool_calls or []):
        function = call.function or _Function()
        arguments = function.arguments
        text = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        index = call.index if choice.delta else position
        echo = {"extra_content": call.extra_content} if call.extra_content else {}
        yield ToolCallChunk(index, call.id or "", function.name or "", text, echo)
    if choice.finish_reason in _FAILURES:
        raise RequestError("broke off", detail=f"finish_reason is {choice.finish_reason}")
    is_whole = choice.message and not choice.delta
    if choice.finish_reason or is_whole:
        yield _STOPS.get(choice.finish_reason or "", Stop.FINISHED)
