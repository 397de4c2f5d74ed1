"""cli-session. Each module imports what its command needs only when it runs."""

import click

from cli_chat.cli import options
from cli_chat.cli.running import Group
from cli_chat.cli.session import changing, moving, promote, push, reading, replay, why


@click.group("cli-session", cls=Group)
@options.version
def command() -> None:
    """Work with stored conversations. ID defaults to the one used last."""


command.add_command(reading.list_conversations)
command.add_command(reading.show_conversation)
command.add_command(reading.search)
command.add_command(moving.export)
command.add_command(moving.import_files)
command.add_command(changing.fork)
command.add_command(changing.undo)
command.add_command(changing.delete)
command.add_command(why.why)
command.add_command(replay.replay)
command.add_command(promote.promote)
command.add_command(push.push)
