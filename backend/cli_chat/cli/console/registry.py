"""The commands that the console knows: ours, and those that users add."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from cli_chat.cli.console.command import Command, command_name
from cli_chat.core.errors import CliChatError, UsageError, describe, suggest
from cli_chat.core.text import shorten
from cli_chat.site.code import load_module

ENTRY_POINTS = "cli_chat.commands"


def commands_in(module: ModuleType) -> list[Command]:
    return [each for each in vars(module).values() if isinstance(each, Command)]


class Registry:
    """Ours cannot be replaced. Among the rest, a site's wins over a program's over a package's."""

    def __init__(self, ours: Sequence[Command], given: Iterable[Command]) -> None:
        self.ours = ours
        self.by_name = {name: command for command in ours for name in command.names}
        self._package_problems: list[str] = []
        self._lasting = [*self._from_packages(), *given]

    def __iter__(self) -> Iterator[Command]:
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

    def find(self, typed: str) -> Command:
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

    def _from_packages(self) -> Iterator[Command]:
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                found = entry.load()
                if not isinstance(found, Command | ModuleType):
                    raise UsageError("It is not marked with @console_command.")
            except Exception as error:
                problem = f"The command {entry.name} ({entry.value}) is not loaded."
                self._package_problems.append(f"{problem} {describe(error)}")
            else:
                yield from [found] if isinstance(found, Command) else commands_in(found)
