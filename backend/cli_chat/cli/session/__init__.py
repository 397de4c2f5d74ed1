"""cli-session, with the commands that only read: list, show, search and why."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, TypeVar

import click

from cli_chat.app.conversations import Filters
from cli_chat.app.leads import leads_without_conversation
from cli_chat.app.search import TurnSearch, find_rated, search_turns
from cli_chat.app.transfer import transcript_of
from cli_chat.cli import options
from cli_chat.cli.command import Group
from cli_chat.cli.explain import show_why
from cli_chat.cli.output import say, show, show_json, show_table, warn
from cli_chat.cli.session import edit, leads, promote, replay, transfer
from cli_chat.cli.session.selection import (
    DamageReport,
    filter_options,
    id_argument,
    open_conversation,
    open_store,
    turn_option,
)
from cli_chat.cli.session.transfer import as_text
from cli_chat.core.clock import to_the_minute
from cli_chat.core.text import shorten
from cli_chat.history.summary import Rating, Summary

T = TypeVar("T")

_QUERY_WIDTH = 50
_EXCERPT_WIDTH = 88
_MATCH_FIELDS = ("number", "created_at", "query", "response")

_limit = click.option(
    "-n",
    "--limit",
    type=click.IntRange(0, 1_000_000),
    default=20,
    metavar="N",
    help="How many to a page. The default is 20; 0 is all.",
)
_page = click.option(
    "--page", type=click.IntRange(1, 1_000_000), default=1, metavar="N", help="Which page."
)


@click.group("cli-session", cls=Group)
@options.version
def command() -> None:
    """Work with stored conversations. ID defaults to the one used last."""


@dataclass(frozen=True, slots=True)
class _Page:
    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def wanted(self) -> int:
        """Return one more than fits, which tells whether there is a next page."""
        return self.size + 1 if self.size else sys.maxsize

    def of(self, found: Sequence[T]) -> Sequence[T]:
        return found[: self.wanted - 1]

    def show_footer(self, found: Sequence[object], nothing: str) -> None:
        if not found:
            say(nothing if self.number == 1 else f"Page {self.number} is empty.", dim=True)
        elif len(found) == self.wanted:
            say(f"There are more: add --page {self.number + 1}.", dim=True)


@click.command("list")
@filter_options
@click.option(
    "--rated",
    type=click.Choice(["up", "down"], case_sensitive=False),
    help="Only those in which a visitor rated a turn so, with those turns.",
)
@_limit
@_page
@options.environment
@options.as_json
def list_conversations(
    rated: Rating | None,
    limit: int,
    page: int,
    environment: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """List conversations, newest first."""
    paging = _Page(page, limit)
    if rated:
        _list_rated(rated, Filters(**filters), paging, environment, as_json)
        return
    with open_store(environment) as service:
        history = service.history
        found = Filters(**filters).summaries(history, offset=paging.offset, limit=paging.wanted)
    if as_json:
        show_json(paging.of(found))
    elif found:
        rows = [
            (
                each.session_id,
                each.site_name,
                each.turn_count,
                to_the_minute(each.last_message_at),
                shorten(each.first_query, _QUERY_WIDTH) if each.turn_count else "(evicted)",
            )
            for each in paging.of(found)
        ]
        show_table([("ID", "SITE", "TURNS", "LAST (UTC)", "FIRST MESSAGE"), *rows])
    paging.show_footer(found, f"No conversation was found in {history.name}.")


def _list_rated(
    rating: Rating, filters: Filters, paging: _Page, environment: str | None, as_json: bool
) -> None:
    with open_store(environment) as service:
        rated = find_rated(service.history, rating, **filters.where)
        found = list(islice(rated, paging.offset, paging.offset + paging.wanted))
    if as_json:
        show_json(
            [
                asdict(each.summary) | {"rated_turns": [turn.number for turn in each.turns]}
                for each in paging.of(found)
            ]
        )
    elif found:
        rows = [
            (*_names(each.summary).values(), turn.number, shorten(turn.query, _QUERY_WIDTH))
            for each in paging.of(found)
            for turn in each.turns
        ]
        show_table([("ID", "SITE", "TURN", "MESSAGE"), *rows])
    paging.show_footer(found, f"No turn is rated {rating}.")


@click.command("show")
@id_argument
@click.option("--turn", "number", type=click.IntRange(min=1), metavar="N", help="Only this turn.")
@options.environment
@options.as_json
def show_conversation(
    session_id: str | None, number: int | None, environment: str | None, as_json: bool
) -> None:
    """Print a conversation."""
    with open_conversation(session_id, environment) as conversation:
        turns = [conversation.turn(number)] if number else conversation.turns()
        transcript = transcript_of(conversation.service.history, turns)
    if as_json:
        show_json({**_names(conversation.summary), "turns": list(transcript.rows())})
    else:
        show(as_text(turns, transcript.ratings))


@click.command()
@click.argument("text", nargs=-1, required=True)
@filter_options
@_limit
@_page
@options.environment
@options.as_json
def search(
    text: tuple[str, ...],
    limit: int,
    page: int,
    environment: str | None,
    as_json: bool,
    **filters: Any,
) -> int | None:
    """Find the turns whose message and answer hold every word of TEXT."""
    words, paging = TurnSearch(" ".join(text)), _Page(page, limit)
    with open_store(environment) as service:
        history = service.history
        damage = DamageReport()
        matches = search_turns(history, words, damage.add, **Filters(**filters).where)
        found = list(islice(matches, paging.offset, paging.offset + paging.wanted))
        for id in leads_without_conversation(service, text):
            warn(f"A lead without a conversation matches. To erase it: cli-session delete {id}")
    if as_json:
        show_json(
            [
                _names(summary) | {key: getattr(turn, key) for key in _MATCH_FIELDS}
                for summary, turn in paging.of(found)
            ]
        )
    else:
        for summary, turn in paging.of(found):
            show(f"{summary.session_id}, turn {turn.number}")
            show(f"  Visitor: {words.excerpt(turn.query, _EXCERPT_WIDTH)}")
            show(f"  Bot:     {words.excerpt(turn.response, _EXCERPT_WIDTH)}")
    paging.show_footer(found, f"No turn in {history.name} holds all of those words.")
    return damage.exit_code


@click.command()
@id_argument
@turn_option
@click.option("--full", is_flag=True, help="Add every passage and the exact prompt.")
@options.environment
@options.as_json
def why(
    session_id: str | None, number: int | None, full: bool, environment: str | None, as_json: bool
) -> None:
    """Explain a turn as it happened, whatever the site holds now."""
    with open_conversation(session_id, environment) as conversation:
        turn = conversation.turn(number)
    show_why(turn, full=full, as_json=as_json)


def _names(summary: Summary) -> dict[str, str]:
    return {"session_id": summary.session_id, "site_name": summary.site_name}


command.add_command(list_conversations)
command.add_command(show_conversation)
command.add_command(search)
command.add_command(transfer.export)
command.add_command(transfer.import_files)
command.add_command(edit.fork)
command.add_command(edit.undo)
command.add_command(edit.delete)
command.add_command(why)
command.add_command(leads.leads)
command.add_command(replay.replay)
command.add_command(promote.promote)
command.add_command(transfer.push)
