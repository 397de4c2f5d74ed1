"""Trace each turn of a command, and add it to a dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import click
import orjson

from cli_chat.app.save_turn import (
    SavedItem,
    SaveEvent,
    TraceSent,
    TurnExporter,
    nobody_approves,
    writable_dataset,
)
from cli_chat.chat.chat import Chat
from cli_chat.cli.output import StatusLine, can_ask, say, warn
from cli_chat.cli.rendering import Renderer
from cli_chat.core.events import Finished, Notice, Progress
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.item import EvalType
from cli_chat.evals.grading.checks import Checks


def show_and_ask(item: dict[str, Any], *, yes: bool) -> bool:
    """Show an item that has a visitor's words, and ask whether to save it."""
    say("A visitor wrote this. Check it for names, addresses and anything else personal:")
    say(orjson.dumps(item, option=orjson.OPT_INDENT_2).decode())
    if yes:
        return True
    return click.confirm("Save it?", err=True) if can_ask() else nobody_approves(item)


class SaveProgress(StatusLine):
    """Shows what a `TurnExporter` reports. `on_saved` prints each saved item."""

    def __init__(self, on_saved: Callable[[str], None] = say) -> None:
        super().__init__()
        self._on_saved = on_saved

    def handle(self, event: SaveEvent) -> None:
        if isinstance(event, Progress):
            self.update(event.text)
            return
        self.clear()
        match event:
            case Notice(text):
                warn(text)
            case TraceSent(url=url):
                say(f"Trace: {url}", dim=True)
            case SavedItem():
                self._on_saved(str(event))


class TurnSaver(Renderer):
    """Does --trace and --add-to-dataset. It refuses missing keys or a bad name before any turn."""

    def __init__(
        self,
        settings: Settings,
        *,
        trace: bool = False,
        dataset: str | None = None,
        dataset_type: str = "e2e",
        checks: Checks | None = None,
        keep_personal: bool = False,
        yes: bool = False,
        chat: Chat | None = None,
    ) -> None:
        self._checks = checks or Checks()
        self._trace = trace
        self._dataset = None if dataset is None else writable_dataset(dataset)
        self._type = cast(EvalType, dataset_type)
        self._progress = SaveProgress()
        self._exporter = TurnExporter(
            settings,
            self._progress.handle,
            keep_personal=keep_personal,
            approve=partial(show_and_ask, yes=yes),
        )
        self._untraced: list[Turn] = []
        self._chat = chat
        if trace:
            self._exporter.connect()

    def on_finished(self, event: Finished) -> None:
        """Keep a cancelled turn's trace for later, since Ctrl-C skips `after_turn`."""
        if self._trace and event.turn.status == "cancelled":
            self._untraced.append(event.turn)

    def after_turn(self, chat: Chat, turn: Turn) -> None:
        self._chat = chat
        if self._trace:
            self._untraced = [*(each for each in self._untraced if each is not turn), turn]
            self._send_traces()
        if self._dataset and turn.status == "ok":
            self.save(chat, turn, self._dataset)
        elif self._dataset:
            warn(f"The turn did not finish, so it is not added to {self._dataset}.")

    def save(self, chat: Chat, turn: Turn, dataset: str) -> None:
        earlier = chat.turns[: turn.number - 1]
        with self._progress:
            self._exporter.save_checked(turn, earlier, dataset, self._type, self._checks)

    def close(self) -> None:
        try:
            self._send_traces()
        finally:
            self._exporter.close()

    def _send_traces(self) -> None:
        with self._progress:
            while self._untraced:
                turn = self._untraced.pop(0)
                stored = self._chat.history.turns(turn.session_id) if self._chat else []
                self._exporter.trace(turn, stored[: turn.number - 1])
