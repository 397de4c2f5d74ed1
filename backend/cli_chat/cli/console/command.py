"""What a console command is, and how users write their own."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, overload

from cli_chat.core.errors import UsageError

Function = Callable[..., object]
Completions = Callable[[Any, str], Iterable[str]]

_NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True, slots=True)
class Command:
    """Made by `console_command`. Calling it calls its function."""

    function: Function
    names: tuple[str, ...]
    usage: str
    help: str
    complete: Completions | None = None

    def __call__(self, *args: Any, **options: Any) -> object:
        return self.function(*args, **options)

    @property
    def synopsis(self) -> str:
        return f"{', '.join(f'/{name}' for name in self.names)} {self.usage}".rstrip()

    def arguments(self, text: str) -> list[str]:
        """What follows the console in the call, given the rest of the line."""
        parameter = _parameter(self.function)
        if text and parameter is None:
            raise UsageError(f"/{self.names[0]} takes no argument. Write it alone.")
        if not text and parameter and parameter.default is parameter.empty:
            raise UsageError(f"/{self.names[0]} needs more. Write /{self.names[0]} {self.usage}.")
        return [text] if text else []


@overload
def console_command(function: Function, /) -> Command: ...
@overload
def console_command(
    *names: str, usage: str | None = None, complete: Completions | None = None
) -> Callable[[Function], Command]: ...
def console_command(
    *names: str | Function, usage: str | None = None, complete: Completions | None = None
) -> Command | Callable[[Function], Command]:
    """Make `function(console)` or `function(console, text)` a command. What it returns is shown.

    Unless they are given, its name and usage come from the function. So does its help: the first
    line of the docstring. `complete(console, typed)` gives what Tab offers for the text: a list,
    or a dict with a description of each.
    """

    def make(function: Function) -> Command:
        given = [name for name in names if isinstance(name, str)] or [function.__name__]
        spelt = tuple(map(command_name, given))
        if not all(map(_NAME.fullmatch, spelt)):
            raise UsageError(f"{given} cannot name a command. Use letters, digits and hyphens.")
        if inspect.iscoroutinefunction(function):
            raise UsageError(
                f"/{spelt[0]} is async. Write it with def, and call asyncio.run in it."
            )
        help = (inspect.getdoc(function) or "").partition("\n")[0]
        return Command(function, spelt, usage or _usage(function), help, complete)

    return make(names[0]) if names and callable(names[0]) else make


def command_name(typed: str) -> str:
    """`/Set_Context` gives `set-context`."""
    return typed.removeprefix("/").lower().replace("_", "-")


def _parameter(function: Function) -> inspect.Parameter | None:
    return next(iter(list(inspect.signature(function).parameters.values())[1:]), None)


def _usage(function: Function) -> str:
    if (parameter := _parameter(function)) is None:
        return ""
    name = parameter.name.upper()
    return name if parameter.default is parameter.empty else f"[{name}]"
