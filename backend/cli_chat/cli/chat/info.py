"""cli-chat --info."""

from dataclasses import asdict

from cli_chat.cli.output import show_json, show_table
from cli_chat.cli.wanted import find_wanted
from cli_chat.core.errors import UsageError
from cli_chat.core.workspace import Workspace


def show_info(session_id: str | None, *, as_json: bool) -> None:
    workspace = Workspace.find()
    wanted = find_wanted(workspace, session_id)
    if (bookmark := wanted.bookmark) is None:
        raise UsageError(
            f"The conversation {wanted.session_id} has not been used from this workspace. "
            f"Look it up in the store with: cli-session show {wanted.session_id}"
        )
    log = workspace.log_file(bookmark.session_id)
    if as_json:
        show_json(asdict(bookmark) | {"log": str(log)})
        return
    show_table(
        [
            ("Session:", bookmark.session_id),
            ("Site:", bookmark.site_name),
            ("Created:", bookmark.created_at),
            ("Turns:", bookmark.turn_count),
            ("Last message:", bookmark.last_message_at),
            ("Environment:", bookmark.environment),
            ("Store:", bookmark.store),
            ("Log:", workspace.display(log)),
        ]
    )
