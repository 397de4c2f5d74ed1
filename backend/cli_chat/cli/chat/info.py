"""The options of cli-chat that send nothing: --info, --doctor and the stored context."""

from collections.abc import Mapping
from dataclasses import asdict

from cli_chat.app.selection import select_session
from cli_chat.cli.command import FAILED
from cli_chat.cli.output import say, show, show_json, show_table, warn
from cli_chat.core.errors import UsageError
from cli_chat.core.workspace import Workspace


def show_info(session_id: str | None, *, as_json: bool) -> None:
    workspace = Workspace.find()
    selected = select_session(workspace, session_id, warn)
    if (bookmark := selected.bookmark) is None:
        raise UsageError(
            f"The conversation {selected.session_id} has not been used from this workspace. "
            f"Look it up in the store with: cli-session show {selected.session_id}"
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


def manage_context(
    change: str | None, for_this_run: Mapping[str, str], *, shown: bool, as_json: bool, aside: bool
) -> None:
    """Change or show the stored context. With `aside`, print it on standard error."""
    from cli_chat.core.context import load_context, masked, update_context

    workspace = Workspace.find()
    stored = load_context(workspace) if change is None else update_context(workspace, change)
    context = {**stored, **for_this_run}
    if as_json and not aside:
        show_json(masked(context))
    elif shown:
        (say if aside else show)(describe_context(context))
    else:
        say(f"The stored context has: {', '.join(stored) or 'nothing'}.")


def describe_context(context: Mapping[str, str]) -> str:
    from cli_chat.core.context import masked

    lines = [f"{key}={value}" for key, value in masked(context).items()]
    return "\n".join(lines) or "The context is empty."


def run_doctor(
    site: str | None, environment: str | None, model: str | None, as_json: bool
) -> int | None:
    from cli_chat.app.doctor import diagnose
    from cli_chat.cli.rendering import StatusRenderer
    from cli_chat.core.settings import Settings

    findings, progress = [], StatusRenderer()
    for finding in diagnose(Settings.load(environment), site, model, progress.handle):
        progress.clear()
        findings.append(finding)
        if not as_json:
            colour = {"ok": "green", "warn": "yellow", "error": "red"}.get(finding.status)
            show(f"{finding.status:<7}", end="", colour=colour)
            show(f"{finding.name:<12}{finding.message}")
    is_well = all(each.status != "error" for each in findings)
    if as_json:
        show_json({"ok": is_well, "checks": findings})
    return None if is_well else FAILED
