"""The options that select conversations and turns, and opening what they select."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from cli_chat.app.conversations import require_turn
from cli_chat.app.selection import expand_prefix, select_session
from cli_chat.chat.service import Service
from cli_chat.cli import completion
from cli_chat.cli.command import report
from cli_chat.cli.output import warn
from cli_chat.cli.service import open_service
from cli_chat.core.clock import parse_duration
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.history.summary import Summary

_Function = TypeVar("_Function", bound=Callable[..., Any])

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


def parse_age(text: str) -> datetime:
    """Return the moment that an age such as `30d` reaches back to, or that a date names."""
    with suppress(ValueError, OverflowError):
        if (age := parse_duration(text)) is not None:
            return datetime.now(UTC) - age
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    raise click.BadParameter(
        f"{text!r} is no age. Write 45m, 12h, 30d or 2w, or a date as 2026-12-01."
    )


ids_argument = click.argument(
    "session_ids", metavar="[ID]...", nargs=-1, shell_complete=completion.session_ids
)
all_option = click.option("--all", "everything", is_flag=True, help="Every conversation.")
_site = click.option(
    "-s", "--site", metavar="NAME", shell_complete=completion.sites, help="Only this site's."
)
since_option = click.option(
    "--since",
    type=parse_age,
    metavar="AGE",
    help="Only those with a message since then: 45m, 12h, 30d, 2w or a date.",
)
_older_than = click.option(
    "--older-than", type=parse_age, metavar="AGE", help="Only those with no message since then."
)


def filter_options(function: _Function) -> _Function:
    return _site(since_option(_older_than(function)))


@contextmanager
def open_store(environment: str | None) -> Iterator[Service]:
    with open_service(Workspace.find(), environment) as service:
        yield service


class DamageReport:
    """Prints each damaged or missing conversation, and keeps the exit code that follows."""

    exit_code: int | None = None

    def add(self, problem: str) -> None:
        self.exit_code = report(problem)


@dataclass(frozen=True, slots=True)
class StoredConversation:
    """A conversation that is in the store. Reading it does not need its site."""

    service: Service
    summary: Summary
    bot: str | None = None
    """The --bot that it was last used with."""

    @property
    def id(self) -> str:
        return self.summary.session_id

    def turns(self) -> list[Turn]:
        return self.service.history.turns(self.id)

    def turn(self, number: int | None = None) -> Turn:
        """Return the turn that --turn names, or the last."""
        if number is None:
            return self.service.history.turns(self.id, last=1)[0]
        return require_turn(self.turns(), number)

    def mark(self, session_id: str) -> None:
        """Make this conversation, or a copy of it, the last used."""
        assert self.service.files, "open_service gives every command the session files"
        self.service.files.mark(self.service.history, session_id, self.bot)


@contextmanager
def open_conversation(
    session_id: str | None,
    environment: str | None = None,
    *,
    debug: bool = False,
    whole_id: bool = False,
) -> Iterator[StoredConversation]:
    """Open the conversation with that id or prefix, else CLI_CHAT_SESSION's, else the last used."""
    workspace = Workspace.find()
    wanted = select_session(workspace, session_id, warn)
    if session_id and not (whole_id or wanted.bookmark):
        with open_service(workspace, environment) as service:
            wanted = select_session(workspace, expand_prefix(service.history, session_id), warn)
    with open_service(workspace, environment, wanted, debug=debug) as service:
        bot = wanted.bookmark.bot if wanted.bookmark else None
        yield StoredConversation(service, wanted.require(service.history), bot)
