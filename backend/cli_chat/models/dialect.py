"""What differs between protocols: how a request is written and how a reply is read. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

import msgspec

from cli_chat.core.events import Text, Thought
from cli_chat.core.messages import Message, ToolCall, ToolSpec, Usage
from cli_chat.models.budget import Budget
from cli_chat.models.failures import RequestError

T = TypeVar("T")


class Stop(Enum):
    """Why the model stopped. A reply without one has broken off."""

    FINISHED = auto()
    TOKEN_LIMIT = auto()
    FILTERED = auto()


@dataclass(frozen=True, slots=True)
class CallPiece:
    """Part of a tool call. The pieces of parallel calls may alternate; `index` tells them apart."""

    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""


Piece = Text | Thought | CallPiece | Usage | Stop


class Dialect(Protocol):
    @property
    def model(self) -> str:
        """The name that the server knows."""

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget
    ) -> dict[str, Any]: ...

    def amend(self, request: dict[str, Any], complaint: str) -> dict[str, Any] | None:
        """The request without what the server complained of, if we can do without it."""

    def read(self, events: Iterable[Any]) -> Iterator[Piece]:
        """A later `Usage` replaces an earlier one."""


def expect(kind: type[T], event: object) -> T:
    try:
        return msgspec.convert(event, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        remedy = "Check that the server speaks this provider's protocol."
        raise RequestError("sent a reply of the wrong shape", remedy, str(error)) from error


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """An earlier call's arguments. Servers refuse a history with invalid ones, so those are {}."""
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {}
