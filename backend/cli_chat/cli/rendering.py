"""Showing a turn as it happens."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from cli_chat.app.bookmarks import check_state_file
from cli_chat.chat.chat import Chat
from cli_chat.cli.command import report
from cli_chat.cli.output import StatusLine, say, show, show_json, warn
from cli_chat.core import events
from cli_chat.core.errors import describe
from cli_chat.core.text import shorten
from cli_chat.core.turn import OFFLINE, Turn

_Result = TypeVar("_Result")


class Renderer:
    """Has a method for each event that people see, which does nothing until overridden."""

    def handle(self, event: events.Event) -> None:
        """Pass an event to its method. Every event comes through here."""
        match event:
            case events.Text():
                self.on_text(event)
            case events.Thought():
                self.on_thought(event)
            case events.Progress():
                self.on_progress(event)
            case events.Notice():
                self.on_notice(event)
            case events.Log():
                self.on_log(event)
            case events.Plan():
                self.on_plan(event)
            case events.ToolCalled():
                self.on_tool_called(event)
            case events.ToolReturned():
                self.on_tool_returned(event)
            case events.Finished():
                self.on_finished(event)

    def on_text(self, event: events.Text) -> None: ...
    def on_thought(self, event: events.Thought) -> None: ...
    def on_progress(self, event: events.Progress) -> None: ...
    def on_notice(self, event: events.Notice) -> None: ...
    def on_log(self, event: events.Log) -> None: ...
    def on_plan(self, event: events.Plan) -> None: ...
    def on_tool_called(self, event: events.ToolCalled) -> None: ...
    def on_tool_returned(self, event: events.ToolReturned) -> None: ...

    def on_finished(self, event: events.Finished) -> None:
        """Handle the end of the turn, whether it finished, failed or was cancelled."""


def play(
    chat: Chat, renderers: Sequence[Renderer], message: str, *, cta: int | None = None
) -> Turn:
    """Send a message, and run its turn through renderers."""
    return play_stream(chat, renderers, chat.stream(message, cta=cta))


def play_stream(
    chat: Chat, renderers: Sequence[Renderer], stream: Generator[events.Event, None, None]
) -> Turn:
    """Render a turn's events and return the Turn. Ctrl-C is raised again once it is stored."""

    def render(event: events.Event) -> None:
        for renderer in renderers:
            renderer.handle(event)

    before = chat.last_turn
    try:
        with closing(stream):
            for event in stream:
                if not isinstance(event, events.Finished):
                    render(event)
    finally:
        if chat.last_turn is not None and chat.last_turn is not before:
            render(events.Finished(chat.last_turn))
    assert chat.last_turn is not None
    return chat.last_turn


def cited_sources(turn: Turn) -> Iterator[str]:
    """Yield one line for each cited page, with the numbers of its passages."""
    numbers: dict[tuple[str, str], list[str]] = {}
    for number, source in enumerate(turn.sources, start=1):
        if source.cited:
            page = (source.title or source.page, source.url or source.file)
            numbers.setdefault(page, []).append(str(number))
    for (title, place), cited in numbers.items():
        yield f"[{', '.join(cited)}] {shorten(title, 100)} - {place}"


class StatusRenderer(Renderer):
    """Prints everything but the result, on standard error."""

    def __init__(self) -> None:
        self._status = StatusLine()

    def follow(self, work: Generator[events.Event, None, _Result]) -> _Result:
        """Show the events of work that is no turn, and give its result."""
        with self._status, closing(work):
            try:
                while True:
                    self.handle(next(work))
            except StopIteration as end:
                result: _Result = end.value
                return result

    def clear(self) -> None:
        self._status.clear()

    def handle(self, event: events.Event) -> None:
        if not isinstance(event, events.Progress):
            self.clear()
        super().handle(event)

    def on_progress(self, event: events.Progress) -> None:
        self._status.update(event.text, event.done, event.total)

    def on_notice(self, event: events.Notice) -> None:
        warn(event.text)

    def on_tool_called(self, event: events.ToolCalled) -> None:
        say(shorten(f"Tool: {event.name} {event.arguments}", 200), dim=True)

    def on_tool_returned(self, event: events.ToolReturned) -> None:
        if event.failed:
            say(shorten(f"Tool failed: {event.name}: {event.result}", 300), colour="red")

    def on_finished(self, event: events.Finished) -> None:
        if event.turn.error:
            report(event.turn.error)
        elif event.turn.status == "cancelled":
            say("Cancelled.", dim=True)


class PlainRenderer(StatusRenderer):
    """Prints the answer as it comes, then its sources."""

    _BREAKS_THE_LINE = (events.Notice, events.Progress, events.ToolCalled, events.Finished)

    def __init__(self) -> None:
        super().__init__()
        self._line_is_open = False

    def handle(self, event: events.Event) -> None:
        if self._line_is_open and isinstance(event, self._BREAKS_THE_LINE):
            show()
            self._line_is_open = False
        super().handle(event)

    def on_text(self, event: events.Text) -> None:
        show(event.text, end="")
        self._line_is_open = not event.text.endswith("\n")

    def on_finished(self, event: events.Finished) -> None:
        if sources := list(cited_sources(event.turn)):
            show("\n".join(["", "Sources:", *sources]))
        super().on_finished(event)


class JsonRenderer(StatusRenderer):
    def on_finished(self, event: events.Finished) -> None:
        show_json(event.turn)
        super().on_finished(event)


def introduce(chat: Chat, tell: Callable[[str], None]) -> None:
    """Open the log. Its path comes first, so that it can be followed while the turn runs."""
    service = chat.chatbot.service
    if files := service.files:
        workspace = service.settings.workspace
        tell(f"Log: {workspace.display(workspace.log_file(chat.id))}")
        try:
            check_state_file(workspace, warn)
            files.open_log(chat.id)
        except OSError as error:
            warn(f"The log cannot be written. {describe(error)}")
    tell(f"Session: {chat.id} ({chat.history.name})")


def answerer_line(chat: Chat, reported_model: str | None = None, option: str = "--model") -> str:
    """Say who will answer. `option` is how the user can choose a model from here."""
    request = chat.next_request()
    if not chat.bot.capabilities.uses_settings:
        name = chat.chatbot.service.redactor(request.context)(request.bot_name)
        return f"Bot: {name}\nModel: {reported_model}" if reported_model else f"Bot: {name}"
    if request.model == OFFLINE:
        hint = f"Choose one with {option} openai:NAME or CLI_CHAT_MODEL."
        return f"Model: offline, which quotes the site. {hint}"
    return f"Model: {request.model}"
