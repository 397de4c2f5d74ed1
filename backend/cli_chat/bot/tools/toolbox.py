"""Gathering the tools that a turn is offered."""

import re
import threading
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import Future, wait
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cli_chat.bot.base import Request
from cli_chat.bot.permissions import PermissionGate
from cli_chat.bot.tools.base import Tool, ToolError
from cli_chat.bot.tools.functions import Functions
from cli_chat.bot.tools.mcp_config import read_server_spec
from cli_chat.bot.tools.runner import ToolRunner
from cli_chat.core.context import secret_values
from cli_chat.core.errors import describe, missing_extra, suggest
from cli_chat.core.events import Event, FilesRead, Notice, Progress
from cli_chat.core.secrets import Redactor
from cli_chat.core.settings import Settings
from cli_chat.site.site import ToolSources

if TYPE_CHECKING:
    from cli_chat.bot.tools.mcp_servers import McpServers

# What both model protocols accept as a tool's name.
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_NAME_LENGTH = 64
_SECONDS_UNNOTICED = 0.2


class Toolbox:
    """Loads the tools of one bot. It is safe to share among threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._gate = PermissionGate()
        self._functions = Functions()
        self._lock = threading.Lock()
        self._servers: McpServers | None = None

    def open(
        self, request: Request, sources: ToolSources
    ) -> Generator[Event, None, ToolRunner | None]:
        """Return a runner of the turn's tools, or None if none loads. Each failure is a notice."""
        site = request.site
        secrets = [*self._settings.redact.secrets, *secret_values(request.context)]
        loading = {name: self._start_loading(name, request, secrets) for name in sources.servers}
        redact, tools = Redactor(secrets), []
        for skill, path in sources.files.items():
            yield FilesRead(site.digests(path))
            tools += yield from self._functions.load(skill, path, site.config.tool_timeout)
        for name, future in loading.items():
            if not wait([future], _SECONDS_UNNOTICED).done:
                yield Progress(f"Reaching the MCP server {name}")
            try:
                listed = future.result()
            except ToolError as error:
                yield Notice(redact(f"The MCP server {name} did not load. {describe(error)}"))
            else:
                tools += yield from _chosen(name, listed, sources.servers[name])
        return ToolRunner(request, _by_unique_name(tools), self._gate, redact) if tools else None

    def close(self) -> None:
        try:
            if self._servers:
                self._servers.close()
        finally:
            self._functions.close()

    def _start_loading(self, name: str, request: Request, secrets: list[str]) -> Future[list[Tool]]:
        """Start loading a server's tools in the background, and add its `secrets`."""
        servers = request.site.config.mcp
        try:
            if name not in servers:
                raise ToolError(f"site.toml has no [mcp.{name}]. {suggest(name, servers)}")
            spec = read_server_spec(name, request, self._settings)
            secrets += spec.secrets
            return self._open_servers().load(name, servers[name], spec, Redactor(secrets))
        except ToolError as error:
            failed: Future[list[Tool]] = Future()
            failed.set_exception(error)
            return failed

    def _open_servers(self) -> "McpServers":
        if find_spec("mcp") is None:
            raise ToolError(missing_extra("mcp"))
        from cli_chat.bot.tools.mcp_servers import McpServers

        with self._lock:
            self._servers = self._servers or McpServers()
            return self._servers


def _chosen(
    server: str, listed: Sequence[Tool], patterns: Sequence[str]
) -> Generator[Event, None, list[Tool]]:
    names = [tool.spec.name for tool in listed]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            yield Notice(
                f"The MCP server {server} has no tool {pattern}. {suggest(pattern, names)}"
            )
    return [tool for tool in listed if any(fnmatchcase(tool.spec.name, each) for each in patterns)]


def _by_unique_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Key the tools by name. Those that share one get their source in front of it."""
    uses = Counter(tool.spec.name for tool in tools)
    named: dict[str, Tool] = {}
    for tool in tools:
        own = tool.spec.name
        name = _NOT_IN_A_NAME.sub("_", own if uses[own] == 1 else f"{tool.source}_{own}")
        unique, number = name[:_NAME_LENGTH], 1
        while unique in named:
            number += 1
            unique = f"{name[: _NAME_LENGTH - 6]}_{number}"
        named[unique] = tool
    return named
