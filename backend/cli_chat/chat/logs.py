"""Format a turn as text for a log, and collect the debug lines of the running turn."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from os import PathLike
from pathlib import Path

from cli_chat.core.files import append_privately
from cli_chat.core.messages import Message
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import printable
from cli_chat.core.turn import ModelCall, Score, Source, ToolUse, Turn

TURN_LOGGER = "cli_chat.turns"

turn_debug_lines: ContextVar[list[str] | None] = ContextVar("turn_debug_lines", default=None)
"""The debug buffer of the turn that is running."""

_RANKS_SHOWN = 5
_LINE_START = re.compile(r"\n(?=.)")


class SafeFormatter(logging.Formatter):
    """Formats log lines with secrets masked and control characters escaped."""

    def __init__(self, redact: Redactor) -> None:
        super().__init__("%(asctime)s %(name)s: %(message)s")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return printable(self._redact(super().format(record)))


class _TurnText:
    """Formats the turn only if a handler prints it."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def __str__(self) -> str:
        return format_turn(self._turn)


def log_turn(turn: Turn) -> None:
    # At debug level: a turn's text holds the visitor's words, and hosts often collect all of INFO.
    logging.getLogger(TURN_LOGGER).debug("%s", _TurnText(turn))


@contextmanager
def log_to(path: str | PathLike[str]) -> Iterator[None]:
    """Append each turn and our debug lines to a file, for the length of the block."""
    append_privately(Path(path), "")
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(SafeFormatter(Redactor()))
    with closing(handler), logging_through(handler):
        yield


@contextmanager
def logging_through(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("cli_chat")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def format_turn(turn: Turn, debug_lines: Sequence[str] = ()) -> str:
    title = f"=== Turn {turn.number} of {turn.session_id}, {turn.created_at}: {turn.status} ==="
    parts = [
        _block("Visitor", [turn.query]),
        _block("Bot", [turn.response]),
        _block("Error", [turn.error or ""]),
        _block("Notices", turn.notices),
        _block("Decisions", (f"{name}: {value}" for name, value in _facts(turn) if value)),
        _block("Sources", (_source(n, each) for n, each in enumerate(turn.sources, start=1))),
        *(_block(f"Model call ({call.stage})", _model_call(call)) for call in turn.model_calls),
        _block("Tools", map(_tool_use, turn.tool_calls)),
        _block("Timings", (f"{name}: {ms:.1f} ms" for name, ms in turn.timings_ms.items())),
        _block("Debug", debug_lines),
    ]
    return printable("\n".join([title, *filter(None, parts), "\n"]))


def message_lines(messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
        yield _block(message.role, [message.content, *calls])


def _block(title: str, lines: Iterable[str]) -> str:
    """Return the lines under a title, indented so that no quoted text passes for a heading."""
    body = printable("\n".join(filter(None, lines)))
    return f"{title}:" + _LINE_START.sub("\n  ", f"\n{body}") if body else ""


def _facts(turn: Turn) -> Iterator[tuple[str, object]]:
    yield from {"site": turn.site_name, "environment": turn.environment, "bot": turn.bot}.items()
    yield from {"system": turn.system, "model": turn.model, "button": turn.cta}.items()
    yield "features", ", ".join(f"{name}={on}".lower() for name, on in turn.features.items())
    yield "context keys", ", ".join(turn.context_keys)
    yield "intent", turn.intent and f"{turn.intent} ({_scores(turn.ranking.intents)})"
    skills = ", ".join(turn.skills) or "none"
    yield "skills", (turn.skills or turn.intent) and f"{skills} ({_scores(turn.ranking.skills)})"
    yield "route", turn.route and f"{turn.route} ({turn.route_reason})"
    yield "confidence", None if turn.confidence is None else f"{turn.confidence:.2f}"
    yield "not answered", turn.unanswered_reason
    booking = turn.state.booking
    yield "booking", booking and " ".join(filter(None, [booking.step, booking.redirect_url]))
    yield "handoff", turn.state.handoff and turn.state.handoff.step
    yield "stopped", ", ".join(f"{each.text} ({each.kind})" for each in turn.unsupported)
    yield "model error", turn.model_error or ""
    yield "trimmed", ", ".join(turn.trimmed)
    yield "tokens", turn.usage and f"{turn.usage.input} in, {turn.usage.output} out"


def _scores(scores: Sequence[Score]) -> str:
    return ", ".join(f"{each.name} {each.score:.2f}" for each in scores[:_RANKS_SHOWN])


def _source(number: int, source: Source) -> str:
    facts = [source.url, f"score {source.score:.2f}", "cited" if source.cited else None]
    title = f"[{number}] {source.page} ({', '.join(filter(None, facts))})"
    return _block(title, [source.heading, source.text]) or title


def _model_call(call: ModelCall) -> Iterator[str]:
    yield f"model: {call.model}; prompt: {call.prompt}, version {call.prompt_version}"
    yield f"tools: {', '.join(call.tools)}" if call.tools else ""
    yield _block("sent", message_lines(call.messages))
    yield _block("received", message_lines([Message("assistant", call.reply, call.tool_calls)]))


def _tool_use(use: ToolUse) -> str:
    title = f"{use.name}({use.arguments}) {'failed' if use.failed else 'returned'}"
    return _block(title, [use.result]) or title
