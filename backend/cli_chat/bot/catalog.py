"""Opening a bot by its name."""

from collections.abc import Callable

from cli_chat.bot.base import BUILTIN, Bot
from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.models.base import Model


def open_bot(name: str, settings: Settings, open_model: Callable[[str], Model | None]) -> Bot:
    if name == BUILTIN:
        from cli_chat.bot.builtin import BuiltinBot

        return BuiltinBot(settings, open_model)
    raise UsageError(f"There is no bot {name!r}. Use {BUILTIN}.")
