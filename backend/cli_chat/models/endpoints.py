"""Each provider's URL, credentials and token limits, from the variables of its own SDK."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, unquote, urlsplit

from msgspec import Struct

from cli_chat.core.errors import UsageError
from cli_chat.core.secrets import MASK, Redactor
from cli_chat.core.settings import Settings

# The first match counts. Each is the least that any member of the family takes.
_WINDOWS = {
    r"gpt-3\.?5": 16_000,
    r"gpt-4(-0314|-0613)?$": 8_192,
    r"(chat)?gpt-\d|o\d(-|$)|gemini-": 128_000,
    r"claude-": 200_000,
}
_PROVIDER_WINDOW = 128_000
_HOSTED_WINDOW = 32_000
# Ollama's default. It cuts a longer prompt without a word.
_LOCAL_WINDOW = 4_096
_MAX_DEFAULT_REPLY = 8_192


@dataclass(frozen=True)
class Endpoint:
    url: SplitResult
    """Without user or password, so that it can be shown."""
    is_official: bool
    """The provider's own server, and not a compatible one."""
    url_variable: str
    key_variable: str
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)

    def __str__(self) -> str:
        return self.url._replace(query="").geturl()

    @property
    def is_local(self) -> bool:
        return self.url.scheme == "http" or self.url.hostname in ("localhost", "127.0.0.1", "::1")

    def redact(self, text: str) -> str:
        """Mask the secrets however short. One such as `x` is masked only as a word of its own."""
        text = Redactor(secret for secret in self.secrets if len(secret) > 3)(text)
        for secret in self.secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text


class _Provider(Struct, frozen=True):
    url_variable: str
    default_url: str | None
    domains: tuple[str, ...]
    key_headers: dict[str, str]
    """The header for each variable that may hold a key. The first that is set is used."""
    other_headers: dict[str, str] = {}


_OPENAI = _Provider(
    "OPENAI_BASE_URL",
    "https://api.openai.com/v1",
    (".openai.com",),
    {"OPENAI_API_KEY": "Authorization"},
    {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"},
)
_AZURE = _Provider(
    "AZURE_OPENAI_ENDPOINT",
    None,
    (".azure.com", ".azure.us", ".azure.cn", ".api.cognitive.microsoft.com"),
    {"AZURE_OPENAI_AD_TOKEN": "Authorization", "AZURE_OPENAI_API_KEY": "api-key"},
)
_ANTHROPIC = _Provider(
    "ANTHROPIC_BASE_URL",
    "https://api.anthropic.com",
    (".anthropic.com",),
    {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "Authorization"},
)


def uses_responses_api(provider: str, settings: Settings) -> bool:
    """True if `CLI_CHAT_OPENAI_API` says so; by default, only at OpenAI's own address."""
    choice = (settings.get("CLI_CHAT_OPENAI_API") or "").lower()
    if choice not in ("", "chat", "responses"):
        raise UsageError("CLI_CHAT_OPENAI_API names no API. Set it to responses or chat.")
    if choice or provider != "openai":
        return choice == "responses"
    return f".{_base_url(_OPENAI, settings).hostname}".endswith(".api.openai.com")


def openai(settings: Settings, operation: str) -> Endpoint:
    base = _base_url(_OPENAI, settings)
    return _authenticate(_OPENAI, settings, base._replace(path=f"{base.path}/{operation}"))


def azure(settings: Settings, operation: str, deployment: str) -> Endpoint:
    """Return the endpoint of the dated API if OPENAI_API_VERSION names one, else of v1."""
    base = _base_url(_AZURE, settings)
    root = base.path.removesuffix("/openai/v1").removesuffix("/openai")
    version = settings.get("OPENAI_API_VERSION") or settings.get("AZURE_OPENAI_API_VERSION")
    if version is None or version == "v1":
        url = base._replace(path=f"{root}/openai/v1/{operation}")
    else:
        scope = "" if operation == "responses" else f"/deployments/{quote(deployment, safe='')}"
        path = f"{root}/openai{scope}/{operation}"
        url = base._replace(path=path, query=f"api-version={quote(version, safe='')}")
    return _authenticate(_AZURE, settings, url)


def anthropic(settings: Settings) -> Endpoint:
    base = _base_url(_ANTHROPIC, settings)
    url = base._replace(path=f"{base.path.removesuffix('/v1')}/v1/messages")
    endpoint = _authenticate(_ANTHROPIC, settings, url)
    endpoint.headers["anthropic-version"] = "2023-06-01"
    return endpoint


def _base_url(provider: _Provider, settings: Settings) -> SplitResult:
    text = settings.get(provider.url_variable) or provider.default_url
    if text is None:
        raise UsageError(
            f"{provider.url_variable} is not set. Set it to the address of your resource, "
            "such as https://NAME.openai.azure.com."
        )
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable():
        # The value is not shown: it may be a key that was pasted on the wrong line.
        raise UsageError(
            f"{provider.url_variable} is not a web address. "
            "Write it in full, starting with http:// or https://."
        )
    return url._replace(path=url.path.rstrip("/"), fragment="")


def _authenticate(provider: _Provider, settings: Settings, url: SplitResult) -> Endpoint:
    is_official = (url.hostname or "").endswith(provider.domains)
    headers = {
        header: value
        for variable, header in provider.other_headers.items()
        if (value := header_value(settings, variable))
    }
    [usual] = [variable for variable in provider.key_headers if variable.endswith("_API_KEY")]
    key_variable = next(filter(settings.get, provider.key_headers), usual)
    secrets = []
    if key := header_value(settings, key_variable):
        header = provider.key_headers[key_variable]
        headers[header] = f"Bearer {key}" if header == "Authorization" else key
        secrets.append(key)
    elif is_official:
        raise UsageError(
            f"{usual} is not set. Put your key in .env, "
            f"or point {provider.url_variable} at a server that needs none."
        )
    if url.username or url.password:
        password = unquote(url.password or "")
        login = b64encode(f"{unquote(url.username or '')}:{password}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
        secrets += filter(None, [login, password])
    url = url._replace(netloc=url.netloc.rpartition("@")[2])
    return Endpoint(url, is_official, provider.url_variable, key_variable, headers, secrets)


def header_value(settings: Settings, variable: str) -> str | None:
    """Return a variable that is fit for a header. The client's own error would quote it."""
    value = settings.get(variable)
    if value and not (value.isascii() and value.isprintable()):
        raise UsageError(
            f"{variable} holds a line break or a character that is not plain ASCII. Copy it again."
        )
    return value


class TokenLimits(Struct, frozen=True):
    context_window: int
    max_tokens: int | None
    """The user's limit on a reply."""

    @property
    def reply_tokens(self) -> int:
        return self.max_tokens or max(min(self.context_window // 4, _MAX_DEFAULT_REPLY), 1)


def token_limits(model: str, endpoint: Endpoint, settings: Settings) -> TokenLimits:
    """Return the limits that are set, or cautious defaults: no protocol reports a window."""
    window = int(settings.number("CLI_CHAT_CONTEXT_WINDOW", 0)) or _default_window(model, endpoint)
    max_tokens = int(settings.number("CLI_CHAT_MAX_TOKENS", 0))
    if max_tokens >= window:
        raise UsageError(
            f"CLI_CHAT_MAX_TOKENS ({max_tokens:,}) leaves no room for a prompt in a window of "
            f"{window:,} tokens. Lower it, or raise CLI_CHAT_CONTEXT_WINDOW."
        )
    return TokenLimits(window, max_tokens or None)


def may_have_price(model: str, endpoint: Endpoint) -> bool:
    """False for a model on a server of one's own, unless it is a gateway to a hosted family."""
    return not endpoint.is_local or _family_window(model) is not None


def _default_window(model: str, endpoint: Endpoint) -> int:
    if window := _family_window(model):
        return window
    if endpoint.is_official:
        return _PROVIDER_WINDOW
    return _LOCAL_WINDOW if endpoint.is_local else _HOSTED_WINDOW


def _family_window(model: str) -> int | None:
    name = model.lower().rpartition("/")[2]  # OpenRouter writes openai/gpt-4o.
    return next((window for family, window in _WINDOWS.items() if re.match(family, name)), None)
