"""A model's server as its callers see it: connected on first use, retried, its errors made safe."""

import logging
import random
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Progress
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, shorten
from cli_chat.models.endpoints import Endpoint
from cli_chat.models.failures import RequestError

if TYPE_CHECKING:
    from cli_chat.models.transport import Transport

T = TypeVar("T")

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 60
_LONGEST_TIMEOUT_SECONDS = 86_400
_DETAIL_CHARACTERS = 300


class Server:
    def __init__(self, model_name: str, endpoint: Endpoint, settings: Settings) -> None:
        self._model_name = model_name
        self._endpoint = endpoint
        self._redact = settings.redact
        self._timeout = min(settings.number("CLI_CHAT_TIMEOUT", 120), _LONGEST_TIMEOUT_SECONDS)
        self._retries = int(settings.number("CLI_CHAT_RETRIES", 2))
        self._transport: Transport | None = None
        self._lock = threading.Lock()

    def call(
        self, attempt: Callable[["Transport"], Generator[T, None, None]]
    ) -> Generator[T | Progress, None, None]:
        """What `attempt` yields. It is run again after passing trouble, unless it has yielded."""
        for retry in count(1):
            has_begun = False
            log.debug("POST %s, attempt %d", self._endpoint, retry)
            try:
                with closing(attempt(self._connect())) as output:
                    for item in output:
                        has_begun = True
                        yield item
                return
            except RequestError as error:
                failure = error
            # Raised out here so that the unmasked error is not kept as its context.
            if has_begun or not failure.transient or retry > self._retries:
                raise ModelError(f"{self._explain(failure)}. {failure.remedy}")
            wait = _backoff(retry) if failure.retry_after is None else failure.retry_after
            if wait > _LONGEST_WAIT_SECONDS:
                raise ModelError(
                    f"{self._explain(failure)}. Its Retry-After of {wait:,.0f} s is too long "
                    "to wait for. Try again then."
                )
            plan = f"Retry {retry} of {self._retries} in {wait:.1f} s"
            yield Progress(f"{self._explain(failure)}. {plan}")
            time.sleep(wait)

    def close(self) -> None:
        with self._lock:
            if self._transport:
                self._transport.close()
            self._transport = None

    def _connect(self) -> "Transport":
        from cli_chat.models.transport import Transport

        with self._lock:
            self._transport = self._transport or Transport(self._endpoint, self._timeout or None)
            return self._transport

    def _explain(self, failure: RequestError) -> str:
        # Masked before it is shortened, which could leave half a key.
        detail = self._endpoint.redact(self._redact(failure.detail))
        detail = printable(shorten(detail, _DETAIL_CHARACTERS)).rstrip(".")
        summary = self._redact(f"{self._model_name} {failure.cause}")
        return f"{summary}: {detail}" if detail else summary


def _backoff(retry: int) -> float:
    """0.5 s doubling up to 8 s, less a random quarter so that threads do not return together."""
    return 0.5 * 2.0 ** min(retry - 1, 4) * random.uniform(0.75, 1)
