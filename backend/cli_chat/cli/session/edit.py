"""cli-session fork, undo and delete."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import click

from cli_chat.app.bookmarks import check_state_file
from cli_chat.app.conversations import (
    Deletion,
    Filters,
    delete_conversations,
    find_deletions,
    find_forks,
)
from cli_chat.app.leads import open_leads
from cli_chat.app.selection import select_session
from cli_chat.chat.conversations import copy_turns, drop_last_turn
from cli_chat.chat.leads import undo_leads
from cli_chat.chat.service import Service
from cli_chat.cli import options
from cli_chat.cli.output import StatusLine, can_ask, say, show, show_json, warn
from cli_chat.cli.session.selection import (
    all_option,
    filter_options,
    id_argument,
    ids_argument,
    open_conversation,
    open_store,
)
from cli_chat.core.errors import HistoryError, UsageError
from cli_chat.core.names import check_session_id, new_session_id
from cli_chat.core.text import count, shorten, some_of
from cli_chat.core.workspace import Workspace

_IDS_SHOWN = 10


@click.command()
@id_argument
@click.option("--at", type=click.IntRange(min=1), metavar="N", help="Copy only the first N turns.")
@click.option("--as", "new_id", metavar="ID", help="The copy's id. The default is a new one.")
@options.environment
@options.as_json
def fork(
    session_id: str | None,
    at: int | None,
    new_id: str | None,
    environment: str | None,
    as_json: bool,
) -> None:
    """Copy a conversation, and print the copy's id. The copy becomes the last used."""
    check_state_file(Workspace.find(), warn)
    with open_conversation(session_id, environment) as original:
        site_name = original.summary.site_name
        new_id = new_session_id(site_name) if new_id is None else check_session_id(new_id)
        copies = copy_turns(original.service.history, original.id, new_id, at)
        original.mark(new_id)
    copied = count(len(copies), "turn")
    say(f"Copied {copied} of {original.id}. Go on with: cli-chat --session {new_id}", dim=True)
    if as_json:
        facts = {"site_name": site_name, "turn_count": len(copies), "forked_from": original.id}
        show_json({"session_id": new_id, **facts})
    else:
        show(new_id)


@click.command()
@id_argument
@options.environment
@options.as_json
def undo(session_id: str | None, environment: str | None, as_json: bool) -> None:
    """Drop a conversation's last turn. With --json, that turn is printed."""
    check_state_file(Workspace.find(), warn)
    with open_conversation(session_id, environment, whole_id=True) as conversation:
        history = conversation.service.history
        with history.lock(conversation.id, warn):
            turn = drop_last_turn(history, conversation.id)
            undo_leads(conversation.service.leads, turn)
            conversation.mark(conversation.id)
    if as_json:
        show_json(turn)
    else:
        show(f"Dropped turn {turn.number} of {turn.session_id}: {shorten(turn.query, 60)}")
    if turn.number == 1:
        say("No turn is left, so the conversation is gone. Its log remains.", dim=True)


@click.command()
@ids_argument
@all_option
@filter_options
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.environment
@options.as_json
def delete(
    session_ids: tuple[str, ...],
    everything: bool,
    yes: bool,
    environment: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Delete conversations, with their logs and leads. A visitor's goes with its forks."""
    check_state_file(Workspace.find(), warn)
    filters = Filters(**given)
    with ExitStack() as stack:
        if filters.replace_ids(session_ids, everything):
            service = stack.enter_context(open_store(environment))
            targets = find_deletions(service, filters)
        else:
            targets = list(
                _deletions_by_id(list(dict.fromkeys(session_ids)) or [None], environment, stack)
            )
        if forks := find_forks(targets):
            ids = some_of([each.session_id for each in forks], _IDS_SHOWN)
            say(f"These forks hold a visitor's words, and go too: {ids}.")
            targets += forks
        if targets and not yes:
            _confirm([each.session_id for each in targets])
        status = stack.enter_context(StatusLine())
        deleted, kept = delete_conversations(
            targets, lambda each: status.update(each.text, each.done, each.total)
        )
    if as_json:
        show_json({"deleted": deleted, "kept": kept})
    else:
        show(f"Deleted {count(len(deleted), 'conversation')}.")
    if kept:
        raise HistoryError(
            f"Kept, as used meanwhile: {some_of(kept, _IDS_SHOWN)}. Run it again to delete them."
        )


def _deletions_by_id(
    session_ids: Sequence[str | None], environment: str | None, stack: ExitStack
) -> Iterator[Deletion]:
    workspace = Workspace.find()
    services: dict[str | None, Service] = {}
    for session_id in session_ids:
        wanted = select_session(workspace, session_id, warn)
        bookmark = wanted.bookmark
        where = environment or (bookmark.environment if bookmark else None)
        if where not in services:
            services[where] = stack.enter_context(open_store(where))
        history = services[where].history
        summary = history.summary(wanted.session_id)
        has_log = workspace.log_file(wanted.session_id).exists()
        is_listed = history.session_ids(wanted.session_id, limit=1) == [wanted.session_id]
        has_lead = bool(open_leads(services[where]).of_conversation(wanted.session_id))
        if not (is_listed or has_lead or (bookmark.store == history.name if bookmark else has_log)):
            raise HistoryError(f"{wanted.what_became_of_it(history)} See cli-session list.")
        yield Deletion(services[where], wanted.session_id, summary)


def _confirm(session_ids: Sequence[str]) -> None:
    what = f"{count(len(session_ids), 'conversation')} ({some_of(session_ids, _IDS_SHOWN)})"
    if not can_ask():
        raise UsageError(f"Deleting {what} cannot be undone. Add --yes to confirm it.")
    if not click.confirm(f"Delete {what}, with the logs?", err=True):
        raise UsageError("Nothing was deleted.")
