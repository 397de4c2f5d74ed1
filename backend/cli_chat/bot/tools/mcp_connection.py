"""One connection to an MCP server, by the official SDK. All but `kill` runs on one event loop."""

import asyncio
import logging
import os
import signal
import sys
import time
from asyncio import wrap_future
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import anyio
import httpx2
import mcp_types as types
import psutil
from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from referencing import Registry

from cli_chat.bot.bridge import in_thread
from cli_chat.bot.tools.base import Caller, ToolError
from cli_chat.bot.tools.mcp_config import ServerSpec
from cli_chat.core import limits
from cli_chat.core.errors import describe
from cli_chat.core.events import Log, Progress
from cli_chat.core.prompter import Field, PromptCancelledError, Value
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import shorten

CONTEXT_KEY = "cli-chat/context"

# A server that took its whole time-out to fail must not cost as much in every turn.
_REST_AFTER_TIMEOUT_SECONDS = 120

_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)
logger = logging.getLogger(__name__)

# The SDK does not tell the id of the process that it starts, so we know ours by this variable.
_MARK = "CLI_CHAT_SERVER_ID"
_ATTEMPTS = 3


class McpConnection:
    """A connection to one MCP server, opened on first use and again if it has gone."""

    def __init__(self, name: str, spec: ServerSpec) -> None:
        self.spec = spec
        self._redact = Redactor(spec.secrets)
        self._process = None if spec.url else ServerProcess(name, spec, self._mask)
        self._lock = asyncio.Lock()
        self._client: Client | None = None
        self._holding: tuple[anyio.CancelScope, asyncio.Task[None]] | None = None
        self._callers: list[Caller] = []
        self._resting_until = 0.0
        self._refusal = ""
        self._last_used = time.monotonic()

    async def tools(self, redact: Redactor) -> list[types.Tool]:
        """List the server's tools anew, so that a changed list or a dead server shows."""
        self._redact = Redactor([*self._redact.secrets, *redact.secrets])
        self._last_used = time.monotonic()
        async with self._lock:
            with suppress(Exception):
                if self._client:
                    async with asyncio.timeout(self.spec.timeout):
                        return await _list_tools(self._client)
            await self.close()
            if time.monotonic() < self._resting_until:
                raise ToolError(self._explain(TimeoutError()))
            try:
                async with asyncio.timeout(self.spec.timeout):
                    return await _list_tools(await self._open())
            except Exception as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    self._resting_until = time.monotonic() + _REST_AFTER_TIMEOUT_SECONDS
                said = self._process and self._process.last_stderr()
                last_stderr = f" Its last words: {said}" if said else ""
                raise ToolError(self._explain(error) + last_stderr) from error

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
            self._last_used = time.monotonic()

    def is_idle(self) -> bool:
        unused_for = time.monotonic() - self._last_used
        return unused_for >= limits.MCP_IDLE_SECONDS and not (self._callers or self._lock.locked())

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
        """Keep the SDK's client open in one task, which must both enter and leave it."""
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
            """Keep a refusal's HTTP status, which the SDK's errors leave out."""
            if response.request.method == "POST":
                status = f"HTTP {response.status_code} {response.reason_phrase}"
                self._refusal = status if response.status_code > 400 else ""

        assert self.spec.url
        async with (
            httpx2.AsyncClient(
                headers=self.spec.headers,
                timeout=httpx2.Timeout(self.spec.timeout, read=None),
                event_hooks={"response": [note_refusal]},
            ) as http,
            streamable_http_client(
                self.spec.url, http_client=http, keep_open_on_network_error=True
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
        """Return the call that a question belongs to, or None if that is not certain.

        Before protocol 2026-07-28 a question names no call, and it must never go to a stranger.
        """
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
            return f"It did not answer in {self.spec.timeout:g} s."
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


class ServerProcess:
    """A local MCP server's process. Its standard error goes to the log only."""

    def __init__(self, name: str, spec: ServerSpec, mask: Callable[[str], str]) -> None:
        self._name, self._launch, self._mask = name, spec, mask
        self._group: int | None = None
        self._last_line: deque[str] = deque(maxlen=1)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        spec, mark = self._launch, os.urandom(8).hex()
        # A server that was installed beside us is found even if our environment is not active.
        path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        parameters = StdioServerParameters(
            command=os.path.expanduser(spec.command[0]),  # noqa: PTH111 (Path drops a leading ./)
            args=spec.command[1:],
            env={"PATH": path, **spec.env, _MARK: mark},
            cwd=spec.folder,
        )
        reading, writing = os.pipe()
        self._reader = in_thread(self._read_errors, reading)
        try:
            with os.fdopen(writing, "w") as errors:
                async with stdio_client(parameters, errors) as streams:
                    self._group = _marked_child(mark)
                    yield streams
        finally:
            self.kill()

    def last_stderr(self) -> str:
        """Return the ended server's last line on standard error, which usually says why."""
        with suppress(TimeoutError):
            self._reader.result(1)
        return "".join(self._last_line)

    def kill(self) -> None:
        """Kill the server's children too, which the SDK spares if the server exits by itself."""
        group, self._group = self._group, None
        if group and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)

    def _read_errors(self, pipe: int) -> None:
        with os.fdopen(pipe, encoding="utf-8", errors="replace") as file:
            lines = iter(lambda: file.readline(limits.LINE_BYTES), "")
            for number, line in enumerate(filter(str.strip, lines)):
                self._last_line.append(shorten(self._mask(line), 300))
                if number < limits.TOOL_LOG_LINES:
                    logger.debug("%s: %s", self._name, self._last_line[0])


def _marked_child(mark: str) -> int | None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get(_MARK) == mark:
                return child.pid
    return None


async def elicit(caller: Caller, params: types.ElicitRequestFormParams) -> types.ElicitResult:
    try:
        content = await _ask(caller, params.message, params.requested_schema)
    except PromptCancelledError:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="decline" if content is None else "accept", content=content)


async def _ask(caller: Caller, message: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    properties = schema.get("properties") or {}
    if not properties:
        return {} if await wrap_future(caller.choose(message, ["Yes", "No"])) == 0 else None
    fields = [
        field
        for name, rules in properties.items()
        for field in _fields(name, rules, required=name in schema.get("required", []))
    ]
    # With an empty registry, a `$ref` in the server's schema is never fetched.
    validator = Draft202012Validator(schema, format_checker=FormatChecker(), registry=Registry())
    question = message
    for _ in range(_ATTEMPTS):
        if (values := await wrap_future(caller.fill(question, fields))) is None:
            return None
        content = dict(_content(properties, values))
        if (problem := best_match(validator.iter_errors(content))) is None:
            return content
        question = f"{message} ({': '.join([*map(str, problem.path), problem.message])})"
    raise PromptCancelledError("The form was not filled in as the server asks.")


def _fields(name: str, rules: dict[str, Any], *, required: bool) -> Iterator[Field]:
    """Yield a form's fields. A choice of several becomes a yes or no for each option."""
    label = ": ".join(filter(None, [rules.get("title") or name, rules.get("description")]))
    default = rules.get("default")
    if rules.get("type") == "array":
        for title, value in _options(rules.get("items", {})).items():
            chosen = value in (default or [])
            yield Field(f"{name}.{value}", f"{label}: {title}", "boolean", default=chosen)
    elif options := _options(rules):
        default = next((title for title, value in options.items() if value == default), None)
        yield Field(name, label, "string", list(options), required, default)
    else:
        yield Field(name, label, rules.get("type", "string"), [], required, default)


def _content(properties: dict[str, Any], values: dict[str, Value]) -> Iterator[tuple[str, Any]]:
    for name, rules in properties.items():
        if rules.get("type") == "array":
            options = _options(rules.get("items", {})).values()
            yield name, [value for value in options if values.get(f"{name}.{value}")]
        elif name in values:
            yield name, _options(rules).get(str(values[name]), values[name])


def _options(rules: dict[str, Any]) -> dict[str, Any]:
    """Return the values to choose from, keyed by what the user is shown."""
    values = rules.get("enum", [])
    titled = [each for each in rules.get("oneOf") or rules.get("anyOf") or [] if "const" in each]
    return {
        **dict(zip(map(str, rules.get("enumNames") or values), values, strict=False)),
        **{str(each.get("title", each["const"])): each["const"] for each in titled},
    }
