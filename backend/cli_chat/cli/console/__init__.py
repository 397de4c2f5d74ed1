"""The console's loop: read a line, then run a command or a turn."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cli_chat.chat.chat import Chat
from cli_chat.cli.command import FAILED
from cli_chat.cli.console import commands as built_in
from cli_chat.cli.console.display import Display
from cli_chat.cli.console.registry import ConsoleCommand, Registry, command_name, commands_in
from cli_chat.cli.console.state import ConsoleState
from cli_chat.cli.console.theme import Theme, find_theme
from cli_chat.cli.output import can_ask, stderr, stdout, write_errors
from cli_chat.cli.prompter import TerminalPrompter
from cli_chat.cli.rendering import Renderer
from cli_chat.core import limits
from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.secrets import Redactor
from cli_chat.core.turn import Turn
from cli_chat.site.code import describe_failure

if TYPE_CHECKING:
    from cli_chat.cli.saving import TurnSaver

_BUILT_IN = commands_in(built_in)
_BARE_WORDS = {"quit": "/exit", "exit": "/exit", "q": "/exit", "new": "/new"}


class Console:
    """A conversation in the terminal, or line by line from a pipe. docs/console.md describes it."""

    def __init__(
        self,
        chat: Chat,
        *,
        welcome: str | None = None,
        theme: Theme | str | None = None,
        thoughts: bool = True,
        renderer: Renderer | None = None,
        commands: Iterable[ConsoleCommand] = (),
        watchers: Sequence[Renderer] = (),
        keeper: "TurnSaver | None" = None,
    ) -> None:
        """Set up a console. `renderer` shows turns in place of ours; `watchers` see them too."""
        if isinstance(theme, Theme):
            theme.check()
        self._theme = find_theme(theme, Path.cwd()) if isinstance(theme, str) else theme
        self._welcome = welcome
        self._display = _open_display()
        self._state = ConsoleState(
            chat,
            self._display,
            Registry(_BUILT_IN, commands),
            thoughts=thoughts,
            renderer=renderer,
            watchers=watchers,
            keeper=keeper,
        )

    @property
    def chat(self) -> Chat:
        """The conversation in hand. /new, /resume and /fork change it."""
        return self._state.chat

    def send(self, message: str = "", *, cta: int | None = None) -> Turn:
        """Run a turn and show it, as if the user had typed the message."""
        return self._state.play(self.chat.stream(message, cta=cta))

    def show(self, text: str) -> None:
        """Print text, with secrets masked and control characters spelt out."""
        self._state.show(text)

    def run(self, message: str = "", *, cta: int | None = None) -> int:
        """Talk until the user leaves. Gives an exit code: 1 if input is piped and a turn failed."""
        state = self._state
        state.is_over = state.has_failed = False
        if can_ask() and self.chat.tools.prompter is None:
            self.chat.tools = replace(self.chat.tools, prompter=TerminalPrompter())
        self._follow_site()
        state.enter(self.chat)
        read = self._open_input()
        self._greet()
        if message or cta is not None:
            with self._surviving_errors():
                self.send(message, cta=cta)
        while not (state.is_over or write_errors) and (line := read()) is not None:
            with self._surviving_errors():
                self._follow_site()
                self._execute(line.strip())
                self._follow_site()
        return FAILED if state.has_failed and not can_ask() else 0

    def _open_input(self) -> Callable[[], str | None]:
        if can_ask():
            from cli_chat.cli.console.editor import Editor

            return Editor(self._state, self._completions).read
        lines = piped_lines()
        return lambda: next(lines, None)

    def _greet(self) -> None:
        site, display = self.chat.chatbot.site, self._display
        display.gap()
        if self._welcome is None:
            display.note(site.title, "bot")
        if greeting := site.config.greeting if self._welcome is None else self._welcome:
            display.note(greeting, None)
        if can_ask():
            display.note("/help lists the commands. Ctrl-D leaves.")
            built_in.recall(self._state)

    def _follow_site(self) -> None:
        """Take up edits to the site's theme and commands."""
        try:
            site = self.chat.chatbot.site
        except (CliChatError, OSError):
            return  # the next turn says what is wrong, and commands must still work
        problems = self._state.commands.refresh(site.folder)
        try:
            theme = self._theme or find_theme(site.config.theme or "default", site.folder)
        except (CliChatError, OSError) as error:
            theme = self._display.theme
            problems.append(f"The theme in site.toml is not used. {describe(error)}")
        self._display.configure(theme, site.title, site.config.line_length)
        for problem in problems:
            self._state.notify(problem)

    def _execute(self, line: str) -> None:
        line = _BARE_WORDS.get(line.lower(), line)
        if line.startswith("/") and not line.startswith("//"):
            name, *rest = line.split(maxsplit=1)
            command = self._state.commands.find(name)
            with self._host_of(command) as host:
                result = command(host, *command.arguments("".join(rest)))
            if result is not None and not isinstance(result, Turn):
                self.show(str(result))
        elif line:
            self.send(line.removeprefix("/"))

    def _completions(self, name: str, typed: str) -> dict[str, str]:
        command = self._state.commands.by_name.get(command_name(name))
        if command is None or command.complete is None:
            return {}
        with self._host_of(command) as host:
            offered = command.complete(host, typed)
            described = offered if isinstance(offered, Mapping) else dict.fromkeys(offered, "")
            return {str(choice): str(about) for choice, about in described.items()}

    @contextmanager
    def _host_of(self, command: ConsoleCommand) -> Iterator["ConsoleState | Console"]:
        """Yield what a command is given: the state for ours, and this console for a user's.

        An error from a user's command becomes one line.
        """
        if command in _BUILT_IN:
            yield self._state
            return
        try:
            yield self
        except CliChatError:
            raise
        except Exception as error:
            code = getattr(command.function, "__code__", None)
            cause = describe_failure(error, Path(code.co_filename)) if code else describe(error)
            raise CliChatError(f"/{command.names[0]} failed. {cause}") from error

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        """Keep the console running after an error, and after Ctrl-C if a person is there."""
        try:
            yield
        except KeyboardInterrupt:
            if not can_ask():
                raise
        except (CliChatError, OSError) as error:
            self._state.has_failed |= not isinstance(error, UsageError)
            self._display.note(f"Error: {self._redactor()(describe(error))}", "error")

    def _redactor(self) -> Redactor:
        try:
            return self._state.redact
        except (CliChatError, OSError):  # the stored context is what cannot be read
            return self.chat.chatbot.service.redactor(self.chat.chatbot.context)


def piped_lines() -> Iterator[str]:
    """Yield each piped line as it arrives, cutting an endless one just past the limit."""
    enough = limits.MESSAGE_CHARACTERS + 3
    while sys.stdin and (line := sys.stdin.readline(enough)):
        yield line
        while len(line) == enough and not line.endswith("\n"):
            line = sys.stdin.readline(enough)


def _open_display() -> Display:
    if stdout().isatty() and stderr().isatty() and os.environ.get("TERM") != "dumb":
        from cli_chat.cli.console.terminal import TerminalDisplay

        return TerminalDisplay()
    return Display()
