"""The tools of MCP servers. A connection is shared by turns, and closed when idle."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import mcp_types as types
import orjson

from cli_chat.bot.bridge import Loop
from cli_chat.bot.tools.base import Caller, Start, Tool, ToolError
from cli_chat.bot.tools.mcp_config import ServerSpec
from cli_chat.bot.tools.mcp_connection import McpConnection
from cli_chat.core import limits
from cli_chat.core.messages import ToolSpec
from cli_chat.core.secrets import Redactor
from cli_chat.site.config import McpServer

# The SDK bounds each step of a shutdown. This is more than their sum.
_CLOSING_SECONDS = 10


class McpServers:
    """The connections to the sites' MCP servers. It is safe to share among threads."""

    def __init__(self) -> None:
        self._loop = Loop()
        self._connections: dict[object, McpConnection] = {}
        self._closing: list[McpConnection] = []
        self._loop.start(self._close_idle())

    def load(
        self, name: str, server: McpServer, spec: ServerSpec, redact: Redactor
    ) -> Future[list[Tool]]:
        return self._loop.start(self._load(name, server, spec, redact))

    def close(self) -> None:
        connections = [*self._connections.values(), *self._closing]

        async def close_all() -> None:
            await asyncio.gather(*(each.close() for each in connections))

        try:
            with suppress(TimeoutError):
                self._loop.run(close_all(), _CLOSING_SECONDS)
        finally:  # also after a second Ctrl-C
            for connection in connections:
                connection.kill()
            self._loop.close(patience=1)

    async def _load(
        self, name: str, server: McpServer, spec: ServerSpec, redact: Redactor
    ) -> list[Tool]:
        async def call(tool_name: str, arguments: dict[str, Any], caller: Caller) -> str:
            current = await self._connection(name, spec)
            if current is not connection:  # closed as idle, while the turn waited for its user
                await current.tools(redact)
            return await _call(current, server, tool_name, arguments, caller)

        def bind(tool_name: str, arguments: dict[str, Any]) -> Start:
            return lambda caller: self._loop.start(call(tool_name, arguments, caller))

        connection = await self._connection(name, spec)

        return [
            Tool(
                source=name,
                spec=ToolSpec(each.name, each.description or each.title or "", _schema(each)),
                read_only=server.trust_read_only and _is_read_only(each),
                timeout=spec.timeout,
                bind=partial(bind, each.name),
            )
            for each in await connection.tools(redact)
        ]

    async def _connection(self, name: str, spec: ServerSpec) -> McpConnection:
        """Return the server's connection. An edit to site.toml replaces it."""
        key = spec.folder, name, spec.context_used
        known = self._connections.get(key)
        if known and known.spec == spec:
            return known
        connection = self._connections[key] = McpConnection(name, spec)
        if known:
            await self._retire(known)
        return connection

    async def _close_idle(self) -> None:
        """Close idle connections, since each visitor's context may have its own process."""
        while True:
            await asyncio.sleep(limits.MCP_IDLE_SECONDS / 10)
            idle = [key for key, each in self._connections.items() if each.is_idle()]
            await asyncio.gather(*(self._retire(self._connections.pop(key)) for key in idle))

    async def _retire(self, connection: McpConnection) -> None:
        self._closing.append(connection)
        await connection.close()
        self._closing.remove(connection)


async def _call(
    connection: McpConnection,
    server: McpServer,
    name: str,
    arguments: dict[str, Any],
    caller: Caller,
) -> str:
    given = caller.request.context
    context = {key: given[key] for key in given if server.context is None or key in server.context}
    result = await connection.call(name, arguments, context, caller)
    text = "\n".join(map(_as_text, result.content))
    if not text and result.structured_content is not None:
        text = orjson.dumps(result.structured_content).decode()
    if result.is_error:
        raise ToolError(text or "It failed, and did not say why.")
    return text


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[{block.type} left out: only text reaches the model]"


def _schema(tool: types.Tool) -> dict[str, Any]:
    """Return the tool's schema with `properties`, which OpenAI requires and MCP does not."""
    return {"type": "object", "properties": {}} | tool.input_schema


def _is_read_only(tool: types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)
