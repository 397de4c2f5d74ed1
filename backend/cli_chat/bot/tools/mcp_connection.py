"""One connection to an MCP server, by the official SDK. All but `kill` runs on one event loop."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any, cast

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from cli_chat.bot.tools.base import Caller, ToolError
from cli_chat.bot.tools.elicitation import elicit
from cli_chat.bot.tools.launch import Launch
from cli_chat.bot.tools.mcp_process import ServerProcess
from cli_chat.core import limits
from cli_chat.core.errors import describe
from cli_chat.core.events import Log, Progress
from cli_chat.core.secrets import Redactor

CONTEXT_KEY = "cli-chat/context"

# A server that took its whole time-out to fail must not cost as much in every turn.
_REST_AFTER_TIMEOUT_SECONDS = 120

_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


class Connection:
    """Opened when first needed, and again if the server has gone."""

    def __init__(self, name: str, launch: Launch) -> None:
        self.launch = launch
        self._redact = Redactor(launch.secrets)
        self._process = None if launch.url else ServerProcess(name, launch, self._mask)
        self._lock = asyncio.Lock()
        self._client: Client | None = None
        self._holding: tuple[anyio.CancelScope, asyncio.Task[None]] | None = None
        self._callers: list[Caller] = []
        self._resting_until = 0.0
        self._refusal = ""

    async def tools(self, redact: Redactor) -> list[types.Tool]:
        """Listed anew each time, so a changed list and a dead server both show."""
        self._redact = Redactor([*self._redact.secrets, *redact.secrets])
        async with self._lock:
            with suppress(Exception):
                if self._client:
                    async with asyncio.timeout(self.launch.timeout):
                        return await _list_tools(self._client)
            await self.close()
            if time.monotonic() < self._resting_until:
                raise ToolError(self._explain(TimeoutError()))
            try:
                async with asyncio.timeout(self.launch.timeout):
                    return await _list_tools(await self._open())
            except Exception as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    self._resting_until = time.monotonic() + _REST_AFTER_TIMEOUT_SECONDS
                said = self._process and self._process.last_words()
                last_words = f" Its last words: {said}" if said else ""
                raise ToolError(self._explain(error) + last_words) from error

    async def call(
        self, name: str, arguments: dict[str, Any], context: dict[str, str], caller: Caller
    ) -> types.CallToolResult:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            done = round(100 * progress / total) if total else None
            caller.send(Progress(message or name, done, 100))

        if self._client is None:
            raise ToolError("The connection to its server has closed.")
        meta = cast(types.RequestParamsMeta, {CONTEXT_KEY: context}) if context else None
        _caller.set(caller)
        self._callers.append(caller)
        try:
            return await self._client.call_tool(name, arguments, None, progress, meta=meta)
        except Exception as error:
            raise ToolError(self._explain(error)) from error
        finally:
            self._callers.remove(caller)

    async def close(self) -> None:
        if self._holding:
            scope, task = self._holding
            scope.cancel()  # not the task: that would cut short the SDK's orderly shutdown
            await asyncio.wait([task])
        self._holding = self._client = None

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    async def _open(self) -> Client:
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        scope = anyio.CancelScope()
        self._holding = scope, asyncio.create_task(self._hold(scope, opened))
        self._client = await opened
        return self._client

    async def _hold(self, scope: anyio.CancelScope, opened: asyncio.Future[Client]) -> None:
        """The SDK's client must be entered and left by one task."""
        client = Client(
            self._process.streams() if self._process else self._http_streams(),
            client_info=types.Implementation(name="cli-chat", version=version("cli-chat")),
            elicitation_callback=self._on_question,
            elicitation_capabilities=types.ElicitationCapability(
                form=types.FormElicitationCapability()
            ),
            logging_callback=self._on_log,
            log_level="info",
            cache=None,
        )
        try:
            with scope:
                async with client:
                    if not opened.done():
                        opened.set_result(client)
                    await anyio.sleep_forever()
        except Exception as error:
            if not opened.done():
                opened.set_exception(error)
        finally:
            if not opened.done():
                opened.set_exception(ToolError("It was closed while it started."))

    @asynccontextmanager
    async def _http_streams(self) -> AsyncIterator[Any]:
        async def note_refusal(response: httpx2.Response) -> None:
            """The SDK's errors leave out the status, which is what tells a bad key or address."""
            if response.request.method == "POST":
                status = f"HTTP {response.status_code} {response.reason_phrase}"
                self._refusal = status if response.status_code > 400 else ""

        assert self.launch.url
        async with (
            httpx2.AsyncClient(
                headers=self.launch.headers,
                timeout=httpx2.Timeout(self.launch.timeout, read=None),
                event_hooks={"response": [note_refusal]},
            ) as http,
            streamable_http_client(
                self.launch.url, http_client=http, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _on_question(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        caller = self._current_caller()
        if caller is None or not isinstance(params, types.ElicitRequestFormParams):
            return types.ElicitResult(action="cancel")
        return await elicit(caller, params)

    async def _on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        if caller := self._current_caller():
            caller.send(Log(str(params.data), params.level))

    def _current_caller(self) -> Caller | None:
        """Before protocol 2026-07-28 a question names no call. It must never go to a stranger."""
        if caller := _caller.get():
            return caller
        turns = {id(each.relay) for each in self._callers}
        return self._callers[0] if len(turns) == 1 else None

    def _mask(self, text: str) -> str:
        return self._redact.mask(text)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"It did not answer in {self.launch.timeout:g} s."
        if self._refusal:
            return f"It answered {self._refusal}."
        if isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        text = error.message if isinstance(error, MCPError) else describe(error)
        return self._mask(f"{text.rstrip('.')}.")


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    if client.server_capabilities.tools is None:
        raise ToolError("It offers no tools.")
    for _ in range(limits.SERVER_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > limits.SERVER_TOOLS:
            break
        if (cursor := page.next_cursor) is None:
            return tools
    raise ToolError(f"It lists more than {limits.SERVER_TOOLS:,} tools or pages.")
