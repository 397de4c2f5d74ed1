"""The console's prompt: editing, completion, and the history of what was typed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from cli_chat.cli.console.state import ConsoleState
from cli_chat.cli.prompter import editor_output
from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import CliChatError, FileError, NewerFormatError, describe
from cli_chat.core.files import append_privately, write_atomically
from cli_chat.core.secrets import Redactor, names_a_secret
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, well_formed

Arguments = Callable[[str, str], Mapping[str, str]]

# The terminal's own colours, so that the menu suits a light or a dark background.
_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:ansibrightblack",
        "auto-suggestion": "fg:ansibrightblack",
    }
)
VERSION = 1
KEPT = 1_000

_SETS_CONTEXT = re.compile(r"\s*/(sc|set[-_]context)\s", re.IGNORECASE)
_KEY = re.compile(r"(?<![\w.-])[\w.-]{1,100}(?=\s*=)")


class Editor:
    def __init__(self, state: ConsoleState, arguments: Arguments) -> None:
        self._display = state.display
        path = history_path(state.chat.chatbot.service.settings)
        self._problems: list[str] = []
        self._notify = state.notify
        self._session = PromptSession[str](
            history=InputHistory(path, lambda: state.redact, self._problems.append),
            completer=_Completer(state, arguments),
            complete_while_typing=Condition(self._is_command),
            # Without colour, a suggestion would look as if it had been typed.
            auto_suggest=None if os.environ.get("NO_COLOR") else AutoSuggestFromHistory(),
            key_bindings=_keys(),
            enable_suspend=True,
            style=_STYLE,
            include_default_pygments_style=False,
            output=editor_output(),
        )
        self._report_problems()

    def read(self) -> str | None:
        """Return the user's next entry, or None on Ctrl-D."""
        while True:
            try:
                self._display.gap()
                return well_formed(self._session.prompt(ANSI(self._display.prompt())))
            except KeyboardInterrupt:
                self._display.note("To leave, press Ctrl-D or type /exit.")
            except EOFError:
                return None
            finally:
                self._report_problems()

    def _is_command(self) -> bool:
        return self._session.default_buffer.text.startswith("/")

    def _report_problems(self) -> None:
        """Print the problems that were held back while the prompt was open."""
        while self._problems:
            self._notify(self._problems.pop())


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("c-c")
    def clear_line(event: KeyPressEvent) -> None:
        if event.current_buffer.text:
            event.current_buffer.cancel_completion()
            event.current_buffer.text = ""
        else:
            event.app.exit(exception=KeyboardInterrupt)

    @keys.add("tab")
    def complete(event: KeyPressEvent) -> None:
        """Complete on Tab, also before the menu has opened, which the library ignores."""
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.completions:
            buffer.complete_next()
            return
        offered = buffer.completer.get_completions(buffer.document, CompleteEvent())
        if first := next(iter(offered), None):
            buffer.apply_completion(first)

    @keys.add("escape", "enter")
    def break_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class _Completer(Completer):
    def __init__(self, state: ConsoleState, arguments: Arguments) -> None:
        self._commands, self._arguments = state.commands, arguments

    def get_completions(self, document: Document, _event: CompleteEvent) -> Iterator[Completion]:
        name, space, typed = document.text_before_cursor.partition(" ")
        if not name.startswith("/"):
            return
        if not space:
            for known, command in self._commands.by_name.items():
                if known.startswith(name[1:].lower()):
                    shown = printable(f"/{known} {command.usage}")
                    yield Completion(f"/{known}", -len(name), shown, printable(command.help))
            return
        typed = typed.lstrip()
        with suppress(CliChatError, OSError):  # at worst, Tab offers nothing
            for choice, about in self._arguments(name, typed).items():
                if choice.startswith(typed):
                    yield Completion(printable(choice), -len(typed), display_meta=printable(about))


@dataclass(frozen=True, slots=True)
class _Entry:
    version: int
    text: str


def history_path(settings: Settings) -> Path | None:
    if chosen := settings.get("CLI_CHAT_INPUT_HISTORY"):
        path = settings.workspace.root / Path(chosen).expanduser()
        return None if chosen.lower() == "none" else path
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "cli-chat/input-history.jsonl"


class InputHistory(History):
    """Keeps the lines that the user entered, except any that may hold a secret."""

    def __init__(
        self, path: Path | None, redactor: Callable[[], Redactor], notify: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._path, self._redactor, self._notify = path, redactor, notify
        self._texts: list[str] = []
        try:
            self._texts = _load(path) if path and path.is_file() else []
        except (CliChatError, OSError) as error:
            self._give_up(error)

    def load_history_strings(self) -> Iterable[str]:
        return reversed(self._texts)

    def append_string(self, string: str) -> None:
        with suppress(CliChatError, OSError):  # with the context unreadable, any line may
            if not self._may_hold_a_secret(string):
                super().append_string(string)

    def store_string(self, string: str) -> None:
        try:
            if self._path:
                append_privately(self._path, _line(string))
        except OSError as error:
            self._give_up(error)

    def _may_hold_a_secret(self, text: str) -> bool:
        names_one = any(map(names_a_secret, _KEY.findall(text)))
        return bool(_SETS_CONTEXT.match(text)) or names_one or self._redactor()(text) != text

    def _give_up(self, error: Exception) -> None:
        self._path = None
        self._notify(f"What you type is not kept for later runs. {describe(error)}")


def _load(path: Path) -> list[str]:
    """Return the newest entries, and cut the file back once it holds twice as many."""
    lines, texts = path.read_bytes().splitlines(), []
    for line in lines[-KEPT:]:
        try:
            texts.append(convert_stored(parse_json(line, path), _Entry, path, version=VERSION).text)
        except NewerFormatError:
            raise
        except FileError:
            continue  # a line that a crash cut short
    if any(lines) and not texts:
        raise FileError(f"{path} is some other file. Set CLI_CHAT_INPUT_HISTORY to a new one.")
    if len(lines) > 2 * KEPT:
        write_atomically(path, "".join(map(_line, texts)).encode(), private=True)
    return texts


def _line(text: str) -> str:
    return orjson.dumps(_Entry(VERSION, well_formed(text))).decode() + "\n"
