"""What a tool is, what a call to one is given, and the API for the author of a tools.py."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from cli_chat.bot.base import Request
from cli_chat.bot.bridge import Relay
from cli_chat.core import limits
from cli_chat.core.errors import BotError
from cli_chat.core.events import Event, Log, Notice
from cli_chat.core.messages import ToolSpec
from cli_chat.core.prompter import Field, Prompter, Value
from cli_chat.core.secrets import Redactor

T = TypeVar("T")
_Function = TypeVar("_Function", bound=Callable[..., Any])

DECLARATION = "_cli_chat_tool"


class ToolError(BotError):
    """A tool cannot be loaded, or a call to it failed."""


@dataclass(frozen=True)
class Caller:
    """A running call's way back to the turn and the user. Any thread may use it."""

    name: str
    """Who the user is told is asking."""
    request: Request
    relay: Relay
    redact: Redactor
    _logged: Iterator[int] = field(default_factory=itertools.count, init=False)

    def send(self, event: Event) -> None:
        if not isinstance(event, Log) or next(self._logged) < limits.TOOL_LOG_LINES:
            self.relay.send(self.redact(event))

    def choose(self, question: str, choices: Sequence[str]) -> Future[int | None]:
        """Ask the user to choose. The result is None if nobody can be asked."""
        shown = self.redact(list(choices))
        return self._ask(question, lambda user, text, timeout: user.choose(text, shown, timeout))

    def fill(self, question: str, fields: Sequence[Field]) -> Future[dict[str, Value] | None]:
        """Ask the user to fill in a form. The result is None if they decline or cannot be asked."""
        shown = self.redact(list(fields))
        return self._ask(question, lambda user, text, timeout: user.fill(text, shown, timeout))

    def _ask(self, question: str, put: Callable[[Prompter, str, float], T]) -> Future[T | None]:
        prompter, timeout = (
            self.request.tools.prompter,
            self.request.site.config.permissions.timeout,
        )
        text = self.redact(f"{self.name} asks: {question}")
        if prompter is None:
            self.send(Notice(f"A question was declined, with no terminal to put it to. {text}"))
        return self.relay.ask(lambda: put(prompter, text, timeout) if prompter else None)


Start = Callable[[Caller], Future[str]]
"""Begins a call. Cancelling the future stops it, if it can be stopped."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    source: str
    """The name of the skill or the server that it comes from."""
    spec: ToolSpec
    read_only: bool
    timeout: float
    bind: Callable[[dict[str, Any]], Start]
    """Takes the arguments, and raises `ToolError` if it can tell that they are wrong."""


@dataclass(frozen=True, slots=True)
class ToolDeclaration:
    read_only: bool = False
    timeout: float | None = None


@overload
def tool(function: _Function, /) -> _Function: ...
@overload
def tool(
    *, read_only: bool = False, timeout: float | None = None
) -> Callable[[_Function], _Function]: ...
def tool(function: Any = None, /, *, read_only: bool = False, timeout: float | None = None) -> Any:
    """Set a tool's options. A `read_only` one runs unasked; `timeout` is in seconds."""
    if timeout is not None and not 0 < timeout <= limits.WAIT_SECONDS:
        raise ValueError(f"timeout must be above 0 and at most {limits.WAIT_SECONDS:,} seconds")

    def declare(function: _Function) -> _Function:
        setattr(function, DECLARATION, ToolDeclaration(read_only, timeout))
        return function

    return declare if function is None else declare(function)


class _MissingContextError(ToolError, KeyError):
    def __str__(self) -> str:
        return f"The context has no {self.args[0]}. Pass --context {self.args[0]}=VALUE."


class ToolContext(Mapping[str, str]):
    """The context's values by key, and a way to ask the user. The model never sees it.

    A question waits for its answer, and raises `PromptCancelledError` on Ctrl-C or a time-out.
    """

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._values = caller.request.context

    def confirm(self, question: str) -> bool:
        """Ask a yes-or-no question. Return False if nobody can be asked."""
        return self.choose(question, ["Yes", "No"]) == "Yes"

    def choose(self, question: str, choices: Sequence[str]) -> str | None:
        """Return the user's choice, or None if nobody can be asked."""
        if not choices:
            raise ValueError("there is nothing to choose from")
        index = self._caller.choose(question, [str(each) for each in choices]).result()
        return None if index is None else choices[index]

    def fill(self, question: str, fields: Sequence[Field]) -> dict[str, Value] | None:
        """Return the form's values by name, or None if the user declines or cannot be asked."""
        return self._caller.fill(question, fields).result()

    def log(self, text: str, level: str = "info") -> None:
        """Add a line to the conversation's log."""
        self._caller.send(Log(str(text), level))

    def __getitem__(self, key: str) -> str:
        if key not in self._values:
            raise _MissingContextError(key)
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self._caller.redact(repr(dict(self)))
