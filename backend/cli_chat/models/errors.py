"""What went wrong with one request: the cause, the remedy, and whether to try again."""

import json
from dataclasses import dataclass, replace
from typing import Any

from cli_chat.models.endpoints import Endpoint

_OUT_OF_CREDIT = (
    "insufficient_quota",
    "credit balance",
    "billing_error",
    "spend_limit",
    "api usage limits",
)
_TOO_LONG = (
    "context_length",
    "context length",
    "context size",
    "context window",
    "is too long",
    "request too large for",
)
_FILTERED = ("content_filter", "content_policy", "was flagged")
# Gemini answers a wrong key with HTTP 400.
_BAD_KEY = ("api_key_invalid", "api key not valid", "pass a valid api key")
_TRANSIENT = ("overloaded", "rate_limit", "server_error", "api_error", "timeout_error")


@dataclass
class RequestError(Exception):
    """A failed request. It stays in this package, since `detail` may quote a key."""

    cause: str
    """Follows the model's name, as in `sent an empty reply`."""
    remedy: str = "Try again."
    detail: str = ""
    transient: bool = False
    status: int | None = None
    retry_after: float | None = None
    no_access: bool = False
    """The key is refused or the quota is spent."""


def status_error(status: int, body: str, endpoint: Endpoint) -> RequestError:
    """Return the error for an HTTP status other than 2xx."""
    try:
        detail = _message_in(json.loads(body)) or body
    except (ValueError, RecursionError):
        detail = body
    cause, words = f"answered HTTP {status}", body.lower()
    if error := _permanent_error(cause, detail, words):
        return replace(error, status=status)
    if status in (408, 409, 429) or status >= 500:
        return RequestError(cause, "Try again later.", detail, transient=True, status=status)
    if status in (401, 403) or _mentions(words, _BAD_KEY):
        remedy = f"Check {endpoint.key_variable}."
        return RequestError(cause, remedy, detail, status=status, no_access=True)
    if status == 402:
        remedy = "Check the account's credit."
    elif status == 413:
        remedy = "Set CLI_CHAT_CONTEXT_WINDOW lower."
    elif "v1/responses" in words and not endpoint.url.path.endswith("/responses"):
        remedy = "Set CLI_CHAT_OPENAI_API=responses."
    elif status in (404, 405) or status < 400:
        remedy = f"Check the model's name, and {endpoint.url_variable} (asked: {endpoint})."
    else:
        remedy = "Check the model's name and settings."
    return RequestError(cause, remedy, detail, status=status, no_access=status == 402)


def raise_if_error(event: Any) -> None:
    """Raise if the event reports an error, as servers do inside an HTTP 200."""
    if not isinstance(event, dict):
        return
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        cause, text = "reported an error", json.dumps(event)
        detail, words = _message_in(event) or text, text.lower()
        raise _permanent_error(cause, detail, words) or RequestError(
            cause, detail=detail, transient=_mentions(words, _TRANSIENT)
        )


def _permanent_error(cause: str, detail: str, words: str) -> RequestError | None:
    """Return an error that no retry fixes, if it is one. OpenAI's spent quota is a 429."""
    if _mentions(words, _OUT_OF_CREDIT):
        remedy = "Check the account's credit and spending limit."
        return RequestError(cause, remedy, detail, no_access=True)
    if _mentions(words, _TOO_LONG):
        remedy = "Set CLI_CHAT_CONTEXT_WINDOW to the model's real window, or lower."
        return RequestError(cause, remedy, detail)
    if _mentions(words, _FILTERED):
        return RequestError(cause, "Reword the message.", detail)
    return None


def _mentions(text: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in text for phrase in phrases)


def _message_in(data: Any) -> str:
    while isinstance(data, dict):
        data = data.get("error") or data.get("message") or data.get("detail")
    return data if isinstance(data, str) else ""
