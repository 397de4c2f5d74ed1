"""cli-session push: stored turns become traces."""

import click

from cli_chat.cli import options
from cli_chat.cli.output import StatusLine, show, show_json
from cli_chat.cli.session.chosen import id_argument, open_conversation
from cli_chat.core.text import count


@click.command()
@id_argument
@click.option(
    "--turn", "number", type=click.IntRange(min=1), metavar="N", help="Send only this turn."
)
@options.environment
@options.as_json
@options.debug
def push(
    session_id: str | None, number: int | None, environment: str | None, as_json: bool, debug: bool
) -> None:
    """Send a conversation's turns to Langfuse, but for those that it has."""
    from cli_chat.langfuse import connect

    with (
        open_conversation(session_id, environment, debug=debug) as conversation,
        StatusLine() as status,
        connect(conversation.service.settings, status.update) as langfuse,
    ):
        turns = [conversation.turn(number)] if number else conversation.turns()
        sent = langfuse.traces.push(turns)
        traces = [{"turn": turn.number, "url": langfuse.traces.url(turn)} for turn in sent]
    skipped = len(turns) - len(sent)
    if as_json:
        show_json({"session_id": conversation.id, "sent": traces, "already_sent": skipped})
        return
    for trace in traces:
        show(f"Turn {trace['turn']}: {trace['url']}")
    show(f"Sent {count(len(sent), 'turn')} of {conversation.id}; Langfuse had {skipped} already.")
