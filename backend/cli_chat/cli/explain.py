"""Explain a turn (--why), show the model's traffic, and list the classifier's scores (--rank)."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from cli_chat.bot.base import capabilities_of
from cli_chat.chat.chat import Chat, TurnFailedError
from cli_chat.chat.logs import message_lines
from cli_chat.cli.output import say, show, show_json
from cli_chat.cli.rendering import Renderer, StatusRenderer
from cli_chat.core import events
from cli_chat.core.errors import UsageError
from cli_chat.core.messages import Message
from cli_chat.core.text import count, shorten
from cli_chat.core.turn import NO_INTENT, RULE_ROUTES, Score, Source, Turn

_LABEL_WIDTH = 11
_LINES_SHOWN = 3
_INTENTS_SHOWN = 3
_PASSAGES_SHOWN = 8


def show_why(turn: Turn, *, full: bool, as_json: bool) -> None:
    """Print a turn's explanation, which as JSON is the Turn itself."""
    if as_json:
        show_json(turn)
    else:
        show("\n".join(why_lines(turn, full)))


def why_lines(turn: Turn, full: bool = False) -> Iterator[str]:
    """Yield a one-screen explanation. `full` adds every passage and the exact prompts."""
    uses_settings = capabilities_of(turn.bot).uses_settings
    answerer = turn.model if uses_settings else f"{turn.bot}, model {turn.model}"
    yield f"Turn {turn.number} of {turn.session_id} ({turn.system} system, {answerer})"
    sections: dict[str, Iterable[str | None]] = {
        "Message": _wrapped(turn.query, full),
        "Answer": _wrapped(turn.response, full),
        turn.status.capitalize(): [] if turn.status == "ok" else [turn.error or "by the user"],
        "Intent": _intent(turn),
        "Route": [turn.route and ": ".join(filter(None, [turn.route, turn.route_reason]))],
        "Skills": _skills(turn),
        "Passages": _passages(turn.sources, full=full),
        "Confidence": [None if turn.confidence is None else f"{turn.confidence:.2f}"],
        "Tools": _tools(turn),
        "No answer": [turn.unanswered_reason],
        "Stopped": [f"{each.text} ({each.kind})" for each in turn.unsupported],
        "Trimmed": [", ".join(turn.trimmed)],
        "Notices": turn.notices,
        "Time": [", ".join(f"{name} {ms:,.0f}" for name, ms in turn.timings_ms.items()) + " ms"],
        "Tokens": _tokens(turn),
    }
    for label, lines in sections.items():
        for number, line in enumerate(filter(None, lines)):
            yield f"{'' if number else label:<{_LABEL_WIDTH}}{line}"
    if full:
        yield from _prompts(turn)


def _text_width() -> int:
    return max(shutil.get_terminal_size().columns, 80) - _LABEL_WIDTH


def _wrapped(text: str, full: bool) -> list[str]:
    lines = None if full else _LINES_SHOWN
    return textwrap.wrap(" ".join(text.split()), _text_width(), max_lines=lines, placeholder=" …")


def _intent(turn: Turn) -> Iterator[str]:
    if turn.intent is None:
        yield f"none: {_why_unclassified(turn)}"
        return
    scores, threshold = turn.ranking.intents, turn.ranking.intent_threshold
    none_fits = turn.intent == NO_INTENT and scores and scores[0].name != NO_INTENT
    yield turn.intent + (", since none fits" if none_fits else "") + _threshold(threshold)
    width = max((len(each.name) for each in scores[:_INTENTS_SHOWN]), default=0)
    for each in scores[:_INTENTS_SHOWN]:
        examples = ", ".join(f'"{example}"' for example in each.examples)
        start = f"{each.score:.2f} {each.name:<{width}}  "
        yield (
            start + shorten(examples and f"like {examples}", _text_width() - len(start))
        ).rstrip()


def _why_unclassified(turn: Turn) -> str:
    if not capabilities_of(turn.bot).reports_decisions:
        return "this bot reported none"
    if turn.route in RULE_ROUTES:
        return f"a {turn.route.lower()} step is not classified"
    return "the legacy system has none" if turn.system == "legacy" else "the turn ended before it"


def _skills(turn: Turn) -> Iterator[str]:
    if turn.intent is None and not turn.skills:
        return
    by_name = {each.name: each for each in turn.ranking.skills}
    chosen = [_scored(by_name[name]) if name in by_name else name for name in turn.skills]
    passed_over = [_scored(each) for each in turn.ranking.skills if each.name not in turn.skills]
    line = (", ".join(chosen) or "none") + _threshold(turn.ranking.skill_threshold)
    yield f"{line}; next: {passed_over[0]}" if passed_over else line


def _scored(score: Score) -> str:
    return f"{score.name} {score.score:.2f}"


def _threshold(threshold: float | None) -> str:
    return "" if threshold is None else f" (threshold {threshold:.2f})"


def _passages(sources: Sequence[Source], *, full: bool) -> Iterator[str]:
    if sources:
        yield "     keyword embedding cited"
    hidden = 0
    for number, source in enumerate(sources, start=1):
        if not (full or source.cited or number <= _PASSAGES_SHOWN):
            hidden += 1
            continue
        ranks = f"{source.keyword_rank or '-':>7} {source.embedding_rank or '-':>9}"
        start = f"{f'[{number}]':<4} {ranks} {'yes' if source.cited else 'no':<5} "
        about = source.heading.rpartition(" > ")[2] or source.text
        yield start + shorten(f"{source.page}: {about}", _text_width() - len(start))
    if hidden:
        yield f"and {count(hidden, 'more passage')}, not cited; --full lists them"


def _tools(turn: Turn) -> Iterator[str]:
    for use in turn.tool_calls:
        outcome = "failed:" if use.failed else "gave"
        yield shorten(f"{use.name}({use.arguments}) {outcome} {use.result}", _text_width())


def _tokens(turn: Turn) -> Iterator[str]:
    for call in turn.model_calls:
        usage = f"{call.usage.input:,} in, {call.usage.output:,} out" if call.usage else "unknown"
        cache = {"from": call.details.cached_tokens, "into": call.details.cache_write_tokens}
        usage += "".join(f", {tokens:,} {way} the cache" for way, tokens in cache.items() if tokens)
        yield f"{call.stage}: {usage} (prompt {call.prompt})"
    if turn.cost is not None:
        yield f"cost: ${turn.cost:.4f}" if turn.cost >= 0.001 else f"cost: ${turn.cost:.6f}"
    if not turn.model_calls and capabilities_of(turn.bot).reports_decisions:
        yield "none: no model was called"


def _prompts(turn: Turn) -> Iterator[str]:
    for call in turn.model_calls:
        yield f"\nSent to {call.model} in the stage {call.stage}:"
        yield from message_lines(call.messages)
    if not turn.model_calls:
        yield "\nNo prompt was sent. The passages were:"
        for number, source in enumerate(turn.sources, start=1):
            yield f"\n[{number}] {source.page}: {source.heading}\n{source.text}"


class TrafficRenderer(Renderer):
    """Prints what goes to and comes from the model, on standard error."""

    def __init__(self, *, prompts: bool, responses: bool) -> None:
        self._prompts, self._responses = prompts, responses

    def handle(self, event: events.Event) -> None:
        if self._prompts and isinstance(event, events.ModelAsked):
            tools = f", tools: {', '.join(event.tools)}" if event.tools else ""
            _print(f"Sent to {event.model} (prompt {event.prompt}{tools})", event.messages)
        elif self._responses and isinstance(event, events.ModelReplied):
            _print("Received", [Message("assistant", event.text, event.tool_calls)])


def _print(title: str, messages: Sequence[Message]) -> None:
    say("\n".join(["", f"--- {title} ---", *message_lines(messages), "---"]), dim=True)


class WhyRenderer(Renderer):
    """Explains each turn after its answer. With `aside`, on standard error."""

    def __init__(self, *, full: bool, aside: bool) -> None:
        self._full, self._print = full, say if aside else show

    def on_finished(self, event: events.Finished) -> None:
        self._print("\n".join(["", *why_lines(event.turn, self._full)]))


def rank(chat: Chat, message: str) -> Turn:
    """Classify a message, and return the turn as it was at that point."""
    status = StatusRenderer()
    with closing(chat.rank(message)) as stream:
        for event in stream:
            if isinstance(event, events.Finished):
                turn = event.turn
            else:
                status.handle(event)
    if turn.status != "ok":
        raise TurnFailedError(turn)
    if turn.intent is None and not turn.skills:
        subject = "The legacy system" if turn.system == "legacy" else f"The bot {turn.bot}"
        raise UsageError(f"{subject} reports no intents or skills, so there is nothing to rank.")
    return turn


def ranking_lines(turn: Turn) -> Iterator[str]:
    ranking = turn.ranking
    yield f"Intent: {turn.intent}"
    yield from _score_lines(ranking.intents, [turn.intent], ranking.intent_threshold)
    yield f"Skills: {', '.join(turn.skills) or 'none'}"
    yield from _score_lines(ranking.skills, turn.skills, ranking.skill_threshold)


def _score_lines(
    scores: Sequence[Score], chosen: Sequence[str | None], threshold: float | None
) -> Iterator[str]:
    """Yield a line for each score, and one for the threshold where it falls among them."""
    rows = [(each.score, "*" if each.name in chosen else " ", each.name) for each in scores]
    if threshold is not None:
        rows.append((threshold, " ", "------ threshold"))
    for score, mark, name in sorted(rows, key=lambda row: -row[0]):
        yield f"  {mark} {score:.2f}  {name}"
