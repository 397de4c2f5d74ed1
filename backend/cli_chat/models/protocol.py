"""What a wire protocol implements, and how its chunks become a checked reply. No I/O."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from cli_chat.core import limits
from cli_chat.core.events import Notice, Text, Thought
from cli_chat.core.messages import Message, Reasoning, ReplyDetails, ToolCall, ToolSpec, Usage
from cli_chat.core.secrets import rewrite
from cli_chat.core.text import well_formed
from cli_chat.models.base import Delta
from cli_chat.models.endpoints import TokenLimits
from cli_chat.models.errors import RequestError

T = TypeVar("T")

_OPEN, _CLOSE = "<think>", "</think>"


class Stop(Enum):
    """Why the model stopped. A reply without one has broken off."""

    FINISHED = auto()
    TOKEN_LIMIT = auto()
    FILTERED = auto()


_TRUNCATIONS = {
    Stop.TOKEN_LIMIT: ("the token limit", "Raise CLI_CHAT_MAX_TOKENS, or ask for less."),
    Stop.FILTERED: ("the provider's content filter", "Reword the message."),
}


class ToolCallChunk(Struct, frozen=True):
    """Part of a tool call. The chunks of parallel calls may alternate; `index` tells them apart."""

    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    echo: dict[str, Any] = {}
    """Fields that must go back with this call."""


class Metadata(Struct, frozen=True):
    """What the server says of a reply. It comes once, at the end."""

    model: str | None = None
    cached_tokens: int = 0
    echo: dict[str, Any] = {}
    """What must go back with the reply. It returns as the message's `reasoning.fields`."""
    cache_write_tokens: int = 0


Chunk = Text | Thought | ToolCallChunk | Usage | Stop | Metadata


class WireProtocol(Protocol):
    """Writes a provider's requests and reads its events."""

    @property
    def model(self) -> str:
        """The name that the server knows."""

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], tokens: TokenLimits
    ) -> dict[str, Any]: ...

    def amend(self, request: dict[str, Any], error: str) -> dict[str, Any] | None:
        """Return the request without the option that the server rejected, if it can go."""

    def read(self, events: Iterable[Any]) -> Iterator[Chunk]:
        """Turn the server's events into chunks. A later `Usage` replaces an earlier one."""


def parse_event(kind: type[T], event: object) -> T:
    try:
        return msgspec.convert(event, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        remedy = "Check that the server speaks this provider's protocol."
        raise RequestError("sent a reply of the wrong shape", remedy, str(error)) from error


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Return a call's arguments, or {} for invalid ones, which servers refuse in a history."""
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {}


def arguments_text(call: ToolCall) -> str:
    return json.dumps(arguments_of(call))


def echoed(message: Message, name: str) -> Any:
    """Return a field of `Metadata.echo`. `tool_calls` holds each call's fields, by its id."""
    return message.reasoning.fields.get(name) if message.reasoning else None


def in_reply_order(
    message: Message, name: str, calls: list[dict[str, Any]]
) -> list[dict[str, Any]] | None:
    """Return the reply's echoed parts, with each None replaced by the next call."""
    parts, remaining = echoed(message, name), iter(calls)
    if not parts or parts.count(None) != len(calls):
        return None
    return [part or next(remaining) for part in parts]


def assemble(chunks: Iterable[Chunk], model_name: str) -> Iterator[Delta]:
    """Yield text and thought as they come, and tool calls once the reply is whole."""
    splitter, calls = ThinkSplitter(), _ToolCallBuffer()
    usage = stop = None
    metadata = Metadata()
    for chunk in _within_limit(chunks):
        match chunk:
            case Text(text):
                yield from splitter.feed(well_formed(text))
            case Thought(text):
                yield Thought(well_formed(text))
            case ToolCallChunk():
                calls.add(chunk)
            case Usage():
                usage = chunk
            case Metadata():
                metadata = chunk
            case Stop():
                stop = stop if stop in _TRUNCATIONS else chunk
    if stop is None:
        raise RequestError("stopped before the end of its reply", transient=True)
    yield from splitter.flush()
    if usage:
        yield usage
    if stop in _TRUNCATIONS:
        limit, remedy = _TRUNCATIONS[stop]
        if calls.partial or not splitter.answering:
            when = "in a tool call" if calls.partial else "before it answered"
            raise RequestError(f"was cut off by {limit} {when}", remedy)
        yield Notice(f"The reply was cut short by {limit}. {remedy}")
    elif not (splitter.answering or calls.partial):
        raise RequestError("sent an empty reply", "Try again, or choose another model.")
    echo = dict(metadata.echo)
    for call, call_echo in calls.whole():
        if call_echo:
            echo.setdefault("tool_calls", {})[call.id] = call_echo
        yield call
    reasoning = Reasoning(model_name, echo) if echo else None
    details = ReplyDetails(
        metadata.model,
        max(metadata.cached_tokens, 0),
        reasoning=reasoning,
        cache_write_tokens=max(metadata.cache_write_tokens, 0),
        cut_off=stop in _TRUNCATIONS,
    )
    yield rewrite(details, well_formed)


def _within_limit(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    size = 0
    for chunk in chunks:
        if isinstance(chunk, Text | Thought):
            size += len(chunk.text)
        elif isinstance(chunk, ToolCallChunk):
            size += len(chunk.id) + len(chunk.name) + len(chunk.arguments) or 1
        if size > limits.REPLY_CHARACTERS:
            cause = f"sent more than {limits.REPLY_CHARACTERS:,} characters"
            raise RequestError(cause, "Set CLI_CHAT_MAX_TOKENS to bound its replies.")
        yield chunk


class _PartialCall(Struct):
    id: str
    name: str = ""
    arguments: list[str] = []
    echo: dict[str, Any] = {}


class _ToolCallBuffer:
    def __init__(self) -> None:
        self.partial: list[_PartialCall] = []
        self._by_index: dict[int | None, _PartialCall] = {}

    def add(self, chunk: ToolCallChunk) -> None:
        call = self._by_index.get(chunk.index)
        if call is None or _starts_another(chunk, call):
            if len(self.partial) == limits.REPLY_TOOL_CALLS:
                raise RequestError(f"asked for more than {limits.REPLY_TOOL_CALLS} tool calls")
            call = self._by_index[chunk.index] = _PartialCall(chunk.id)
            self.partial.append(call)
        call.id = call.id or chunk.id
        call.name = call.name or chunk.name
        call.arguments.append(chunk.arguments)
        call.echo |= chunk.echo

    def whole(self) -> Iterator[tuple[ToolCall, dict[str, Any]]]:
        """Yield the finished calls, each with a unique id even if the server gave none."""
        taken = {""}
        for call in self.partial:
            call_id = f"call_{os.urandom(8).hex()}" if call.id in taken else call.id
            taken.add(call_id)
            arguments = "".join(call.arguments).strip() or "{}"
            yield ToolCall(*map(well_formed, (call_id, call.name, arguments))), call.echo


def _starts_another(chunk: ToolCallChunk, call: _PartialCall) -> bool:
    """True if the chunk begins a new call. Some servers reuse an index, or repeat a name."""
    if not (chunk.name and call.name):
        return False
    return chunk.id != call.id if chunk.id else chunk.index is None


class ThinkSplitter:
    """Splits a leading `<think>` block, which local models write, from the streamed answer."""

    def __init__(self) -> None:
        self._held = ""
        self._thinking = False
        self.answering = False

    def feed(self, text: str) -> Iterator[Text | Thought]:
        text, self._held = self._held + text, ""
        while text and not self.answering:
            if self._thinking:
                thought, closed, text = text.partition(_CLOSE)
                self._thinking = not closed
                if not closed:
                    thought, self._held = _split_unfinished_tag(thought)
                if thought:
                    yield Thought(thought)
            elif (text := text.lstrip()).startswith(_OPEN):
                text, self._thinking = text.removeprefix(_OPEN), True
            elif _OPEN.startswith(text):
                text, self._held = "", text
            else:
                self.answering = True
        if text:
            yield Text(text)

    def flush(self) -> Iterator[Text | Thought]:
        """Yield what was held back as the possible start of a tag."""
        if self._held:
            self.answering = not self._thinking
            yield Text(self._held) if self.answering else Thought(self._held)


def _split_unfinished_tag(text: str) -> tuple[str, str]:
    start = text.rfind("<")
    if start >= 0 and _CLOSE.startswith(text[start:]):
        return text[:start], text[start:]
    return text, ""
