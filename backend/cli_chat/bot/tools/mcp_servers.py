"""The tools of MCP servers. The connections last until the bot is closed."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import mcp_types as types
import orjson

from cli_chat.bot.bridge import Loop
from cli_chat.bot.tools.base import Caller, Start, Tool, ToolError
from cli_chat.bot.tools.launch import Launch
from cli_chat.bot.tools.mcp_connection import Connection
from cli_chat.core.messages import ToolSpec
from cli_chat.core.secrets import Redactor
from cli_chat.site.config import McpServer

# The SDK bounds each step of a shutdown. This is more than their sum.
_CLOSING_SECONDS = 10


class Servers:
    """Safe to share among threads."""

    def __init__(self) -> None:
        self._loop = Loop()
        self._connections: dict[object, Connection] = {}
        self._replaced: list[Connection] = []

    def load(
        self, name: str, server: McpServer, launch: Launch, redact: Redactor
    ) -> Future[list[Tool]]:
        return self._loop.start(self._load(name, server, launch, redact))

    def close(self) -> None:
        connections = [*self._connections.values(), *self._replaced]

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
        self, name: str, server: McpServer, launch: Launch, redact: Redactor
    ) -> list[Tool]:
        connection = await self._connection(name, launch)

        def bind(tool_name: str, arguments: dict[str, Any]) -> Start:
            call = partial(_call, connection, server, tool_name, arguments)
            return lambda caller: self._loop.start(call(caller))

        return [
            Tool(
                source=name,
                spec=ToolSpec(each.name, each.description or each.title or "", _schema(each)),
                read_only=server.trust_read_only and _is_read_only(each),
                timeout=launch.timeout,
                bind=partial(bind, each.name),
            )
            for each in await connection.tools(redact)
        ]

    async def _connection(self, name: str, launch: Launch) -> Connection:
        """An edit to site.toml replaces the connection."""
        key = launch.folder, name, launch.context_used
        known = self._connections.get(key)
        if known and known.launch == launch:
            return known
        connection = self._connections[key] = Connection(name, launch)
        if known:
            self._replaced.append(known)
            await known.close()
            self._replaced.remove(known)
        return connection


async def _call(
    connection: Connection, server: McpServer, name: str, arguments: dict[str, Any], caller: Caller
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
    """MCP allows an object with no `properties`, which OpenAI refuses."""
    return {"type": "object", "properties": {}} | tool.input_schema


def _is_read_only(tool: types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)
