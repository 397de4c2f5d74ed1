"""The bots: the built-in one, and adapters for outside ones."""

from collections.abc import Callable

from cli_chat.bot.base import BUILTIN, Bot
from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.models.base import Model


def open_bot(name: str, settings: Settings, open_model: Callable[[str], Model | None]) -> Bot:
    """Return the bot of that name. Each kind is imported only when it is used."""
    kind, colon, target = name.partition(":")
    kind = kind.strip().lower()
    if name == BUILTIN:
        from cli_chat.bot.builtin.bot import BuiltinBot

        return BuiltinBot(settings, open_model)
    if colon and kind == "python":
        from cli_chat.bot.outside.python import PythonBot

        return PythonBot(target, settings)
    if colon and kind == "acp":
        from cli_chat.bot.outside.acp import AcpBot

        return AcpBot(target, settings)
    if colon and kind in ("http", "https"):
        from cli_chat.bot.outside.http import HttpBot

        return HttpBot(name, settings)
    raise UsageError(
        f"There is no bot {name!r}. "
        f"Use {BUILTIN}, python:package.module:name, acp:COMMAND or a URL."
    )
