"""What a console command is, and where commands come from: built in, a site or a package."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, overload

from cli_chat.core.errors import CliChatError, UsageError, describe, suggest
from cli_chat.core.text import shorten
from cli_chat.site.code import load_module

Function = Callable[..., object]
Completions = Callable[[Any, str], Iterable[str]]

_NAME = re.compile(r"\w[\w-]*")
ENTRY_POINTS = "cli_chat.commands"


@dataclass(frozen=True, slots=True)
class ConsoleCommand:
    """A slash command, made by `console_command`. Calling it calls its function."""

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
        """Return the command's arguments, given the rest of the line."""
        parameter = _parameter(self.function)
        if text and parameter is None:
            raise UsageError(f"/{self.names[0]} takes no argument. Write it alone.")
        if not text and parameter and parameter.default is parameter.empty:
            raise UsageError(f"/{self.names[0]} needs more. Write /{self.names[0]} {self.usage}.")
        return [text] if text else []


@overload
def console_command(function: Function, /) -> ConsoleCommand: ...
@overload
def console_command(
    *names: str, usage: str | None = None, complete: Completions | None = None
) -> Callable[[Function], ConsoleCommand]: ...
def console_command(
    *names: str | Function, usage: str | None = None, complete: Completions | None = None
) -> ConsoleCommand | Callable[[Function], ConsoleCommand]:
    """Make `function(console)` or `function(console, text)` a command. What it returns is shown.

    Unless they are given, its name and usage come from the function. So does its help: the first
    line of the docstring. `complete(console, typed)` gives what Tab offers for the text: a list,
    or a dict with a description of each.
    """

    def make(function: Function) -> ConsoleCommand:
        given = [name for name in names if isinstance(name, str)] or [function.__name__]
        spelt = tuple(map(command_name, given))
        if not all(map(_NAME.fullmatch, spelt)):
            raise UsageError(f"{given} cannot name a command. Use letters, digits and hyphens.")
        if inspect.iscoroutinefunction(function):
            raise UsageError(
                f"/{spelt[0]} is async. Write it with def, and call asyncio.run in it."
            )
        help = (inspect.getdoc(function) or "").partition("\n")[0]
        return ConsoleCommand(function, spelt, usage or _usage(function), help, complete)

    return make(names[0]) if names and callable(names[0]) else make


def command_name(typed: str) -> str:
    """Normalise a typed command: `/Set_Context` gives `set-context`."""
    return typed.removeprefix("/").lower().replace("_", "-")


def _parameter(function: Function) -> inspect.Parameter | None:
    return next(iter(list(inspect.signature(function).parameters.values())[1:]), None)


def _usage(function: Function) -> str:
    if (parameter := _parameter(function)) is None:
        return ""
    name = parameter.name.upper()
    return name if parameter.default is parameter.empty else f"[{name}]"


def commands_in(module: ModuleType) -> list[ConsoleCommand]:
    return [each for each in vars(module).values() if isinstance(each, ConsoleCommand)]


class Registry:
    """Holds the slash commands. Ours win, then a site's, a program's and a package's."""

    def __init__(self, ours: Sequence[ConsoleCommand], given: Iterable[ConsoleCommand]) -> None:
        self.ours = ours
        self.by_name = {name: command for command in ours for name in command.names}
        self._package_problems: list[str] = []
        self._lasting = [*self._from_packages(), *given]

    def __iter__(self) -> Iterator[ConsoleCommand]:
        return iter(dict.fromkeys(self.by_name.values()))

    def refresh(self, site_folder: Path) -> list[str]:
        """Read the site's commands.py as it is now. Gives what went wrong."""
        problems, added = list(self._package_problems), list(self._lasting)
        if (path := site_folder / "commands.py").is_file():
            try:
                added += commands_in(load_module(path))
            except (CliChatError, OSError) as error:
                problems.append(f"The site's commands are not loaded. {describe(error)}")
        ours = {name: command for command in self.ours for name in command.names}
        theirs = {name: command for command in added for name in command.names}
        for name in sorted(ours.keys() & theirs.keys()):
            del theirs[name]
            problems.append(f"/{name} is built in, so it cannot be added. Choose another name.")
        self.by_name = ours | theirs
        return problems

    def find(self, typed: str) -> ConsoleCommand:
        if command := self.by_name.get(command_name(typed)):
            return command
        word = shorten(typed.partition("=")[0], 40)
        begun = [name for name in self.by_name if name.startswith(command_name(word))]
        hint = suggest(command_name(word), begun if len(begun) == 1 else self.by_name)
        remedy = (
            hint.replace("mean ", "mean /")
            if hint.endswith("?")
            else "See /help, or start with // to send it as a message."
        )
        raise UsageError(f"There is no command {word}. {remedy}")

    def _from_packages(self) -> Iterator[ConsoleCommand]:
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                found = entry.load()
                if not isinstance(found, ConsoleCommand | ModuleType):
                    raise UsageError("It is not marked with @console_command.")
            except Exception as error:
                problem = f"The command {entry.name} ({entry.value}) is not loaded."
                self._package_problems.append(f"{problem} {describe(error)}")
            else:
                yield from [found] if isinstance(found, ConsoleCommand) else commands_in(found)
