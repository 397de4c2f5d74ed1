"""cli-session. Each module imports what its command needs only when it runs."""

import click

from cli_chat.cli import options
from cli_chat.cli.running import Group


@click.group("cli-session", cls=Group)
@options.version
def command() -> None:
    """Work with stored conversations. ID defaults to the one used last."""
