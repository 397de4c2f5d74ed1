"""`acp:COMMAND`: an Agent Client Protocol agent as a bot. One process serves all conversations."""

import logging
import os
import shlex
import shutil
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cli_chat.bot.base import Bot, BotSession, Events, Request
from cli_chat.bot.bridge import Loop
from cli_chat.bot.outside.acp.process import AgentProcess
from cli_chat.bot.permissions import PermissionGate
from cli_chat.core.errors import BotError, UsageError, describe, missing_extra
from cli_chat.core.events import Notice, Progress, StageStarted, Started
from cli_chat.core.settings import Settings

if TYPE_CHECKING:
    from cli_chat.bot.outside.acp.agent import Agent

logger = logging.getLogger(__name__)


class AcpBot(Bot):
    memory = 0

    def __init__(self, command: str, settings: Settings) -> None:
        if find_spec("acp") is None:
            raise BotError(missing_extra("acp"))
        self._settings = settings
        self._environment = {**os.environ, **settings.variables}
        self._command = _split(command, settings.workspace.root, self._environment.get("PATH"))
        self._gate = PermissionGate()
        self._lock = threading.Lock()
        self._process = AgentProcess()
        self._agent: Agent | None = None

    def respond(self, request: Request) -> Events:
        if request.classify_only:
            return  # the protocol has no intents, and a prompt would stay in the agent's memory
        try:
            yield StageStarted("load")
            yield from self.prepare(request)
            if request.number > 1 and not request.bot_session:
                yield Notice("The agent starts afresh: it does not know the earlier turns.")
            if request.context and not request.bot_session:
                yield Notice("ACP has no place for context, so the agent does not get it.")
            yield StageStarted("answer")
            yield from self._running().prompt(request, self._gate)
        finally:
            if request.is_served:
                self._release(request.session_id)
            self._process.log_stderr()

    def prepare(self, request: Request) -> Events:
        if not (self._agent and self._agent.is_alive):
            yield Progress("Starting the agent")
        session = self._running().session(request)
        yield Started(model=session.model, bot_session=session.id)
        while session.notices:
            yield session.notices.popleft()

    def sessions(self) -> list[BotSession]:
        return self._running().list_sessions()

    def leave(self, session_id: str) -> Events:
        if (agent := self._agent) and agent.is_alive:
            try:
                agent.leave(session_id)
            except BotError as error:
                yield Notice(str(error))

    def close(self) -> None:
        agent, self._agent = self._agent, None
        try:
            if agent:
                agent.close()
        finally:
            self._process.kill()  # it is still starting, or a second Ctrl-C has no patience
            self._process.log_stderr()

    def _release(self, session_id: str) -> None:
        if (agent := self._agent) and agent.is_alive:
            try:
                agent.release(session_id)
            except BotError as error:  # the answer is whole, and must not fail for this
                logger.debug("A session stays open. %s", error)

    def _running(self) -> "Agent":
        """Return the running agent, and start it again if it has died."""
        with self._lock:
            if not (self._agent and self._agent.is_alive):
                self.close()
                self._agent = self._start()
            return self._agent

    def _start(self) -> "Agent":
        loop = Loop()
        process = self._process = AgentProcess()
        try:
            loop.run(process.start(self._command, self._settings.workspace.root, self._environment))
            # Only now, so that the SDK loads while the agent starts: both are slow.
            from cli_chat.bot.outside.acp.agent import Agent
            from cli_chat.bot.outside.acp.connection import AgentConnection

            return Agent(AgentConnection(process, loop, self._settings), self._settings)
        except BaseException as error:
            process.kill()
            loop.run(process.close())
            loop.close()
            if isinstance(error, OSError):
                raise BotError(
                    f"The agent cannot be started. {describe(error)}. Correct the command."
                ) from error
            raise


def _split(command: str, folder: Path, search_path: str | None) -> list[str]:
    """Split a command as a shell would. Nothing is expanded, piped or chained."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The agent's command cannot be read: {error}. Correct it.") from error
    if not words:
        raise UsageError("acp: names no agent. Write acp:COMMAND, as in 'acp:python agent.py'.")
    program = os.path.expanduser(words[0])  # noqa: PTH111 (a Path would drop a leading ./)
    if not shutil.which(folder / program if os.sep in program else program, path=search_path):
        raise BotError(
            f"The agent {program} is not a program on PATH, or by that path from {folder}. "
            "Install it, or correct the command."
        )
    return [program, *words[1:]]
