"""cli-chat --set-context and --show-context."""

from collections.abc import Mapping

from cli_chat.cli.output import say, show, show_json
from cli_chat.core.context import load_context, masked, update_context
from cli_chat.core.workspace import Workspace


def manage_context(
    change: str | None, for_this_run: Mapping[str, str], *, shown: bool, as_json: bool, aside: bool
) -> None:
    """With `aside`, an answer follows, and that is the result."""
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
    lines = [f"{key}={value}" for key, value in masked(context).items()]
    return "\n".join(lines) or "The context is empty."
