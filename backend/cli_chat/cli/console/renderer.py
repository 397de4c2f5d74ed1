"""The console's own way to show a turn."""

from cli_chat.bot.base import capabilities_of
from cli_chat.cli.console.display import Display
from cli_chat.cli.output import progress_bar
from cli_chat.cli.rendering import Renderer, cited_sources
from cli_chat.core import events
from cli_chat.core.turn import Turn

_THOUGHT_KEPT = 1_000
_THOUGHT_SHOWN = 60
_ACTIVITIES = {"load": "Loading", "retrieve": "Searching the site", "answer": "Answering"}


class ConsoleRenderer(Renderer):
    """Shows the answer, and one dim line for each thing that happens beside it."""

    def __init__(self, display: Display, *, thoughts: bool) -> None:
        self._display = display
        self._shows_thoughts = thoughts
        self._thought = self._thought_end = self._progress = ""
        self._noticed: set[str] = set()

    def handle(self, event: events.Event) -> None:
        if not isinstance(event, events.Thought):
            self._end_thought()
        if isinstance(event, events.StageStarted):
            self._display.status(_ACTIVITIES.get(event.name, ""))
        super().handle(event)

    def on_text(self, event: events.Text) -> None:
        self._display.answer(event.text)

    def on_thought(self, event: events.Thought) -> None:
        """Show a thought's latest words while it lasts, and keep its first words."""
        if self._shows_thoughts:
            self._thought = (self._thought + event.text)[:_THOUGHT_KEPT]
            self._thought_end = (self._thought_end + event.text)[-_THOUGHT_SHOWN:]
        self._display.status(f"Thinking: {self._thought_end}".removesuffix(": "))

    def on_progress(self, event: events.Progress) -> None:
        if event.text != self._progress:
            self._progress = event.text
            self._display.brief(event.text)
        self._display.status(progress_bar(event.done, event.total) or "Working")

    def on_notice(self, event: events.Notice) -> None:
        """Show a notice in full the first time, and cut to one line when it comes again."""
        show = self._display.brief if event.text in self._noticed else self._display.note
        self._noticed.add(event.text)
        show(f"Notice: {event.text}", "notice")

    def on_log(self, event: events.Log) -> None:
        self._display.brief(f"{event.level.capitalize()}: {event.text}")

    def on_plan(self, event: events.Plan) -> None:
        ahead = [step.text for step in event.steps if step.status != "completed"]
        done = f"Plan, {len(event.steps) - len(ahead)} of {len(event.steps)} done"
        self._display.brief(f"{done}: {' → '.join(ahead)}" if ahead else done)

    def on_tool_called(self, event: events.ToolCalled) -> None:
        self._display.brief(f"Tool: {event.name} {event.arguments}")
        self._display.status(f"Running {event.name}")

    def on_tool_returned(self, event: events.ToolReturned) -> None:
        if event.failed:
            self._display.brief(f"✗ Tool failed: {event.name}: {event.result}", "error")
        self._display.status(_ACTIVITIES["answer"])

    def on_finished(self, event: events.Finished) -> None:
        turn, display = event.turn, self._display
        self._progress = ""
        display.gap()
        for source in cited_sources(turn):
            display.result(source, "aside")
        if turn.error:
            display.note(f"Error: {turn.error}", "error")
        elif turn.status == "cancelled":
            display.note("Cancelled.", "notice")
        display.note(cost_line(turn))

    def _end_thought(self) -> None:
        if self._thought.strip():
            self._display.brief(f"Thought: {self._thought}")
            self._display.status("")
        self._thought = self._thought_end = ""


def cost_line(turn: Turn) -> str:
    """Describe the time, the tokens and the share of the context window, where known."""
    spent = turn.timings_ms.get("total", 0)
    parts = [f"{spent:.0f} ms" if spent < 1000 else f"{spent / 1000:.1f} s"]
    if turn.usage:
        parts.append(f"{turn.usage.input:,} tokens in, {turn.usage.output:,} out")
    elif turn.model_calls or not capabilities_of(turn.bot).reports_decisions:
        parts.append("tokens unknown")
    else:
        parts.append("no model call")
    if turn.context_used is not None and turn.context_window:
        share = turn.context_used / turn.context_window
        percent = "under 1%" if share < 0.01 else f"{share:.0%}"
        parts.append(f"{percent} of the {turn.context_window:,}-token window")
    return " · ".join(parts)
