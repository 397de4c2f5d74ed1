"""cli-chat. What only a turn needs is imported late, so that --help and --info are quick."""

from typing import Any

import click

from cli_chat.cli import options
from cli_chat.cli.running import Command


@click.command("cli-chat", cls=Command, no_args_is_help=False)
@click.argument("message", required=False)
@click.option("-s", "--site", metavar="NAME", help="Start a conversation with this site's bot.")
@click.option("-c", "--continue", "resume", is_flag=True, help="Go on with the last conversation.")
@click.option("--session", metavar="ID", help="Use this conversation. A new one needs --site.")
@click.option("-i", "--interactive", is_flag=True, help="Open the console.")
@click.option("--info", is_flag=True, help="Describe the last conversation.")
@options.environment
@options.model
@options.features
@click.option("--click-cta", "cta", type=int, metavar="N", help="Press the site's Nth button.")
@options.as_json
@options.debug
@options.version
def command(info: bool, **given: Any) -> int | None:
    """Send MESSAGE to a website's chatbot. With - it is read from standard input.

    \b
    cli-chat "What do you sell?" --site demo
    cli-chat "And what does it cost?" --continue
    """
    if info:
        from cli_chat.cli.chat.info import show_info

        show_info(given["session"], as_json=given["as_json"])
        return None

    from cli_chat.cli.chat.choices import Choices
    from cli_chat.cli.chat.talk import talk

    return talk(Choices(**given))
