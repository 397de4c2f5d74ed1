"""Fold a bot's events into the Turn."""

import logging
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import orjson

from cli_chat.core import events, limits
from cli_chat.core.errors import BotError, CliChatError, describe
from cli_chat.core.events import Event, Text, Thought
from cli_chat.core.messages import Usage
from cli_chat.core.prompter import PromptCancelledError
from cli_chat.core.secrets import Redactor, rewrite
from cli_chat.core.text import cited_numbers, well_formed
from cli_chat.core.turn import ModelCall, Stage, ToolUse, Turn

logger = logging.getLogger(__name__)


class Recorder:
    """Fills in one Turn. However the bot ends, the Turn is whole and says how."""

    def __init__(self, turn: Turn, redact: Redactor) -> None:
        self.error: Exception | None = None
        self._turn = turn
        self._redact = redact
        self._started = time.perf_counter()
        self._state_before = turn.state
        self._pieces: list[str] = []
        self._length = 0

    def record(self, stream: Generator[Event, None, None]) -> Generator[Event, None, None]:
        """Pass the events on, without secrets. An error fails the Turn and is not raised."""
        turn = self._turn
        logger.debug("Turn %d of %s begins", turn.number, turn.session_id)
        try:
            with closing(stream):
                for event in self._masked(stream):
                    self._fold(event)
                    yield event
        except PromptCancelledError:
            turn.status = "cancelled"
        except Exception as error:
            self.error = error
            turn.status, turn.error = "failed", self._clean(describe(error))
            if isinstance(error, BotError) or not isinstance(error, CliChatError):
                logger.debug("Code failed:\n%s", self._clean(traceback.format_exc()))
        except BaseException:  # Ctrl-C here, or the reader closed this generator
            turn.status = "cancelled"
            raise
        finally:
            self._finish()

    def _clean(self, text: str) -> str:
        return self._redact.mask(well_formed(text))

    def _is_clean(self, event: Event) -> bool:
        """Return whether cleaning would change nothing. This is far quicker than cleaning."""
        try:
            text = orjson.dumps(event)
            return not any(orjson.dumps(each)[1:-1] in text for each in self._redact.secrets)
        except TypeError:  # as for text that is not well formed
            return False

    def _masked(self, stream: Iterator[Event]) -> Iterator[Event]:
        """Mask secrets. One may be split over pieces of text, so a possible start waits."""
        held: Text | Thought | None = None
        for event in stream:
            if held and type(event) is not type(held):
                yield held
                held = None
            if isinstance(event, Text | Thought):
                text = (held.text if held else "") + well_formed(event.text)
                ready, rest = self._redact.split_unfinished(text)
                held = type(event)(rest) if rest else None
                if ready:
                    yield type(event)(ready)
            else:
                yield event if self._is_clean(event) else rewrite(event, self._clean)
        if held:
            yield held

    def _now(self) -> float:
        return round((time.perf_counter() - self._started) * 1000, 2)

    def _fold(self, event: Event) -> None:
        turn = self._turn
        match event:
            case Text(text):
                self._add_text(text)
            case events.Notice(text):
                turn.notices.append(text)
            case events.Log(text, level):
                logger.debug("%s: %s", level, text)
            case events.Started(system, model, bot_session):
                turn.system = system or turn.system
                turn.model = model or turn.model
                turn.bot_session = bot_session or turn.bot_session
            case events.StageStarted(name):
                self._end_stage()
                turn.stages.append(Stage(name, self._now(), self._now()))
                logger.debug("Stage %s", name)
            case events.FilesRead(digests, fed):
                turn.files.setdefault(fed, {}).update(digests)
            case events.Retrieved(sources, confidence):
                turn.sources, turn.confidence = list(sources), confidence
            case events.Classified(intent, skills, ranking):
                turn.intent, turn.skills, turn.ranking = intent, list(skills), ranking
            case events.Routed(route, reason):
                turn.route, turn.route_reason = route, reason
            case events.Unanswered(reason):
                turn.unanswered_reason = reason
            case events.Withheld(values):
                turn.unsupported += [each for each in values if each not in turn.unsupported]
            case events.ModelFailed(reason):
                turn.model_error = reason
            case events.StateChanged(state):
                turn.state = state
            case events.Trimmed(text):
                turn.trimmed.append(text)
            case events.ContextUsed(used, window):
                turn.context_used, turn.context_window = used, window
            case events.ModelAsked():
                self._begin_call(event)
            case events.ModelReplied():
                self._end_call(event)
            case events.ToolCalled(id, name, arguments):
                now = self._now()
                turn.tool_calls.append(ToolUse(id, name, arguments, start_ms=now, end_ms=now))
            case events.ToolReturned():
                self._end_tool(event)

    def _add_text(self, text: str) -> None:
        self._length += len(text)
        if self._length > limits.REPLY_CHARACTERS:
            raise BotError(
                f"The answer is longer than {limits.REPLY_CHARACTERS:,} characters. "
                "Check that the bot does not loop."
            )
        self._pieces.append(text)

    def _end_stage(self) -> None:
        if stages := self._turn.stages:
            stages[-1] = replace(stages[-1], end_ms=self._now())

    def _begin_call(self, asked: events.ModelAsked) -> None:
        turn = self._turn
        turn.model_calls.append(
            ModelCall(
                stage=turn.stages[-1].name if turn.stages else "answer",
                model=asked.model,
                messages=[replace(each, reasoning=None) for each in asked.messages],
                prompt=asked.prompt,
                prompt_version=asked.prompt_version,
                tools=asked.tools,
                start_ms=self._now(),
            )
        )

    def _end_call(self, reply: events.ModelReplied) -> None:
        if not (calls := self._turn.model_calls):
            raise BotError("The bot sent ModelReplied before ModelAsked. Send them in order.")
        wait = reply.first_token_after_ms
        calls[-1] = replace(
            calls[-1],
            reply=reply.text,
            tool_calls=reply.tool_calls,
            usage=reply.usage,
            # Later turns are sent the answer, but not the tool calls that led to it.
            details=replace(reply.details, reasoning=None) if reply.tool_calls else reply.details,
            first_token_ms=None if wait is None else round(calls[-1].start_ms + wait, 2),
            end_ms=self._now(),
        )

    def _end_tool(self, returned: events.ToolReturned) -> None:
        uses = self._turn.tool_calls
        for place in reversed(range(len(uses))):
            if uses[place].id == returned.id:
                uses[place] = replace(
                    uses[place], result=returned.result, failed=returned.failed, end_ms=self._now()
                )
                return

    def _finish(self) -> None:
        turn = self._turn
        self._end_stage()
        turn.response = "".join(self._pieces)
        turn.answered = turn.status == "ok" and turn.unanswered_reason is None
        if turn.status != "ok":
            turn.state = self._state_before
        cited = cited_numbers(turn.response)
        turn.sources = [
            replace(source, cited=True) if number in cited else source
            for number, source in enumerate(turn.sources, start=1)
        ]
        turn.model_calls = [
            call if call.end_ms else replace(call, end_ms=self._now()) for call in turn.model_calls
        ]
        usages = [call.usage for call in turn.model_calls if call.usage]
        if usages and len(usages) == len(turn.model_calls):
            turn.usage = sum(usages, Usage(0, 0))
        costs = [call.details.cost for call in turn.model_calls if call.details.cost is not None]
        if costs and len(costs) == len(turn.model_calls):
            turn.cost = round(sum(costs), 10)
        for stage in turn.stages:
            spent = turn.timings_ms.get(stage.name, 0) + stage.end_ms - stage.start_ms
            turn.timings_ms[stage.name] = round(spent, 2)
        turn.timings_ms["total"] = self._now()
