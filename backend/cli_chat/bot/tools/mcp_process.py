"""An MCP server that is a child process. The SDK speaks to it; we see to what the SDK leaves."""

import logging
import os
import signal
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from mcp.client.stdio import StdioServerParameters, stdio_client

from cli_chat.bot.bridge import in_thread
from cli_chat.bot.tools.launch import Launch
from cli_chat.core import limits
from cli_chat.core.text import shorten

logger = logging.getLogger(__name__)

# The SDK does not tell the id of the process that it starts, so we know ours by this variable.
_MARK = "CLI_CHAT_SERVER_ID"


class ServerProcess:
    """Its standard error goes to the log, never to the terminal."""

    def __init__(self, name: str, launch: Launch, mask: Callable[[str], str]) -> None:
        self._name, self._launch, self._mask = name, launch, mask
        self._group: int | None = None
        self._last_line: deque[str] = deque(maxlen=1)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        launch, mark = self._launch, os.urandom(8).hex()
        # A server that was installed beside us is found even if our environment is not active.
        path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        parameters = StdioServerParameters(
            command=os.path.expanduser(launch.command[0]),  # noqa: PTH111 (Path drops a leading ./)
            args=launch.command[1:],
            env={"PATH": path, **launch.env, _MARK: mark},
            cwd=launch.folder,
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

    def last_words(self) -> str:
        """Once it has ended: its last line on standard error, which usually says why."""
        with suppress(TimeoutError):
            self._reader.result(1)
        return "".join(self._last_line)

    def kill(self) -> None:
        """The SDK spares the children of a server that exits by itself."""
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
