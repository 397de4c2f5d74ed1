"""What goes to and comes from a model, whatever its protocol."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A request to run a tool. `arguments` is JSON text as it was written, so perhaps invalid."""

    id: str
    name: str
    arguments: str = "{}"


@dataclass(frozen=True, slots=True)
class Reasoning:
    """What a provider must get back with its reply, such as signed thinking. Opaque to the bot."""

    model: str
    """No other model is sent it."""
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class CacheHint:
    """Says which part of a system message is worth a place in the provider's prompt cache."""

    fixed_length: int
    """How many characters at its start are the same for every question."""
    whole_site: bool = False
    """All the passages are among them, so a conversation's next turn repeats this request."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_call_id: str | None = None
    """On a `tool` message: the call that it answers."""
    is_error: bool = False
    reasoning: Reasoning | None = field(default=None, compare=False, repr=False)
    cache: CacheHint | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens."""

    input: int
    output: int

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.output + other.output)


@dataclass(frozen=True, slots=True)
class ReplyDetails:
    """What is known of a reply besides its content and usage."""

    model: str | None = None
    """As the reply names it, which a deployment or an alias does not."""
    cached_tokens: int = 0
    """The part of the input that the provider's cache served."""
    replayed: bool = False
    """It came from a cassette, so it cost nothing."""
    reasoning: Reasoning | None = None
    cache_write_tokens: int = 0
    """The part of the input that was written to that cache, at a higher price."""
    cost: float | None = None
    """In US dollars, if the model's price is known."""
    cut_off: bool = False
    """The token limit or a content filter ended the reply early."""
