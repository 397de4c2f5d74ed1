"""One of the agent's sessions: a prompt turn in it, and its updates as our events."""

import asyncio
import json
import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from cli_chat.bot.base import Events, Request
from cli_chat.bot.bridge import Relay
from cli_chat.bot.outside.acp.connection import AgentConnection
from cli_chat.bot.permissions import CANCELLED, Decision, PermissionGate
from cli_chat.core import events
from cli_chat.core.errors import BotError
from cli_chat.core.events import (
    Event,
    ModelReplied,
    Notice,
    Started,
    Text,
    ToolCalled,
    ToolReturned,
    Unanswered,
)
from cli_chat.core.messages import Usage
from cli_chat.core.prompter import PromptCancelledError
from cli_chat.core.turn import Source

_NOTICES_KEPT = 20
NO_ANSWER = {"outcome": "cancelled"}

_PROMPT = "session/prompt"
_SECONDS_TO_STOP = 2
_OPTION_KINDS = {
    "once": ["allow_once"],
    "always": ["allow_always", "allow_once"],
    "rejected": ["reject_once", "reject_always"],
}
_LIMITS = {"max_tokens": "tokens", "max_turn_requests": "model requests"}
logger = logging.getLogger(__name__)

ToolUpdate = schema.ToolCall | schema.ToolCallUpdate


@dataclass
class AgentSession:
    id: str
    is_open: bool = False
    model: str | None = None
    turn: "PromptTurn | None" = None
    busy: threading.Lock = field(default_factory=threading.Lock)
    """Held from a prompt to its answer, which may come well after we have cancelled it."""
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=_NOTICES_KEPT))
    """Those that came between turns."""

    def on_update(self, update: object) -> None:
        """Take in an update. Between turns most are dropped, such as `session/load`'s replay."""
        if isinstance(update, schema.ConfigOptionUpdate):
            self.configure(update.config_options)
        if self.turn:
            self.turn.on_update(update)
        elif isinstance(update, schema.SessionUpdateNotice):
            self.notices.append(notice_of(update))

    def configure(self, options: Sequence[object] | None) -> None:
        selects = (o for o in options or () if isinstance(o, schema.SessionConfigOptionSelect))
        models = (each.current_value for each in selects if (each.category or each.id) == "model")
        self.model = next(models, self.model)


class PromptTurn:
    """One prompt to an agent. The turn's reader calls `run`, and the loop calls the rest."""

    def __init__(
        self,
        connection: AgentConnection,
        session: AgentSession,
        request: Request,
        gate: PermissionGate,
    ) -> None:
        self._connection, self._session, self._request, self._gate = (
            connection,
            session,
            request,
            gate,
        )
        self._relay = Relay()
        self._translator = Translator()
        self._question_cancelled: Future[None] = Future()
        self._agent_knows_of_cancel = False
        self._began = self._last_heard = self._relay.now()
        self._first_text_ms: float | None = None

    def run(self) -> Events:
        if not self._session.busy.acquire(timeout=_SECONDS_TO_STOP):
            raise BotError(
                "The agent is still at work on an earlier message. Try again later, or start a "
                "new conversation."
            )
        answer = self._connection.loop.start(self._prompt())
        try:
            with self._relay:
                yield from self._follow(answer)
        finally:
            if not answer.done():
                self._connection.loop.run(self.cancel())
                wait([answer], _SECONDS_TO_STOP)
        if self._question_cancelled.done():
            yield from self._translator.tools.finish("The turn was cancelled.")
            raise PromptCancelledError(CANCELLED.reason)
        with self._connection.reading(_PROMPT):
            yield from self._conclude(schema.PromptResponse.model_validate(answer.result()))

    def on_update(self, update: object) -> None:
        self._last_heard = self._relay.now()
        if isinstance(update, schema.ConfigOptionUpdate):
            self._relay.send(Started(model=self._session.model))
        elif isinstance(update, schema.AgentMessageChunk) and self._first_text_ms is None:
            self._first_text_ms = (self._last_heard - self._began) * 1000
        for event in self._translator.translate(update):
            self._relay.send(event)

    async def permit(self, asked: schema.RequestPermissionRequest) -> dict[str, str]:
        """Decide a request for permission, and return the outcome to send back."""
        call = self._translator.tools.merge(asked.tool_call)
        for event in call.announce():
            self._relay.send(event)
        self._last_heard = self._relay.now()
        name, question = call.name, call.question
        try:
            decision = await asyncio.wrap_future(self._relay.ask(lambda: self._ask(name, question)))
        except PromptCancelledError:
            decision = CANCELLED
        if decision.outcome == "cancelled":
            await self.cancel()
            return NO_ANSWER
        if decision.notice:
            self._relay.send(Notice(decision.notice))
        call.refusal = decision.reason
        offered = {each.kind: each.option_id for each in reversed(asked.options)}
        for kind in _OPTION_KINDS[decision.outcome]:
            if kind in offered:
                return {"outcome": "selected", "optionId": offered[kind]}
        kind = _OPTION_KINDS[decision.outcome][-1]
        self._relay.send(Notice(f"The agent offers no {kind} for {name}, so it got no answer."))
        return NO_ANSWER

    async def cancel(self) -> None:
        if not self._agent_knows_of_cancel:
            self._agent_knows_of_cancel = True
            with suppress(ConnectionError):
                await self._connection.notify("session/cancel", sessionId=self._session.id)

    async def _prompt(self) -> Any:
        session = self._session
        session.turn = self
        try:
            blocks = [{"type": "text", "text": self._request.message}]
            return await self._connection.request(_PROMPT, sessionId=session.id, prompt=blocks)
        finally:
            session.turn = None
            session.busy.release()

    def _follow(self, answer: Future[Any]) -> Events:
        endings, patience = [answer, self._question_cancelled], self._connection.silence_seconds
        self._last_heard = self._relay.now()
        while True:
            yield from self._relay.wait(endings, self._last_heard + patience)
            if any(each.done() for each in endings):
                yield from self._relay.wait(endings)  # what came just before the end
                return
            if self._relay.now() >= self._last_heard + patience:
                raise self._connection.silent(f"was silent for {patience:g} s")

    def _ask(self, tool: str, question: str) -> Decision:
        if self._question_cancelled.done():
            return CANCELLED
        if self._request.tools.recorded is not None:
            # An agent runs its tools itself, so recorded results cannot stand in for them.
            why = "This call was rejected: a replay runs no tools."
            return Decision("rejected", why, f"{tool} was rejected. Add --run-tools to let it run.")
        decision = self._gate.decide(self._request, tool, question)
        if decision.outcome == "cancelled":
            self._question_cancelled.set_result(None)
        return decision

    def _conclude(self, answer: schema.PromptResponse) -> Events:
        yield from self._translator.tools.finish()
        text, reason = self._translator.text, answer.stop_reason
        yield ModelReplied(text, usage=_usage(answer), first_token_after_ms=self._first_text_ms)
        if reason == "cancelled":
            raise BotError("The agent cancelled the turn itself. Send the message again.")
        if reason in _LIMITS:
            yield Notice(f"The reply was cut short by the agent's limit on {_LIMITS[reason]}.")
        if reason == "refusal" or not text.strip():
            what = "refused to answer" if reason == "refusal" else "sent no text"
            yield Notice(f"The agent {what}.")
            yield Unanswered(f"the agent {what}")


def _usage(answer: schema.PromptResponse) -> Usage | None:
    """Return the tokens used. The total tells whether the agent's input includes cached ones."""
    if (usage := answer.usage) is None:
        return None
    cached = (usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0)
    is_beside = usage.total_tokens >= usage.input_tokens + cached + usage.output_tokens
    return Usage(usage.input_tokens + (cached if is_beside else 0), usage.output_tokens)


class Translator:
    def __init__(self) -> None:
        self.tools = TrackedCalls()
        self._pieces: list[str] = []
        self._message: object = None
        self._sources: dict[str, Source] = {}

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def translate(self, update: object) -> Iterator[Event]:
        match update:
            case schema.AgentMessageChunk():
                yield from self._say(update)
            case schema.AgentThoughtChunk():
                yield events.Thought(_text_of(update.content))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                yield from self.tools.merge(update).news()
            case schema.AgentPlanUpdate():
                yield events.Plan([events.PlanStep(e.content, e.status) for e in update.entries])
            case schema.UsageUpdate():
                yield events.ContextUsed(update.used, update.size)
                if cost := update.cost:
                    yield events.Log(f"The session has cost {cost.amount:g} {cost.currency}.")
            case schema.SessionUpdateNotice():
                yield notice_of(update)
            case schema.SessionUpdateCompactionUpdate(status="in_progress"):
                yield events.Progress("The agent is summarising the conversation")
            case schema.SessionUpdateCompactionUpdate(status="completed"):
                yield events.Trimmed("earlier turns, which the agent summarised")
                yield Notice("The agent replaced earlier turns with a summary, to fit its window.")
            case schema.SessionUpdateCompactionUpdate(status="failed"):
                yield Notice(f"The agent could not summarise earlier turns. {update.error or ''}")
            case schema.CurrentModeUpdate():
                yield events.Log(f"The agent's mode is now {update.current_mode_id}.")
            case schema.ConfigOptionUpdate():
                pass  # the session has taken the model from it
            case _:
                logger.debug("Not shown: %s", type(update).__name__)

    def _say(self, chunk: schema.AgentMessageChunk) -> Iterator[Event]:
        if not (text := _text_of(chunk.content)):
            return
        # An agent that gives its messages no ids begins a new one after each call of a tool.
        message = chunk.message_id or len(self.tools)
        if self._pieces and message != self._message and not self._pieces[-1].endswith("\n"):
            text = f"\n\n{text.lstrip(' ')}"
        self._message = message
        self._pieces.append(text)
        yield Text(text)
        if isinstance(connection := chunk.content, schema.ResourceContentBlock):
            title, about = connection.title or connection.name, connection.description or ""
            self._sources[connection.uri] = Source(
                connection.name, connection.uri, title, about, cited=True
            )
            yield events.Retrieved(list(self._sources.values()))


@dataclass
class TrackedCall:
    """What is known of a call so far. Each update holds only the fields that have changed."""

    id: str
    known: dict[str, Any] = field(default_factory=dict)
    refusal: str = ""
    is_announced: bool = False
    is_over: bool = False

    @property
    def name(self) -> str:
        return str(self.known.get("name") or self.known.get("title") or self.id)

    @property
    def arguments(self) -> str:
        return _as_json(self.known.get("raw_input", {}))

    @property
    def question(self) -> str:
        """Word the request for permission, in full: the user must see all that they allow."""
        known = self.known
        details = [
            known.get("title") if known.get("name") else None,
            self.arguments if known.get("raw_input") else None,
            *(each.path for each in known.get("locations", ())),
            *map(_text_of, known.get("content", ())),
        ]
        kind = f" ({known['kind']})" if known.get("kind", "other") != "other" else ""
        lines = (f"  {detail}" for detail in filter(None, details))
        return "\n".join([f"Allow the agent to run {self.name}{kind}?", *lines])

    def news(self) -> Iterator[Event]:
        status = self.known.get("status", "pending")
        if status in ("completed", "failed"):
            yield from self.finish(failed=status == "failed")
        elif status != "pending" or self.known.get("raw_input") != {}:  # else still streaming
            yield from self.announce()

    def announce(self) -> Iterator[Event]:
        if not self.is_announced:
            self.is_announced = True
            yield ToolCalled(self.id, self.name, self.arguments)

    def finish(self, *, failed: bool, why: str = "") -> Iterator[Event]:
        yield from self.announce()
        if not self.is_over:
            self.is_over = True
            result = why or self._result or self.refusal
            yield ToolReturned(self.id, self.name, result, failed)

    @property
    def _result(self) -> str:
        output = self.known.get("raw_output", "")
        content = "\n".join(map(_text_of, self.known.get("content", ())))
        return content or (output if isinstance(output, str) else _as_json(output))


class TrackedCalls(dict[str, TrackedCall]):
    def merge(self, update: ToolUpdate) -> TrackedCall:
        call = self.setdefault(update.tool_call_id, TrackedCall(update.tool_call_id))
        call.known |= {name: value for name, value in update if value is not None}
        return call

    def finish(self, why: str = "") -> Iterator[Event]:
        """End the calls that the agent has left open; with a reason, as failures."""
        for call in list(self.values()):
            yield from call.finish(failed=bool(why or call.refusal), why=why or call.refusal)


def notice_of(update: schema.SessionUpdateNotice) -> Notice:
    return Notice(": ".join(filter(None, [update.title, update.description])))


def _text_of(content: object) -> str:
    match content:
        case schema.TextContentBlock():
            return content.text
        case schema.ContentToolCallContent():
            return _text_of(content.content)
        case schema.ResourceContentBlock():
            return f"[{content.title or content.name}]({content.uri})"
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return text
        case schema.EmbeddedResourceContentBlock():
            return f"({content.resource.uri})"
        case schema.FileEditToolCallContent():
            return f"{content.path} becomes:\n{content.new_text}"
        case _:
            return f"({getattr(content, 'mime_type', None) or 'content'}, not shown)"


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
