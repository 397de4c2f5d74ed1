"""cli-session why."""

import click

from cli_chat.cli import options
from cli_chat.cli.session import chosen


@click.command()
@chosen.id_argument
@chosen.turn_option
@click.option("--full", is_flag=True, help="Add every passage and the exact prompt.")
@options.environment
@options.as_json
def why(
    session_id: str | None, number: int | None, full: bool, environment: str | None, as_json: bool
) -> None:
    """Explain a turn as it happened, whatever the site holds now."""
    from cli_chat.cli.why import show_why

    with chosen.open_conversation(session_id, environment) as conversation:
        turn = conversation.turn(number)
    show_why(turn, full=full, as_json=as_json)
