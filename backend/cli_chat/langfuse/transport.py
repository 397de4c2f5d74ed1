"""The transport under every request to Langfuse, the SDK's too: deadlines, retries, errors."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress

import httpx
import orjson

from cli_chat.core import http, limits
from cli_chat.core.errors import LangfuseError, UsageError
from cli_chat.core.http_client import new_client
from cli_chat.langfuse.config import Config, StatusError, WrongKeysError

log = logging.getLogger(__name__)

_RETRIES = 2
# Langfuse Cloud counts requests by the minute.
_RATE_LIMIT_SECONDS = 65


def open_client(config: Config, on_wait: Callable[[str], None], *, bulk: bool) -> httpx.Client:
    """Return a client whose calls end within the timeout, or if `bulk` outlast a rate limit."""
    return httpx.Client(
        base_url=f"{config.url}/api/public",
        headers={"Authorization": f"Basic {config.credentials}"},
        timeout=config.timeout,
        transport=_Transport(config, on_wait, _RATE_LIMIT_SECONDS if bulk else 0),
    )


class _Transport(httpx.BaseTransport):
    def __init__(self, config: Config, on_wait: Callable[[str], None], max_wait: float) -> None:
        self._config = config
        self._on_wait = on_wait
        self._max_wait = max_wait
        try:
            self._client = new_client(httpx.Client, {}, tls=config.url.startswith("https"))
        except UsageError as error:
            raise LangfuseError(config.explain("cannot be reached", str(error))) from None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        deadline = time.monotonic() + self._config.timeout + self._max_wait
        for retry in range(1, _RETRIES + 1):
            try:
                return self._attempt(request, deadline)
            except StatusError as error:
                wait = http.retry_delay(retry, error.retry_after)
                if not _may_retry(request, error) or time.monotonic() + wait > deadline:
                    raise
                self._on_wait(f"Langfuse answered HTTP {error.status}. Retrying in {wait:.2g} s")
                time.sleep(wait)
        return self._attempt(request, deadline)

    def close(self) -> None:
        self._client.close()

    def _attempt(self, request: httpx.Request, deadline: float) -> httpx.Response:
        """Send once, on a thread: httpx's timeout covers neither DNS nor a slow body."""
        config = self._config
        outcome: Future[httpx.Response] = Future()

        def send() -> None:
            try:
                outcome.set_result(self._send(request))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            response = outcome.result(min(deadline - time.monotonic(), config.timeout))
        except (TimeoutError, httpx.TimeoutException):
            cause = f"timed out after {config.timeout:g} s"
            remedy = "Try again, or raise LANGFUSE_TIMEOUT."
            raise LangfuseError(config.explain(cause, remedy)) from None
        except (httpx.HTTPError, UnicodeError) as error:
            remedy = http.connection_remedy(error, "LANGFUSE_BASE_URL")
            raise LangfuseError(config.explain("cannot be reached", remedy, str(error))) from None
        status = response.status_code
        log.debug("%s %s: %d", request.method, request.url.path, status)
        if not response.is_success:
            kind = WrongKeysError if status in (401, 403) else StatusError
            raise kind(config, status, _error_text(response), http.retry_after(response.headers))
        if _is_html(response):
            raise config.bad_reply("a web page, not an API's reply")
        return response

    def _send(self, request: httpx.Request) -> httpx.Response:
        with closing(self._client.send(request, stream=True)) as response:
            content = http.read_up_to(limits.LANGFUSE_REPLY_BYTES, response.iter_bytes())
        if len(content) > limits.LANGFUSE_REPLY_BYTES:
            raise self._config.bad_reply(f"more than {limits.LANGFUSE_REPLY_BYTES:,} bytes")
        response.headers.pop("Content-Encoding", None)
        return httpx.Response(response.status_code, headers=response.headers, content=content)


def _may_retry(request: httpx.Request, error: StatusError) -> bool:
    """True for a passing error, unless the work may be done and a repeat would double it."""
    adds = request.method == "POST" and request.url.path.endswith(("/traces", "/prompts"))
    return error.transient and not (adds and error.status in (500, 502, 504))


def _is_html(response: httpx.Response) -> bool:
    return "html" in response.headers.get("Content-Type", "")


def _error_text(response: httpx.Response) -> str:
    if response.has_redirect_location:
        return f"moved to {response.headers['Location']}"
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        body = orjson.loads(response.content)
        details = body.get("error") if response.status_code == 400 and "message" in body else None
        return f"{body['message']} {details or ''}"
    return "" if _is_html(response) else response.text
