"""Requests to the agent, with all that can go wrong said in one line."""

import logging
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from acp import RequestError
from acp.connection import Connection, MethodHandler
from pydantic import ValidationError

from cli_chat.bot.bridge import Loop
from cli_chat.bot.outside.acp.process import AgentProcess
from cli_chat.core.errors import BotError
from cli_chat.core.settings import Settings
from cli_chat.core.text import shorten

T = TypeVar("T")


# Else Python prints the SDK's tracebacks, of failures that reach the user as one line from us.
logging.getLogger("acp").addHandler(logging.NullHandler())

MAX_TIMEOUT_SECONDS = 86_400


class AgentRefusedError(BotError):
    """The agent answered a request with an error."""


class SignInError(BotError):
    """The agent requires authentication first."""


class AgentConnection:
    def __init__(self, process: AgentProcess, loop: Loop, settings: Settings) -> None:
        self.loop = loop
        self.silence_seconds = _timeout(settings, 120)
        self._reply_seconds = _timeout(settings, 30)
        self._process = process

    @property
    def is_alive(self) -> bool:
        return self._process.is_heard

    def listen(self, handler: MethodHandler) -> None:
        async def connect() -> Connection:
            return Connection(handler, self._process)

        self._connection = self.loop.run(connect())

    async def request(self, method: str, **params: object) -> Any:
        try:
            return await self._connection.send_request(method, params)
        except RequestError as error:
            raise _refusal(method, error) from error
        except ConnectionError as error:
            fate = await self._process.fate()
            remedy = "Check that it is an ACP agent" if method == "initialize" else "Try again"
            raise BotError(
                f"The agent {fate} before it answered {method}.{self._process.last_words()} "
                f"{remedy}; --debug shows what it wrote."
            ) from error

    async def notify(self, method: str, **params: object) -> None:
        await self._connection.send_notification(method, params)

    def wait(self, work: Awaitable[T], what: str, timeout: float | None = None) -> T:
        """Wait for a result, on any thread but the loop's. `what` names the request in errors."""
        timeout = timeout or self._reply_seconds
        try:
            with self.reading(what):
                return self.loop.run(work, timeout)
        except TimeoutError:
            raise self.silent(f"did not answer {what} in {timeout:g} s") from None

    def call(self, method: str, **params: object) -> Any:
        return self.wait(self.request(method, **params), method)

    @contextmanager
    def reading(self, method: str) -> Iterator[None]:
        """Report an answer that does not fit the protocol's schema as the agent's error."""
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "result"
            raise BotError(
                f"The agent's answer to {method} is not valid ACP ({place}: {first['msg']}). "
                "Update the agent, or cli-chat."
            ) from error

    def silent(self, how: str) -> BotError:
        return BotError(
            f"The agent {how}.{self._process.last_words()} Check it, or raise CLI_CHAT_TIMEOUT."
        )

    def close(self) -> None:
        self.loop.run(self._connection.close())
        self.loop.close()


def _refusal(method: str, error: RequestError) -> BotError:
    detail = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
    reason = shorten(f"{error} ({detail})" if detail else str(error), 300).rstrip(".")
    kind = SignInError if error.code == RequestError.auth_required().code else AgentRefusedError
    return kind(f"The agent failed at {method}: {reason}.")


def _timeout(settings: Settings, default: float) -> float:
    seconds = settings.number("CLI_CHAT_TIMEOUT", default)
    return min(seconds or MAX_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS)
