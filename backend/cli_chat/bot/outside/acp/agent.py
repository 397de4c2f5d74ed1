"""A running agent: what it can do, and its sessions."""

import logging
from importlib.metadata import version
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from pydantic import ValidationError

from cli_chat.bot.base import UNREPORTED_MODEL, BotSession, Events, Request
from cli_chat.bot.outside.acp.connection import AgentConnection, AgentRefusedError, SignInError
from cli_chat.bot.outside.acp.session import NO_ANSWER, AgentSession, PromptTurn
from cli_chat.bot.permissions import PermissionGate
from cli_chat.core import limits
from cli_chat.core.errors import BotError
from cli_chat.core.events import ModelAsked
from cli_chat.core.messages import Message
from cli_chat.core.settings import Settings

logger = logging.getLogger(__name__)

_START_ANEW = "Start a new conversation: /new in the console, or --site NAME."


class Agent:
    def __init__(self, connection: AgentConnection, settings: Settings) -> None:
        self._connection = connection
        self._settings = settings
        self._place = {"cwd": str(settings.workspace.root), "mcpServers": []}
        self._sessions: dict[str, AgentSession] = {}
        self._by_conversation: dict[str, AgentSession] = {}
        connection.listen(self._serve)
        hello = connection.wait(self._initialize(), "initialize")
        can = hello.agent_capabilities or schema.AgentCapabilities()
        self._can = can.session_capabilities or schema.SessionCapabilities()
        self._can_reopen = self._can.resume is not None or bool(can.load_session)
        self._auth_methods = {each.id: each.name for each in hello.auth_methods or ()}

    @property
    def is_alive(self) -> bool:
        return self._connection.is_alive

    def session(self, request: Request) -> AgentSession:
        """Return the conversation's session, and open it if need be."""
        session = self._by_conversation.get(request.session_id)
        if session is None or request.bot_session not in (None, session.id):
            try:
                session = self._open(request.bot_session)
            except SignInError as demand:
                self._authenticate(request, demand)
                session = self._open(request.bot_session)
            self._by_conversation[request.session_id] = session
        return session

    def prompt(self, request: Request, gate: PermissionGate) -> Events:
        session, message = self.session(request), Message("user", request.message)
        yield ModelAsked(session.model or UNREPORTED_MODEL, [message], prompt="session/prompt")
        try:
            yield from PromptTurn(self._connection, session, request, gate).run()
        except SignInError as demand:
            self._authenticate(request, demand)
            yield from PromptTurn(self._connection, session, request, gate).run()

    def list_sessions(self) -> list[BotSession]:
        if self._can.list is None:
            raise BotError("The agent lacks session/list, so its own sessions cannot be listed.")
        return self._connection.wait(self._list(), "session/list")

    def leave(self, conversation: str) -> None:
        session = self._by_conversation.pop(conversation, None)
        if session is None or any(session is each for each in list(self._by_conversation.values())):
            return
        if self._can.close is None:
            raise BotError("The agent lacks session/close, so its session stays open until exit.")
        del self._sessions[session.id]
        self._connection.call("session/close", sessionId=session.id)

    def release(self, conversation: str) -> None:
        """Let go of a visitor's session. One that could not be reopened is kept, up to a limit."""
        if self._can.close is None:
            return
        if self._can_reopen:
            self.leave(conversation)
        elif session := self._by_conversation.pop(conversation, None):
            self._by_conversation[conversation] = session  # now the last to go
            idle = [name for name, each in self._by_conversation.copy().items() if not each.turn]
            for oldest in idle[: -limits.OPEN_AGENT_SESSIONS]:
                self.leave(oldest)

    def close(self) -> None:
        for session in list(self._sessions.values()):
            if turn := session.turn:  # another thread's turn
                self._connection.loop.run(turn.cancel())
        self._connection.close()

    async def _initialize(self) -> schema.InitializeResponse:
        answer = await self._connection.request(
            "initialize",
            protocolVersion=PROTOCOL_VERSION,
            clientInfo={"name": "cli-chat", "version": version("cli-chat")},
            clientCapabilities={
                "fs": {"readTextFile": False, "writeTextFile": False},
                "terminal": False,
                "session": {"notices": {}, "compaction": {}},
            },
        )
        hello = schema.InitializeResponse.model_validate(answer)
        if hello.protocol_version != PROTOCOL_VERSION:
            raise BotError(
                f"The agent speaks version {hello.protocol_version} of ACP, and we speak version "
                f"{PROTOCOL_VERSION}. Use releases that agree."
            )
        return hello

    def _open(self, id: str | None) -> AgentSession:
        if id is None:
            return self._connection.wait(self._new(), "session/new")
        if (session := self._session(id)).is_open:
            return session
        if not self._can_reopen:
            raise BotError(
                "The agent lacks both session/resume and session/load, so it cannot go on with "
                f"an earlier conversation. {_START_ANEW}"
            )
        method = "session/load" if self._can.resume is None else "session/resume"
        try:
            return self._connection.wait(self._reopen(method, id), method)
        except AgentRefusedError as error:
            raise BotError(f"{error} It may have lost the session {id}. {_START_ANEW}") from error

    async def _new(self) -> AgentSession:
        answer = await self._connection.request("session/new", **self._place)
        return self._opened(schema.NewSessionResponse.model_validate(answer).session_id, answer)

    async def _reopen(self, method: str, id: str) -> AgentSession:
        return self._opened(
            id, await self._connection.request(method, sessionId=id, **self._place) or {}
        )

    def _opened(self, id: str, answer: Any) -> AgentSession:
        session = self._session(id)
        match answer:  # how agents named their model before there were config options
            case {"models": {"currentModelId": str(model)}}:
                session.model = model
        session.configure(schema.LoadSessionResponse.model_validate(answer).config_options)
        session.is_open = True
        return session

    def _session(self, id: str) -> AgentSession:
        """Return the session with that id, or a new one: updates may come before it is named."""
        return self._sessions.get(id) or self._sessions.setdefault(id, AgentSession(id))

    async def _list(self) -> list[BotSession]:
        found: list[BotSession] = []
        cursor: dict[str, str] = {}
        while len(found) < limits.AGENT_SESSIONS:
            answer = await self._connection.request(
                "session/list", cwd=self._place["cwd"], **cursor
            )
            page = schema.ListSessionsResponse.model_validate(answer)
            found += (
                BotSession(each.session_id, each.title or "", each.updated_at or "")
                for each in page.sessions
            )
            if not page.next_cursor:
                break
            cursor = {"cursor": page.next_cursor}
        return found

    def _authenticate(self, request: Request, demand: SignInError) -> None:
        """Sign in by the method that CLI_CHAT_ACP_AUTH names, or else the user chooses."""
        names = self._auth_methods
        chosen, prompter = self._settings.get("CLI_CHAT_ACP_AUTH"), request.tools.prompter
        patience = request.site.config.permissions.timeout
        if names and prompter and not chosen:
            question = "The agent needs you to sign in. How?"
            chosen = list(names)[prompter.choose(question, list(names.values()), patience)]
        if chosen not in names:
            ways = f", or set CLI_CHAT_ACP_AUTH to one of: {', '.join(names)}" if names else ""
            raise BotError(f"{demand} Sign in with the agent's own command{ways}.") from demand
        signing_in = self._connection.request("authenticate", methodId=chosen)
        self._connection.wait(signing_in, "authenticate", patience)

    async def _serve(self, method: str, params: Any, is_notification: bool) -> Any:
        """Handle a message from the agent.

        Updates keep their order, since nothing is awaited first.
        """
        if method == "session/update":
            try:
                told = schema.SessionNotification.model_validate(params)
            except ValidationError:
                logger.debug("Skipped an update that we cannot read: %.200s", params)
            else:
                self._session(told.session_id).on_update(told.update)
        elif method == "session/request_permission":
            asked = schema.RequestPermissionRequest.model_validate(params)
            turn = self._session(asked.session_id).turn
            return {"outcome": await turn.permit(asked) if turn else NO_ANSWER}
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None
