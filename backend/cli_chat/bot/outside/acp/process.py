"""The agent's process, as a transport of JSON-RPC messages. It imports nothing of the SDK."""

import asyncio
import atexit
import json
import logging
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import orjson

from cli_chat.core import limits
from cli_chat.core.text import shorten

logger = logging.getLogger(__name__)

_STDIN, _STDOUT = 0, 1
_SECONDS_TO_EXIT = 2
_KEPT_BYTES = 16_000


class AgentProcess(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self._transport: asyncio.SubprocessTransport | None = None
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._stray_output = b""
        self._offence: str | None = None
        self._is_mute = False

    @property
    def is_heard(self) -> bool:
        """True while more messages may come."""
        return not (self._is_mute or self._offence or self._exited.is_set())

    async def start(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._lines = asyncio.StreamReader(limits.LINE_BYTES)
        # In a session of its own: the terminal's Ctrl-C cannot reach it, and we can reach all
        # that it starts.
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *command, cwd=cwd, env=env, start_new_session=True
        )

    async def send(self, message: dict[str, Any]) -> None:
        if (pipe := cast(asyncio.WriteTransport, self._pipe(_STDIN))).is_closing():
            raise ConnectionError("The agent has closed its input")
        pipe.write(orjson.dumps(message, default=str, option=orjson.OPT_APPEND_NEWLINE))

    async def receive(self) -> dict[str, Any] | None:
        """Return the next message, or None if no more will come. Stray output is set aside."""
        for _ in range(limits.AGENT_STRAY_LINES):
            try:
                line = await self._lines.readline()
            except ValueError:
                self._offence = f"wrote a line of more than {limits.LINE_BYTES:,} bytes"
                return None
            if not line:
                return None
            with suppress(ValueError, RecursionError):
                # Not orjson, which refuses the half of an emoji that a streamed chunk may end in.
                message = json.loads(line)
                if isinstance(message, dict) and "jsonrpc" in message:
                    return message
            self._keep(line)
        self._offence = f"wrote {limits.AGENT_STRAY_LINES:,} lines in a row that are not ACP"
        return None

    async def close(self) -> None:
        """End its input, then ask it to stop, then make it."""
        if self._transport is None:
            return
        cast(asyncio.WriteTransport, self._pipe(_STDIN)).write_eof()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not await _within(_SECONDS_TO_EXIT, self._exited):
                self._signal(number)
        await self._exited.wait()
        self._transport.close()

    def kill(self) -> None:
        """Kill the process at once. Any thread may call this."""
        if not self._exited.is_set():
            self._signal(signal.SIGKILL)

    async def fate(self) -> str:
        """Say what the agent did that ended its messages."""
        if self._offence:
            return self._offence
        await _within(_SECONDS_TO_EXIT, self._drained)
        code = self._transport.get_returncode() if self._transport else None
        if code is None:
            return "closed its connection"
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def last_words(self) -> str:
        """Return a sentence for an error, with what the agent wrote beside its messages."""
        last = self._stray_output.decode(errors="replace").strip().rpartition("\n")[2]
        return f" It last wrote: {shorten(last, 300)!r}." if last else ""

    def log_stderr(self) -> None:
        """Log the end of its standard error and stray output since the last call."""
        written, self._stray_output = self._stray_output.strip(), b""
        if written:
            logger.debug("The agent wrote:\n%s", written.decode(errors="replace"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._lines.set_transport(self._pipe(_STDOUT))
        atexit.register(self.kill)  # for a program that never closes its Chatbot

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self._lines.feed_data if fd == _STDOUT else self._keep)(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self._is_mute = True
            self._lines.feed_eof()

    def process_exited(self) -> None:
        self._signal(signal.SIGKILL)  # whatever it has left running
        self._exited.set()
        atexit.unregister(self.kill)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    def _keep(self, written: bytes) -> None:
        self._stray_output = (self._stray_output + written)[-_KEPT_BYTES:]

    def _pipe(self, fd: int) -> asyncio.BaseTransport:
        pipe = self._transport and self._transport.get_pipe_transport(fd)
        assert pipe, "the process was started with three pipes"
        return pipe

    def _signal(self, number: signal.Signals) -> None:
        if self._transport:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
