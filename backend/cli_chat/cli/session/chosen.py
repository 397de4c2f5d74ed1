"""The conversation and the turn that a subcommand of cli-session is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from cli_chat.cli import completion

if TYPE_CHECKING:
    from cli_chat.chat.service import Service
    from cli_chat.core.turn import Turn
    from cli_chat.history.base import Summary

id_argument = click.argument(
    "session_id", metavar="[ID]", required=False, shell_complete=completion.session_ids
)
turn_option = click.option(
    "--turn",
    "number",
    type=click.IntRange(min=1),
    metavar="N",
    help="Which turn, counted from 1. The default is the last.",
)


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation that is in the store. Reading it does not need its site."""

    service: "Service"
    summary: "Summary"
    bot: str | None = None
    """The --bot that it was last used with."""

    @property
    def id(self) -> str:
        return self.summary.session_id

    def turns(self) -> "list[Turn]":
        return self.service.history.turns(self.id)

    def turn(self, number: int | None = None) -> "Turn":
        """The turn that --turn names, or the last."""
        from cli_chat.core.errors import UsageError
        from cli_chat.core.text import count

        turns = self.service.history.turns(self.id, last=None if number else 1)
        if (number or 1) > len(turns):
            raise UsageError(
                f"{self.id} has {count(len(turns), 'turn')}, so there is no turn {number or 1}. "
                f"See cli-session show {self.id}."
            )
        return turns[(number or 1) - 1]

    def mark(self, session_id: str) -> None:
        """Make this conversation, or a copy of it, the last used."""
        assert self.service.journal, "open_service gives every command a journal"
        self.service.journal.mark(self.service.history, session_id, self.bot)


@contextmanager
def open_conversation(
    session_id: str | None,
    environment: str | None = None,
    *,
    debug: bool = False,
    whole_id: bool = False,
) -> Iterator[Conversation]:
    """By its id or a unique prefix; else the one pinned by CLI_CHAT_SESSION; else the last used."""
    from cli_chat.cli.service import open_service
    from cli_chat.cli.wanted import expand_prefix, find_wanted
    from cli_chat.core.workspace import Workspace

    workspace = Workspace.find()
    wanted = find_wanted(workspace, session_id)
    if session_id and not (whole_id or wanted.bookmark):
        with open_service(workspace, environment) as service:
            wanted = find_wanted(workspace, expand_prefix(service.history, session_id))
    with open_service(workspace, environment, wanted, debug=debug) as service:
        bot = wanted.bookmark.bot if wanted.bookmark else None
        yield Conversation(service, wanted.require(service.history), bot)
