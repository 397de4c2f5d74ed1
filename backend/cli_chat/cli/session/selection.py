"""Select conversations and turns: by id, site and age."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import click

from cli_chat.app.selection import expand_prefix, select_session
from cli_chat.chat.service import Service
from cli_chat.cli import completion
from cli_chat.cli.command import report
from cli_chat.cli.output import warn
from cli_chat.cli.service import open_service
from cli_chat.core.errors import UnknownSiteError, UsageError
from cli_chat.core.text import count
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.history.base import History, Summary
from cli_chat.site.catalog import find_site

_Function = TypeVar("_Function", bound=Callable[..., Any])

_UNITS = {
    "s": "seconds",
    "sec": "seconds",
    "m": "minutes",
    "min": "minutes",
    "h": "hours",
    "d": "days",
    "w": "weeks",
}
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
    """The moment that an age such as `30d` reaches back to, or that a date names."""
    with suppress(ValueError, OverflowError):
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.strip().lower()):
            for short, unit in _UNITS.items():
                if age[2] in (short, unit, unit[:-1]):
                    return datetime.now(UTC) - timedelta(**{unit: float(age[1])})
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


@dataclass(frozen=True, slots=True)
class Filters:
    """What `filter_options` were given."""

    site: str | None
    since: datetime | None
    older_than: datetime | None

    @property
    def site_name(self) -> str | None:
        """The site's name as conversations and leads store it."""
        return self.site and _stored_name(self.site)

    def summaries(
        self, history: History, *, offset: int = 0, limit: int | None = None
    ) -> list[Summary]:
        return history.summaries(
            site_name=self.site_name,
            since=self.since,
            before=self.older_than,
            offset=offset,
            limit=limit,
        )

    def replace_ids(self, session_ids: Sequence[str], everything: bool) -> bool:
        """Whether these or --all choose the conversations, and not ids or the default."""
        chosen = everything or (self.site, self.since, self.older_than) != (None, None, None)
        if chosen and session_ids:
            raise UsageError("Give either ids, or --all, --site, --since and --older-than.")
        return chosen


def _stored_name(site: str) -> str:

    try:
        return find_site(Workspace.find(), site).name
    except UnknownSiteError:  # conversations outlive their site
        return site


@contextmanager
def open_store(environment: str | None) -> Iterator[Service]:

    with open_service(Workspace.find(), environment) as service:
        yield service


class DamageReport:
    """Prints each damaged conversation that is skipped, and then has the exit code."""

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
        """The turn that --turn names, or the last."""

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
    """By its id or a unique prefix; else the one pinned by CLI_CHAT_SESSION; else the last used."""

    workspace = Workspace.find()
    wanted = select_session(workspace, session_id, warn)
    if session_id and not (whole_id or wanted.bookmark):
        with open_service(workspace, environment) as service:
            wanted = select_session(workspace, expand_prefix(service.history, session_id), warn)
    with open_service(workspace, environment, wanted, debug=debug) as service:
        bot = wanted.bookmark.bot if wanted.bookmark else None
        yield StoredConversation(service, wanted.require(service.history), bot)


def require_turn(turns: Sequence[Turn], number: int) -> Turn:
    if number > len(turns):
        id = turns[0].session_id
        raise UsageError(
            f"{id} has {count(len(turns), 'turn')}, so there is no turn {number}. "
            f"See cli-session show {id}."
        )
    return turns[number - 1]
