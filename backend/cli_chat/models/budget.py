"""How many tokens a model takes. No protocol tells, so it is a setting with a cautious default."""

import re
from dataclasses import dataclass

from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.models.endpoints import Endpoint

# The first match counts. Each is the least that any member of the family takes.
_FAMILIES = {
    r"gpt-3\.?5": 16_000,
    r"gpt-4(-0314|-0613)?$": 8_192,
    r"(chat)?gpt-\d|o\d(-|$)|gemini-": 128_000,
    r"claude-": 200_000,
}
_PROVIDER_WINDOW = 128_000
_HOSTED_WINDOW = 32_000
# Ollama's default. It cuts a longer prompt without a word.
_LOCAL_WINDOW = 4_096
_LONGEST_DEFAULT_REPLY = 8_192


@dataclass(frozen=True)
class Budget:
    context_window: int
    max_tokens: int | None
    """The user's limit on a reply."""

    @property
    def reply_tokens(self) -> int:
        return self.max_tokens or max(min(self.context_window // 4, _LONGEST_DEFAULT_REPLY), 1)


def read_budget(model: str, endpoint: Endpoint, settings: Settings) -> Budget:
    window = int(settings.number("CLI_CHAT_CONTEXT_WINDOW", 0)) or _usual_window(model, endpoint)
    max_tokens = int(settings.number("CLI_CHAT_MAX_TOKENS", 0))
    if max_tokens >= window:
        raise UsageError(
            f"CLI_CHAT_MAX_TOKENS ({max_tokens:,}) leaves no room for a prompt in a window of "
            f"{window:,} tokens. Lower it, or raise CLI_CHAT_CONTEXT_WINDOW."
        )
    return Budget(window, max_tokens or None)


def _usual_window(model: str, endpoint: Endpoint) -> int:
    name = model.lower().rpartition("/")[2]  # OpenRouter writes openai/gpt-4o.
    for family, window in _FAMILIES.items():
        if re.match(family, name):
            return window
    if endpoint.is_providers_own:
        return _PROVIDER_WINDOW
    url = endpoint.url
    is_local = url.scheme == "http" or url.hostname in ("localhost", "127.0.0.1", "::1")
    return _LOCAL_WINDOW if is_local else _HOSTED_WINDOW
