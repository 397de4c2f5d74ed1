"""The console's colours and labels."""

import os
import tomllib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal

from cli_chat.core.decoding import convert, known_keys
from cli_chat.core.errors import FileError, NewerFormatError, UsageError, suggest
from cli_chat.core.files import read_text

VERSION = 1

Role = Literal["user", "bot", "accent", "code", "aside", "notice", "error"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Theme:
    """Two labels, in which `{title}` is the site's, and styles such as `bold #5f87ff`."""

    user_label: str = "you ›"
    bot_label: str = "{title}"
    user: str = "bold green"
    bot: str = "bold magenta"
    accent: str = "cyan"
    code: str = "cyan"
    aside: str = "dim"
    notice: str = "yellow"
    error: str = "red"

    def check(self) -> None:
        from rich.errors import StyleSyntaxError
        from rich.style import Style

        for name, value in asdict(self).items():
            try:
                if not name.endswith("_label"):
                    Style.parse(value)
            except StyleSyntaxError:
                raise UsageError(
                    f"The theme's {name} cannot be {value!r}. "
                    "Write a style such as 'bold cyan' or '#5f87ff'."
                ) from None


THEMES = {
    "default": Theme(),
    "light": Theme(user="bold blue", accent="blue", code="dark_magenta", notice="dark_orange3"),
    "classic": Theme(user_label="You:", bot_label="Bot:", user="bold cyan", bot="bold green"),
    "mono": Theme(
        user_label=">",
        bot_label="",
        user="bold",
        bot="bold",
        accent="none",
        code="bold",
        notice="italic",
        error="bold",
    ),
}


def find_theme(name: str, folder: Path) -> Theme:
    """Find a theme by its name, or by the path of a .toml file from `folder`."""
    if name.lower().endswith(".toml"):
        return _read(folder / Path(name).expanduser())
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    own = {path.stem.lower(): path for path in config.glob("cli-chat/themes/*.toml")}
    key = name.strip().lower()
    return _read(own[key]) if key in own else _packaged(name, others=list(own))


def _packaged(name: str, others: list[str]) -> Theme:
    if (key := name.strip().lower()) not in THEMES:
        raise UsageError(f"There is no theme {name!r}. {suggest(key, [*THEMES, *others])}")
    return THEMES[key]


def _read(path: Path) -> Theme:
    try:
        data = tomllib.loads(read_text(path))
    except FileNotFoundError:
        raise FileError(f"There is no theme file {path}. Correct its path.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"{path} is not valid TOML: {error}. Correct it.") from error
    if isinstance(version := data.pop("version", VERSION), int) and version > VERSION:
        raise NewerFormatError(path, version)
    data = known_keys(data, ["base", *(each.name for each in fields(Theme))], path)
    try:
        base = _packaged(str(data.pop("base", "default")), others=[])
        theme = convert(asdict(base) | data, Theme, path)
        theme.check()
    except UsageError as error:
        raise FileError(f"{path}: {error}") from error
    return theme
