"""Calling a model's server over HTTP, with time-outs and retries."""

import json
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from cli_chat.core import http, limits
from cli_chat.core.errors import ModelAccessError, ModelError
from cli_chat.core.events import Progress
from cli_chat.core.messages import Message, ReplyDetails, ToolSpec, Usage
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, shorten, well_formed
from cli_chat.models import sse
from cli_chat.models.base import Delta
from cli_chat.models.endpoints import Endpoint, may_have_price, token_limits
from cli_chat.models.errors import RequestError, raise_if_error, status_error
from cli_chat.models.protocol import WireProtocol, assemble
from cli_chat.models.rate_limit import RateLimiter, RetryBudget, Slot
from cli_chat.models.silence import limit_silence
from cli_chat.models.tool_schemas import flattened

if TYPE_CHECKING:
    from cli_chat.models.connections import Connections, Reply

T = TypeVar("T")

log = logging.getLogger(__name__)

# An import that began sooner would compete with the request for the interpreter.
_SENDING_SECONDS = 0.1
_DETAIL_CHARACTERS = 300
_MAX_AMENDMENTS = 4
_MAX_REJECTIONS = 64
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
# An event for each character of the longest reply: any more are empty ones.
_MAX_EVENTS = limits.REPLY_CHARACTERS


class Patience(Struct, frozen=True):
    """How long a call may be silent, and so the time by which its last attempt must begin."""

    seconds: float
    deadline: float


class RemoteModel:
    """A `Model` made of a wire protocol and an endpoint."""

    def __init__(
        self, name: str, protocol: WireProtocol, endpoint: Endpoint, settings: Settings
    ) -> None:
        self._protocol = protocol
        self._endpoint = endpoint
        self._has_asked = False
        self._client = ModelClient(name, endpoint, settings)
        self._tokens = token_limits(protocol.model, endpoint, settings)
        self._rejections: tuple[str, ...] = ()
        """Errors that an amendment fixed. Later requests are amended before they are sent."""
        self.name = name
        self.context_window = self._tokens.context_window
        self.reply_tokens = self._tokens.reply_tokens

    def today(self, real: date) -> date:
        return real

    def prepare(self) -> None:
        self._client.prepare()

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        max_silence: float | None = None,
    ) -> Generator[Delta, None, None]:
        messages = [
            replace(each, reasoning=None)
            if each.reasoning and each.reasoning.model != self.name
            else each
            for each in messages
        ]
        request = self._protocol.request(messages, list(map(flattened, tools)), self._tokens)
        patience = Patience(max_silence, time.monotonic() + max_silence) if max_silence else None
        reply = self._client.with_retries(lambda: self._send(request, patience), patience)
        return self._priced(limit_silence(reply, max_silence, self.name) if max_silence else reply)

    def close(self) -> None:
        self._client.close()

    def _priced(self, reply: Generator[Delta, None, None]) -> Generator[Delta, None, None]:
        """Add the cost to the reply's details. The price list loads while the server thinks."""
        model, usage = self._protocol.model, None
        if not self._has_asked and may_have_price(model, self._endpoint):
            loading = threading.Timer(_SENDING_SECONDS, import_module, ["cli_chat.models.prices"])
            loading.start()
        self._has_asked = True
        with closing(reply):
            for delta in reply:
                if isinstance(delta, Usage):
                    usage = delta
                elif usage and isinstance(delta, ReplyDetails):
                    delta = replace(delta, cost=self._cost(usage, delta))
                yield delta

    def _cost(self, usage: Usage, details: ReplyDetails) -> float | None:
        model = self._protocol.model
        if not any(may_have_price(name, self._endpoint) for name in (model, details.model or "")):
            return None
        from cli_chat.models.prices import cost

        return cost(model, str(self._endpoint), usage, details)

    def _send(
        self, request: dict[str, Any], patience: Patience | None
    ) -> Generator[Delta, None, None]:
        for rejection in self._rejections:
            request = self._protocol.amend(request, rejection) or request
        for amendments in count():
            try:
                with closing(self._client.events(request, patience)) as events:
                    yield from assemble(self._protocol.read(events), self.name)
                return
            except RequestError as error:
                amended = error.status in (400, 422) and self._protocol.amend(request, error.detail)
                if not amended or amendments == _MAX_AMENDMENTS:
                    raise
                log.debug("Amending the request after HTTP %d", error.status)
                request = amended
                self._rejections = (*self._rejections, error.detail)[-_MAX_REJECTIONS:]


class ModelClient:
    """One endpoint's pool of connections, which is opened on first use and shared by threads."""

    def __init__(self, model_name: str, endpoint: Endpoint, settings: Settings) -> None:
        self._model_name = model_name
        self._endpoint = endpoint
        self._redact = settings.redact
        self._timeout = min(settings.number("CLI_CHAT_TIMEOUT", 120), limits.WAIT_SECONDS) or None
        self._retries = int(settings.number("CLI_CHAT_RETRIES", 2))
        self._limiter = RateLimiter()
        self._opening = threading.Lock()
        self._connections: Connections | None = None

    def prepare(self) -> None:
        self._open().prepare()

    def with_retries(
        self, attempt: Callable[[], Generator[T, None, None]], patience: Patience | None = None
    ) -> Generator[T | Progress, None, None]:
        """Yield from `attempt`, and run it again after a transient error unless it has yielded."""
        retries = RetryBudget(self._retries, self._limiter)
        while True:
            has_begun = False
            log.debug("POST %s", self._endpoint)
            try:
                with closing(attempt()) as output:
                    for item in output:
                        has_begun = True
                        yield item
                return
            except RequestError as error:
                failure = error
            # Raised out here so that the unmasked error is not kept as its context.
            cause = self._explain(failure)
            if has_begun or not failure.transient:
                kind = ModelAccessError if failure.no_access else ModelError
                raise kind(f"{cause}. {failure.remedy}")
            wait = retries.spend(failure, cause)
            if patience and time.monotonic() + wait >= patience.deadline:
                raise ModelError(f"{cause}. {failure.remedy}")
            yield Progress(f"{cause}. Retry {retries.used} of {self._retries} in {wait:.1f} s")
            time.sleep(wait)

    def events(
        self, body: dict[str, Any], patience: Patience | None = None
    ) -> Generator[Any, None, None]:
        """Post the body, and yield the reply's events up to the one that ends it."""
        timeout = self._timeout_within(patience)
        with self._post(body, patience) as response:
            last_event_at = time.monotonic()

            def read() -> Iterator[bytes]:
                for chunk in response.chunks:
                    # Keep-alive comments and pings reset the read time-out, but are not a reply.
                    if timeout and time.monotonic() - last_event_at > timeout:
                        raise self._timeout_error(timeout)
                    yield chunk

            for number, event in enumerate(sse.read_events(read())):
                if number > _MAX_EVENTS:
                    raise RequestError("sent a stream that does not end")
                raise_if_error(event)
                kind = event.get("type") if isinstance(event, dict) else None
                if kind not in ("ping", "keepalive"):
                    yield event
                    last_event_at = time.monotonic()
                if event == sse.DONE or kind in _LAST_EVENTS:
                    response.drain()
                    return

    def fetch(self, body: dict[str, Any]) -> Any:
        """Post the body, and return a reply that is not streamed."""
        with self._post(body) as response:
            content = http.read_up_to(limits.EMBEDDINGS_REPLY_BYTES, response.chunks)
        if len(content) > limits.EMBEDDINGS_REPLY_BYTES:
            cause = f"sent more than {limits.EMBEDDINGS_REPLY_BYTES:,} bytes"
            raise RequestError(cause, f"Check {self._endpoint.url_variable}.")
        reply = sse.parse(content)
        raise_if_error(reply)
        return reply

    def close(self) -> None:
        if self._connections:
            self._connections.close()

    def _open(self) -> "Connections":
        # Imported late, when another thread is already loading the embedding model.
        from cli_chat.models.connections import Connections

        with self._opening:
            self._connections = self._connections or Connections(self._endpoint)
            return self._connections

    @contextmanager
    def _post(self, body: dict[str, Any], patience: Patience | None = None) -> Iterator["Reply"]:
        content = well_formed(json.dumps(body, ensure_ascii=False)).encode()
        seconds = self._timeout_within(patience)
        slot = self._limiter.acquire(patience.deadline if patience else None)
        try:
            with self._open().post(content, seconds) as response:
                if not 200 <= response.status < 300:
                    raise self._status_error(response, slot)
                self._limiter.on_accepted(slot)
                yield response
        except TimeoutError as error:
            raise self._timeout_error(seconds) from error

    def _status_error(self, response: "Reply", slot: Slot) -> RequestError:
        body, headers = response.error_text(), response.headers
        if response.status < 400 and "location" in headers:
            body = f"moved to {headers['location']}"
        error = status_error(response.status, body, self._endpoint)
        error.retry_after = http.retry_after(headers)
        if headers.get("x-should-retry") == "false":
            error.transient = False
        is_short = (error.retry_after or 0) <= http.MAX_RETRY_SECONDS
        if error.status == 429 and error.transient and is_short:
            error.retry_after = self._limiter.on_refused(slot, error.retry_after)
        return error

    def _timeout_within(self, patience: Patience | None) -> float | None:
        if patience is None:
            return self._timeout
        return min(self._timeout or patience.seconds, patience.seconds)

    def _timeout_error(self, seconds: float | None) -> RequestError:
        """Return an error that is not retried: the server may still be working, and charging."""
        is_setting = seconds == self._timeout
        remedy = "Try again, or raise CLI_CHAT_TIMEOUT." if is_setting else "Try again."
        return RequestError(f"timed out after {seconds:g} s of silence", remedy)

    def _explain(self, failure: RequestError) -> str:
        # Masked before it is shortened, which could leave half a key.
        detail = self._endpoint.redact(self._redact(failure.detail))
        detail = printable(shorten(detail, _DETAIL_CHARACTERS)).rstrip(".")
        summary = self._redact(f"{self._model_name} {failure.cause}")
        return f"{summary}: {detail}" if detail else summary
