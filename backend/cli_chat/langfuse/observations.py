"""A Turn as a trace: its ids, and its tree of observations.

Langfuse's "Add to dataset" copies one observation's input, output and metadata. So each
observation's metadata holds the whole case, which `evals/datasets/shapes.py` reads back.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

import orjson

from cli_chat.core.files import digest
from cli_chat.core.messages import Message, ToolCall
from cli_chat.core.secrets import rewrite
from cli_chat.core.text import well_formed
from cli_chat.core.turn import ModelCall, Stage, State, ToolUse, Turn, transcript

TRACE_NAME = "chat-turn"


@dataclass(frozen=True, slots=True)
class TurnInContext:
    """A turn, with the messages and the state that came before it."""

    turn: Turn
    history: list[Message] = field(default_factory=list)
    state: State = field(default_factory=State)

    @classmethod
    def after(cls, earlier: Sequence[Turn], turn: Turn) -> Self:
        return cls(turn, transcript(earlier), earlier[-1].state if earlier else State())


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One span of a trace. Times are milliseconds after the turn began."""

    name: str
    type: str = "span"
    start_ms: float
    end_ms: float
    parent: int | None = 0
    """The parent's index in the turn's list."""
    input: object = None
    output: object = None
    metadata: dict[str, object] = field(default_factory=dict)
    level: str | None = None
    problem: str | None = None
    call: ModelCall | None = None


def trace_id(turn: Turn) -> str:
    """Derive the trace's id from the turn, so that an item can link to an unsent trace."""
    identity = f"{turn.session_id}\n{turn.number}\n{turn.id}\n{turn.created_at}"
    return sha256(identity.encode()).hexdigest()[:32]


def observation_id(turn: Turn, index: int = 0) -> str:
    """Derive the id of the turn's nth observation. The root is at index 0."""
    return digest(f"{trace_id(turn)}\n{index}")


def start_time(turn: Turn) -> datetime:
    """Return when the turn began, or now for an imported turn that does not say."""
    try:
        return datetime.fromisoformat(turn.created_at).astimezone()
    except ValueError:
        return datetime.now().astimezone()


def observations_of(traced: TurnInContext) -> list[Observation]:
    """Return the root, its stages, then the calls that were made in each."""
    turn = traced.turn
    parts = [_stage(turn, stage) for stage in turn.stages]
    if turn.sources and not any(stage.name == "retrieve" for stage in turn.stages):
        parts.append(_stage(turn, Stage("retrieve", 0, 0)))  # an outside bot's, which has no times
    calls = [*map(_generation, turn.model_calls), *map(_tool, turn.tool_calls)]
    parts += [replace(call, parent=_stage_index(turn, call.start_ms)) for call in calls]
    end_ms = max([turn.timings_ms.get("total", 0), *(part.end_ms for part in parts)])
    found = [_root(turn, end_ms), *parts]
    for index in _interrupted(turn, found):
        level = "ERROR" if turn.status == "failed" else "WARNING"
        found[index] = replace(found[index], level=level, problem=turn.error or turn.status)
    case = _case(traced)
    return [replace(each, metadata=each.metadata | case | _digests(each)) for each in found]


def content_digest(value: object) -> str:
    """Digest an input or output so as to tell an edit, but not Langfuse's own reformatting.

    Langfuse parses JSON text, reorders keys, respells fractions and drops control characters.
    """

    def words(part: object) -> Iterator[str]:
        if isinstance(part, dict | list):
            for each in part.values() if isinstance(part, dict) else part:
                yield from words(each)
        elif part is not None:
            text = f"{part:.6g}" if type(part) in (int, float) else str(part)
            yield "".join(filter(str.isalnum, text))

    plain = orjson.loads(orjson.dumps(rewrite(value, well_formed)))
    with suppress(orjson.JSONDecodeError):
        plain = orjson.loads(plain) if isinstance(plain, str) else plain
    # The prefix keeps a digest that is all digits from being parsed as a number.
    return f"sha:{digest(' '.join(sorted(filter(None, words(plain)))))}"


def _digests(observation: Observation) -> dict[str, object]:
    parts = {"input_digest": observation.input, "output_digest": observation.output}
    return {name: content_digest(part) for name, part in parts.items()}


def _case(traced: TurnInContext) -> dict[str, object]:
    """Return what a dataset item needs to put the turn to the bot again, under its names."""
    turn = traced.turn
    return {
        "turn_query": turn.query,
        "turn_response": turn.response,
        "site": turn.site_name,
        "session_id": turn.session_id or None,
        "features": turn.features,
        "history": [{"role": each.role, "content": each.content} for each in traced.history],
        "state": traced.state,
        "cta": turn.cta,
        "open_tools": turn.open_tools or None,
    }


def _interrupted(turn: Turn, found: list[Observation]) -> Iterator[int]:
    """Yield the indexes of what was under way when the turn failed or was cancelled."""
    if turn.status == "ok":
        return
    yield from {0, len(turn.stages)}
    for index, each in enumerate(found):
        if each.type in ("generation", "tool") and not each.output and not each.level:
            yield index


def _stage_index(turn: Turn, moment_ms: float) -> int:
    return sum(stage.start_ms <= moment_ms for stage in turn.stages)


def _root(turn: Turn, end_ms: float) -> Observation:
    decided = ("status", "answered", "unanswered_reason", "intent", "route", "skills", "cost")
    problems = ("unsupported", "model_error", "notices", "trimmed")
    metadata = {name: getattr(turn, name) for name in (*decided, *problems)}
    return Observation(
        name=TRACE_NAME,
        type="agent",
        start_ms=0,
        end_ms=end_ms,
        parent=None,
        input={"query": turn.query},
        output={"response": turn.response},
        metadata={"turn": turn.number, "state_after": turn.state, **metadata},
    )


def _stage(turn: Turn, stage: Stage) -> Observation:
    plain = Observation(name=stage.name, start_ms=stage.start_ms, end_ms=stage.end_ms)
    chain = replace(plain, type="chain", input={"query": turn.query})
    route = {"route": turn.route, "reason": turn.route_reason}
    match stage.name:
        case "retrieve":
            return replace(chain, type="retriever", output=turn.sources)
        case "classify":
            output = {"intent": turn.intent, "skills": turn.skills}
            return replace(chain, output=output, metadata={"ranking": turn.ranking})
        case "route":
            return replace(chain, type="guardrail", input={"intent": turn.intent}, output=route)
        case "booking":
            return replace(chain, output={**route, "booking": turn.state.booking})
        case "handoff":
            return replace(chain, output={**route, "handoff": turn.state.handoff})
        case "answer":
            return replace(chain, output={"response": turn.response})
        case _:
            return plain


def _generation(call: ModelCall) -> Observation:
    reply = Message("assistant", call.reply, call.tool_calls)
    return Observation(
        name=f"{call.stage}-generation",
        type="generation",
        start_ms=call.start_ms,
        end_ms=call.end_ms,
        input=[_chat_message(message) for message in call.messages],
        output=_chat_message(reply) if call.reply or call.tool_calls else None,
        metadata={
            "prompt": call.prompt,
            "prompt_version": call.prompt_version,
            "tools": call.tools or None,
        },
        call=call,
    )


def _chat_message(message: Message) -> dict[str, Any]:
    """Write a message in OpenAI's form, which Langfuse shows as a conversation."""
    extras = {
        "tool_calls": [_function_call(call) for call in message.tool_calls],
        "tool_call_id": message.tool_call_id,
    }
    given = {key: value for key, value in extras.items() if value}
    return {"role": message.role, "content": message.content, **given}


def _function_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _tool(use: ToolUse) -> Observation:
    return Observation(
        name=use.name,
        type="tool",
        start_ms=use.start_ms,
        end_ms=use.end_ms,
        input=use.arguments,
        output=use.result,
        level="ERROR" if use.failed else None,
        problem=use.result if use.failed else None,
    )
