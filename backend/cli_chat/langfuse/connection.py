"""Requests to one Langfuse project. httpx and the SDK are slow to import, so they load on use."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypeVar
from urllib.parse import quote

import msgspec

from cli_chat.core.errors import LangfuseError
from cli_chat.langfuse.config import Config, StatusError

if TYPE_CHECKING:
    import httpx
    from langfuse.api import LangfuseAPI

T = TypeVar("T")

_MIN_VERSION = (4, 59)


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class _Projects:
    data: Annotated[list[Project], msgspec.Meta(min_length=1)]


@dataclass(frozen=True, slots=True)
class _Health:
    version: str


class Connection:
    """Sends requests, from any thread. Each may raise `LangfuseError`."""

    def __init__(self, config: Config, on_wait: Callable[[str], None]) -> None:
        self.config = config
        self.on_wait = on_wait
        self._lock = threading.Lock()
        self._clients: dict[bool, httpx.Client] = {}

    def client(self, *, bulk: bool) -> "httpx.Client":
        from cli_chat.langfuse.transport import open_client

        with self._lock:
            if bulk not in self._clients:
                self._clients[bulk] = open_client(self.config, self.on_wait, bulk=bulk)
            return self._clients[bulk]

    @contextmanager
    def api(self, *, bulk: bool = True) -> Iterator["LangfuseAPI"]:
        """Yield the SDK's API client, and turn its errors into ours."""
        from cli_chat.langfuse import sdk

        try:
            yield sdk.api.LangfuseAPI(
                base_url=self.config.url,
                x_langfuse_sdk_name="python",
                x_langfuse_sdk_version=sdk.version,
                httpx_client=self.client(bulk=bulk),
            )
        except (sdk.ApiError, ValueError):  # a reply that is not JSON, or does not fit its model
            raise self.config.bad_reply() from None

    def fetch(self, path: str, kind: type[T], /, **query: str) -> T:
        """GET and decode a reply without the SDK, whose import takes a second."""
        response = self.client(bulk=False).get(path, params=query)
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise self.config.bad_reply() from None

    @cached_property
    def project(self) -> Project:
        return self.fetch("projects", _Projects).data[0]

    @cached_property
    def version(self) -> str | None:
        """The server's version, or None if a proxy hides its health check."""
        with suppress(LangfuseError):
            if found := re.match(
                r"v?(\d{1,6}\.\d{1,6}[.\d]{0,7})", self.fetch("health", _Health).version
            ):
                return found[1]
        return None

    def require_supported_version(self) -> None:
        if self.version and tuple(map(int, self.version.split(".")[:2])) < _MIN_VERSION:
            cause = f"is version {self.version}, which refuses our scores and misreads metadata"
            remedy = f"Upgrade it to {'.'.join(map(str, _MIN_VERSION))} or newer."
            raise LangfuseError(self.config.explain(cause, remedy))

    @property
    def project_url(self) -> str:
        return f"{self.config.url}/project/{quote(self.project.id, safe='')}"

    def close(self) -> None:
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].close()


def unless_missing(request: Callable[[], T]) -> T | None:
    """Return the request's result, or None if Langfuse answers 404."""
    try:
        return request()
    except StatusError as error:
        if error.status != 404:
            raise
        return None
