"""A cassette's file format: JSON that reads well and changes little under git."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Self

import orjson

from cli_chat.core import limits
from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.files import read_text, write_atomically
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, ToolSpec, Usage
from cli_chat.core.text import shorten

VERSION = 2


@dataclass(frozen=True, slots=True)
class RecordedMessage:
    """A message, line by line, so that an edit to a prompt is a small diff."""

    role: str
    lines: list[str]


@dataclass(frozen=True, slots=True)
class RecordedRequest:
    model: str
    repeat: int
    tools: list[ToolSpec]
    messages: list[RecordedMessage]

    @classmethod
    def of(cls, model: str, messages: list[Message], tools: list[ToolSpec], repeat: int) -> Self:
        def lines(message: Message) -> list[str]:
            calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
            return message.content.split("\n") + calls

        return cls(
            model, repeat, tools, [RecordedMessage(each.role, lines(each)) for each in messages]
        )

    @property
    def key(self) -> bytes:
        """The key that matches and sorts calls. It opens with the last message, for small diffs."""
        parts = [self.messages[::-1], self.model, self.tools, self.repeat]
        return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)


@dataclass(frozen=True, slots=True)
class RecordedReply:
    thought: str = ""
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    usage: Usage | None = None
    details: ReplyDetails = field(default_factory=ReplyDetails)


@dataclass(frozen=True, slots=True)
class RecordedCall:
    request: RecordedRequest
    reply: RecordedReply


@dataclass(frozen=True, slots=True)
class RecordedWindow:
    context_window: int
    reply_tokens: int


@dataclass(frozen=True, slots=True)
class CassetteFile:
    version: int = VERSION
    today: date | None = None
    """The date that its prompts give, however much later they are played or added."""
    models: dict[str, RecordedWindow] = field(default_factory=dict)
    calls: list[RecordedCall] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path, limits.CASSETTE_BYTES) if path.exists() else ""
        if not text.strip():
            return cls()
        data = parse_json(text, path)
        # Any other JSON would pass for an empty cassette, and then be overwritten.
        convert_stored(data, _Required, f"{path} is not a cassette", version=VERSION)
        return convert_stored(data, cls, path, version=VERSION)

    def merged(self, other: "CassetteFile") -> "CassetteFile":
        calls = {call.request.key: call for call in (*other.calls, *self.calls)}
        models = dict(sorted((other.models | self.models).items()))
        in_order = [calls[key] for key in sorted(calls)]
        return CassetteFile(today=self.today or other.today, models=models, calls=in_order)

    def write(self, path: Path) -> None:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        write_atomically(path, orjson.dumps(self, option=options), private=True)


@dataclass(frozen=True, slots=True)
class _Required:
    version: int
    calls: list[object]


def nearest_change(request: RecordedRequest, calls: Iterable[RecordedCall]) -> str:
    """Say how the request differs from the recorded one that is most like it."""
    candidates = [_changes(call.request, request) for call in calls]
    return "; ".join(min(candidates, key=len)[:3]) if candidates else "it holds no calls"


def _changes(recorded: RecordedRequest, now: RecordedRequest) -> list[str]:
    before, after = _parts(recorded), _parts(now)
    return [
        f"{name} {_first_change(before[name], after[name])}"
        for name in after
        if before[name] != after[name]
    ]


def _parts(request: RecordedRequest) -> dict[str, Sequence[str]]:
    messages = request.messages
    last = max((n for n, each in enumerate(messages) if each.role == "user"), default=0)

    def lines(some: Iterable[RecordedMessage], *, system: bool = False) -> list[str]:
        return [line for each in some if (each.role == "system") == system for line in each.lines]

    return {
        "the message": lines(messages[last : last + 1]),
        "the history": lines(messages[:last]),
        "the system prompt": lines(messages, system=True),
        "a tool's result": lines(messages[last + 1 :]),
        "the list of tools": [orjson.dumps(tool).decode() for tool in request.tools],
        "the model": [request.model],
        "the repeat's number": [str(request.repeat)],
    }


def _first_change(before: Sequence[str], after: Sequence[str]) -> str:
    pairs = (pair for pair in zip_longest(before, after, fillvalue="") if pair[0] != pair[1])
    old, new = next(pairs, ("", ""))
    alike = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    start = max(alike - 30, 0)
    return f"had {shorten(old[start:], 90)!r} and now has {shorten(new[start:], 90)!r}"
