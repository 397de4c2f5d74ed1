"""The console's state: the current conversation, and how its turns are shown."""

from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from cli_chat.chat.chat import Chat
from cli_chat.cli.console.display import Display
from cli_chat.cli.console.registry import Registry
from cli_chat.cli.console.renderer import ConsoleRenderer
from cli_chat.cli.rendering import JsonRenderer, Renderer, answerer_line, introduce, play_stream
from cli_chat.core import events
from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.secrets import Redactor
from cli_chat.core.turn import Turn

if TYPE_CHECKING:
    from cli_chat.cli.saving import TurnSaver


class ConsoleState:
    def __init__(
        self,
        chat: Chat,
        display: Display,
        commands: Registry,
        *,
        thoughts: bool,
        renderer: Renderer | None,
        watchers: Sequence[Renderer],
        keeper: "TurnSaver | None",
    ) -> None:
        self.chat = chat
        self.display = display
        self.commands = commands
        self.keeper = keeper
        self.notices: list[str] = []
        self.started = events.Started()
        """What the bot has said of itself."""
        self.is_over = False
        self.has_failed = False
        self._ours = ConsoleRenderer(display, thoughts=thoughts)
        self._renderers = [renderer or self._ours, *watchers]
        self._prints_json = isinstance(renderer, JsonRenderer)

    @property
    def redact(self) -> Redactor:
        return self.chat.chatbot.service.redactor(self.chat.context)

    def latest(self) -> Turn | None:
        return next(iter(self.chat.history.turns(self.chat.id, last=1)), None)

    def require_latest(self) -> Turn:
        if turn := self.latest():
            return turn
        raise UsageError("There is no turn yet. Send a message first.")

    def show(self, text: str) -> None:
        """Show a command's result. With --json it goes to standard error."""
        (self.display.note if self._prints_json else self.display.result)(self.redact(text), None)

    def notify(self, text: str) -> None:
        """Show a notice once, and keep it for /notices."""
        if text not in self.notices:
            self.notices.append(text)
            self._ours.on_notice(events.Notice(text))

    def play(self, stream: Generator[events.Event, None, None]) -> Turn:
        """Show a turn of this conversation. Ctrl-C is raised again once the turn is stored."""
        try:
            with self.display.busy() if self._renderers[0] is self._ours else nullcontext():
                turn = play_stream(self.chat, self._renderers, self._noted(stream))
        except CliChatError:
            self.has_failed = True
            raise
        self.has_failed |= turn.status != "ok"
        if self.keeper:
            self.keeper.after_turn(self.chat, turn)
        return turn

    def enter(self, chat: Chat) -> None:
        """Take up a conversation. If its bot cannot, the one in hand stays."""
        introduce(chat, self.display.note)
        started, notices = self._follow(chat.prepare())
        if chat.id != self.chat.id:
            try:
                notices += self._follow(self.chat.bot.leave(self.chat.id))[1]
            except CliChatError as error:
                notices.append(describe(error))
        self.chat, self.started = chat, started
        self.display.note(answerer_line(chat, started.model, "/model"))
        for notice in notices:
            self.notify(notice)

    def _follow(
        self, work: Generator[events.Event, None, None]
    ) -> tuple[events.Started, list[str]]:
        """Show the progress of work that is no turn."""
        started, notices = events.Started(), []
        with self.display.busy(), closing(work):
            for event in work:
                if isinstance(event, events.Started):
                    started = event
                elif isinstance(event, events.Notice):
                    notices.append(event.text)
                else:
                    self._ours.handle(event)
        return started, notices

    def _noted(
        self, stream: Generator[events.Event, None, None]
    ) -> Generator[events.Event, None, None]:
        with closing(stream):
            for event in stream:
                if isinstance(event, events.Notice) and event.text not in self.notices:
                    self.notices.append(event.text)
                yield event
