"""Run the tool calls that a model makes in one turn, or serve their recorded results."""

import logging
import traceback
from collections import defaultdict, deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import orjson

from cli_chat.bot.base import Request
from cli_chat.bot.bridge import Relay
from cli_chat.bot.permissions import CANCELLED, PermissionGate
from cli_chat.bot.tools.base import Caller, Start, Tool, ToolError
from cli_chat.core import limits
from cli_chat.core.errors import describe, suggest
from cli_chat.core.events import Event, Notice, ToolCalled, ToolReturned
from cli_chat.core.messages import Message, ToolCall
from cli_chat.core.prompter import PromptCancelledError
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import shorten, well_formed
from cli_chat.core.turn import ToolUse

logger = logging.getLogger(__name__)

_ARGUMENTS_SHOWN = 2_000


@dataclass(frozen=True, slots=True)
class _Job:
    call: ToolCall
    tool: Tool
    start: Start


class ToolRunner:
    """Runs a turn's tool calls. The model always gets a result, with no secret in it."""

    def __init__(
        self, request: Request, tools: Mapping[str, Tool], gate: PermissionGate, redact: Redactor
    ) -> None:
        self.specs = [replace(redact(tool.spec), name=name) for name, tool in tools.items()]
        self._request, self._tools, self._gate, self._redact = request, tools, gate, redact
        recorded = request.tools.recorded
        self._recorded = None if recorded is None else RecordedResults(recorded)
        self._rounds = 0
        self._cancelled = False

    def run(self, calls: Sequence[ToolCall]) -> Generator[Event, None, list[Message]]:
        """Run one reply's calls side by side, and return the results in the calls' order."""
        self._rounds += 1
        if self._rounds > limits.TOOL_ROUNDS + 1:
            raise ToolError(
                f"The model kept calling tools after {limits.TOOL_ROUNDS} rounds. "
                "Ask for less, or make the tools' descriptions clearer."
            )
        results: dict[str, ToolReturned] = {}
        jobs = []
        for call in calls:
            yield ToolCalled(call.id, call.name, call.arguments)
            outcome = yield from self._admit(call)
            if isinstance(outcome, _Job):
                jobs.append(outcome)
            else:
                results[call.id] = outcome
                yield outcome
        with Relay() as relay:
            results |= yield from self._run_jobs(deque(jobs), relay)
        return [
            Message("tool", each.result, tool_call_id=each.id, is_error=each.failed)
            for each in (results[call.id] for call in calls)
        ]

    def _admit(self, call: ToolCall) -> Generator[Event, None, _Job | ToolReturned]:
        """Return the job to run, or the result of a call that is refused or recorded."""
        try:
            if self._rounds > limits.TOOL_ROUNDS:
                raise ToolError("No more tools can run in this turn. Answer with what you have.")
            if self._recorded is not None:
                return (yield from self._recorded.serve(call))
            if (tool := self._tools.get(call.name)) is None:
                raise ToolError(f"There is no such tool. {suggest(call.name, self._tools)}")
            arguments = _parse(call.arguments)
            job = _Job(call, tool, tool.bind(arguments))
            yield from self._get_permission(tool, arguments)
        except Exception as error:  # a parameter's own type may raise anything
            return self._failure(call, error)
        return job

    def _get_permission(self, tool: Tool, arguments: object) -> Generator[Event, None, None]:
        name = tool.spec.name
        given = shorten(self._redact(orjson.dumps(arguments).decode()), _ARGUMENTS_SHOWN)
        question = f"Allow {name} ({tool.source}) to run with {given}?"
        # Whoever has cancelled one question does not want the next.
        if self._cancelled and not tool.read_only:
            raise ToolError(CANCELLED.reason)
        decision = self._gate.decide(
            self._request, name, question, read_only=tool.read_only, source=tool.source
        )
        self._cancelled |= decision.outcome == "cancelled"
        if decision.notice:
            yield Notice(decision.notice)
        if not decision.allowed:
            raise ToolError(decision.reason)

    def _run_jobs(
        self, waiting: deque[_Job], relay: Relay
    ) -> Generator[Event, None, dict[str, ToolReturned]]:
        results = {}
        running: dict[Future[str], tuple[_Job, float]] = {}
        try:
            while waiting or running:
                while waiting and len(running) < limits.PARALLEL_TOOL_CALLS:
                    job = waiting.popleft()
                    asker = f"{job.tool.spec.name} ({job.tool.source})"
                    future = job.start(Caller(asker, self._request, relay, self._redact))
                    running[future] = job, relay.now() + job.tool.timeout
                yield from relay.wait(running, min(deadline for _, deadline in running.values()))
                for future, (job, deadline) in list(running.items()):
                    if future.done() or relay.now() >= deadline:
                        del running[future]
                        results[job.call.id] = self._outcome(job, future)
                        yield results[job.call.id]
        finally:
            for future in running:
                future.cancel()
        return results

    def _outcome(self, job: _Job, future: Future[str]) -> ToolReturned:
        if not future.done():
            future.cancel()
            late = f"It timed out after {job.tool.timeout:g} s, and may or may not have had effect."
            return self._failure(job.call, ToolError(late))
        try:
            return ToolReturned(job.call.id, job.call.name, self._fit(future.result()))
        except Exception as error:
            return self._failure(job.call, error)

    def _failure(self, call: ToolCall, error: Exception) -> ToolReturned:
        if not isinstance(error, ToolError):
            trace = "".join(traceback.format_exception(error))
            logger.debug("%s failed:\n%s", call.name, self._fit(trace))
        text = CANCELLED.reason if isinstance(error, PromptCancelledError) else describe(error)
        # In the text too, since OpenAI's protocol has no flag for a failed call.
        return ToolReturned(call.id, call.name, self._fit(f"Error: {text}"), failed=True)

    def _fit(self, text: str) -> str:
        limit = limits.TOOL_RESULT_CHARACTERS
        if len(text) <= limit:
            return self._redact(well_formed(text))
        kept, _start_of_a_secret = self._redact.split_unfinished(well_formed(text[:limit]))
        return f"{kept}\n[Cut: the first {limit:,} of {len(text):,} characters.]"


def _parse(arguments: str) -> dict[str, Any]:
    try:
        parsed = orjson.loads(arguments)
    except orjson.JSONDecodeError as error:
        raise ToolError(f"The arguments are not valid JSON ({error.msg}).") from error
    if not isinstance(parsed, dict):
        raise ToolError("The arguments must be a JSON object.")
    return parsed


class RecordedResults:
    """Replays tool results. Equal calls get theirs in order, and then the last again."""

    def __init__(self, uses: Sequence[ToolUse]) -> None:
        self._uses: dict[object, deque[ToolUse]] = defaultdict(deque)
        for use in uses:
            self._uses[_key(use)].append(use)

    def serve(self, call: ToolCall) -> Generator[Event, None, ToolReturned]:
        if not (uses := self._uses.get(_key(call))):
            yield Notice(
                f"{call.name} has no recorded result for these arguments, and was not run. "
                "To run it, pass --run-tools."
            )
            return ToolReturned(call.id, call.name, "Error: The tool is unavailable.", failed=True)
        use = uses.popleft() if len(uses) > 1 else uses[0]
        return ToolReturned(call.id, call.name, use.result, use.failed)


def _key(call: ToolCall | ToolUse) -> object:
    """Return a key for the call that ignores spacing and the order of its arguments."""
    try:
        return call.name, orjson.dumps(orjson.loads(call.arguments), option=orjson.OPT_SORT_KEYS)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return call.name, call.arguments
