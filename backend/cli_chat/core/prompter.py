"""Asking the user something in the middle of a turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from cli_chat.core.errors import CliChatError

Value = str | int | float | bool


class PromptCancelledError(CliChatError):
    """The user pressed Ctrl-C, or time ran out. That is no answer, and so no refusal."""


@dataclass(frozen=True, slots=True)
class Field:
    """One line of a form."""

    name: str
    label: str = ""
    kind: Literal["string", "integer", "number", "boolean"] = "string"
    choices: list[str] = field(default_factory=list)
    required: bool = True
    default: Value | None = None


class Prompter(Protocol):
    """Called on the thread that reads the turn. Either method may raise `PromptCancelledError`."""

    def choose(self, question: str, choices: Sequence[str], timeout: float) -> int:
        """Ask the user to choose, and return the index of the choice."""

    def fill(
        self, question: str, fields: Sequence[Field], timeout: float
    ) -> dict[str, Value] | None:
        """Ask for the fields, and return their values by name, or None if the user declines."""
