"""The Langfuse project that the settings name, and the errors that refer to those settings."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from cli_chat.core.errors import LangfuseError, UsageError
from cli_chat.core.files import digest
from cli_chat.core.secrets import Redactor
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, shorten

KEY_VARIABLES = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")

_CLOUD = "https://cloud.langfuse.com"
_TIMEOUT_SECONDS = 5
_MAX_TIMEOUT_SECONDS = 3_600
_DETAIL_CHARACTERS = 300
_KEYS = " and ".join(KEY_VARIABLES)
_REMEDIES = {
    400: "Correct what it names.",
    401: f"Check {_KEYS}, and that LANGFUSE_BASE_URL is their region or server.",
    403: f"Check that {_KEYS} are a project's, and the plan's quota.",
    404: "Check LANGFUSE_BASE_URL, and that the server is 4.59 or newer and not in legacy mode.",
    413: "Raise the size of request that the server and its proxy accept.",
    429: "That is its rate limit: try again in a minute.",
}


def has_keys(settings: Settings) -> bool:
    return all(map(settings.get, KEY_VARIABLES))


@dataclass(frozen=True)
class Config:
    settings: Settings
    url: str
    public_key: str
    secret_key: str = field(repr=False)
    timeout: float

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if missing := [name for name in KEY_VARIABLES if not settings.get(name)]:
            raise UsageError(
                f"Langfuse needs keys. Set {' and '.join(missing)} in the environment or in .env."
            )
        public_key, secret_key = (_key(settings, name) for name in KEY_VARIABLES)
        timeout = settings.number("LANGFUSE_TIMEOUT", _TIMEOUT_SECONDS) or _TIMEOUT_SECONDS
        timeout = min(timeout, _MAX_TIMEOUT_SECONDS)
        return cls(settings, _url(settings), public_key, secret_key, timeout)

    @property
    def credentials(self) -> str:
        """The keys as HTTP Basic authentication sends them."""
        return b64encode(f"{self.public_key}:{self.secret_key}".encode()).decode()

    @property
    def redact(self) -> Redactor:
        return Redactor([*self.settings.redact.secrets, self.credentials])

    def folder(self, name: str) -> Path:
        """Return a folder for this project's cached data. Other keys get another."""
        return self.settings.workspace.folder("langfuse", digest(self.url + self.credentials), name)

    def explain(self, cause: str, remedy: str, detail: str = "") -> str:
        """Build an error message. `detail`, the server's text, is masked and then shortened."""
        detail = printable(shorten(self.redact(detail), _DETAIL_CHARACTERS)).rstrip(".")
        return f"Langfuse at {self.url} {cause}{f': {detail}' if detail else ''}. {remedy}"

    def bad_reply(self, what: str = "a reply that is not its API's") -> LangfuseError:
        return LangfuseError(self.explain(f"sent {what}", _REMEDIES[404]))


def _key(settings: Settings, name: str) -> str:
    key = settings.get(name) or ""
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{name} holds a character that no key has. Copy it again.")
    return key


def _url(settings: Settings) -> str:
    name = "LANGFUSE_BASE_URL" if settings.get("LANGFUSE_BASE_URL") else "LANGFUSE_HOST"
    url = (settings.get(name) or _CLOUD).rstrip("/").removesuffix("/api/public")
    if not _is_plain_address(url):
        # The value is not repeated: it may hold a password.
        raise UsageError(
            f"{name} is not a server's address. Write it as https://langfuse.example.com, "
            "with no password and no query."
        )
    return url


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    extras = "@" in parts.netloc or parts.query or parts.fragment
    return has_server and parts.scheme in ("http", "https") and url.isprintable() and not extras


class StatusError(LangfuseError):
    """Langfuse answered with an HTTP error."""

    def __init__(self, config: Config, status: int, detail: str, retry_after: float | None):
        remedy = "Try again later." if status >= 500 else "Check LANGFUSE_BASE_URL."
        cause = f"answered HTTP {status}"
        super().__init__(config.explain(cause, _REMEDIES.get(status, remedy), detail))
        self.status = status
        self.retry_after = retry_after
        self.transient = status in (408, 429, 500, 502, 503, 504)


class WrongKeysError(StatusError):
    """Langfuse answered HTTP 401 or 403."""
