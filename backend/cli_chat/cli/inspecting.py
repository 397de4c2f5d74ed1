"""Seeing inside a turn: the model's traffic, the reasons, and the classifier's scores."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from cli_chat.chat.account import message_lines
from cli_chat.chat.chat import Chat, TurnFailedError
from cli_chat.cli.output import say, show
from cli_chat.cli.rendering import Asides, Renderer
from cli_chat.cli.why import why_lines
from cli_chat.core import events
from cli_chat.core.errors import UsageError
from cli_chat.core.messages import Message
from cli_chat.core.turn import Score, Turn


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
    """A turn that stopped once it was classified."""
    asides = Asides()
    with closing(chat.rank(message)) as stream:
        for event in stream:
            if isinstance(event, events.Finished):
                turn = event.turn
            else:
                asides.handle(event)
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
    """The threshold is a line among the scores, where it falls."""
    rows = [(each.score, "*" if each.name in chosen else " ", each.name) for each in scores]
    if threshold is not None:
        rows.append((threshold, " ", "------ threshold"))
    for score, mark, name in sorted(rows, key=lambda row: -row[0]):
        yield f"  {mark} {score:.2f}  {name}"
