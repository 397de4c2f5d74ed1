"""What the user has typed, kept across runs in a file that only they can read."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from prompt_toolkit.history import History

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import CliChatError, FileError, NewerFormatError, describe
from cli_chat.core.files import append_privately, write_atomically
from cli_chat.core.secrets import Redactor, names_a_secret
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed

VERSION = 1
KEPT = 1_000

_SETS_CONTEXT = re.compile(r"\s*/(sc|set[-_]context)\s", re.IGNORECASE)
_KEY = re.compile(r"(?<![\w.-])[\w.-]{1,100}(?=\s*=)")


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
    """A line that may hold a secret is neither written nor offered again."""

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
    """The newest entries. The file is cut back to those once it holds twice as many."""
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
