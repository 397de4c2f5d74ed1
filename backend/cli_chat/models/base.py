"""What every model offers."""

from collections.abc import Generator, Sequence
from contextvars import ContextVar
from datetime import date
from typing import Protocol

from cli_chat.core.events import Notice, Progress, Text, Thought
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, ToolSpec, Usage

Delta = Text | Thought | Progress | Notice | ToolCall | Usage | ReplyDetails

turn_refusals: ContextVar[list[str]] = ContextVar("turn_refusals")
"""Why the embedding server denied access. A search goes on without it, but a batch must stop."""


class Model(Protocol):
    """A language model. It is safe to share among threads."""

    @property
    def name(self) -> str:
        """The name that the user gave, such as `openai:gpt-4o`."""

    @property
    def context_window(self) -> int:
        """The tokens that a prompt and its reply may take together."""

    @property
    def reply_tokens(self) -> int:
        """The part of the window to keep free for the reply."""

    def today(self, real: date) -> date:
        """Return the date to put in a prompt: the real one, or the day a cassette was recorded."""

    def prepare(self) -> None:
        """Do now what the first call would otherwise wait for. Nothing is sent."""

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        max_silence: float | None = None,
    ) -> Generator[Delta, None, None]:
        """Yield the reply as it comes. Closing the generator closes the connection.

        Each `ToolCall` is whole, `Usage` comes at most once, and `Progress` announces a retry.
        `ReplyDetails` comes last. If it says `cut_off`, a `Notice` has given the reason.
        A reply that breaks off or is empty raises `ModelError`. So do `max_silence` seconds with
        no part of the reply, retries and waits for quota included.
        """

    def close(self) -> None:
        """Release the connections that were kept for the next call."""
