"""cli-site inbox."""

import secrets
from functools import partial

import click

from cli_chat.cli import options
from cli_chat.cli.output import can_ask, say, show, show_json
from cli_chat.cli.site.review import name_argument


@click.command()
@name_argument
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=0, help="The default is a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.model
@options.environment
@options.as_json
def inbox(
    name: str,
    port: int,
    no_browser: bool,
    model: str | None,
    environment: str | None,
    as_json: bool,
) -> None:
    """Open a site's report, conversations, leads, queue and answers in a browser."""
    from cli_chat.chat.chat import Chatbot
    from cli_chat.cli.service import hosted_service
    from cli_chat.core.settings import Settings
    from cli_chat.server import require_extra

    require_extra()
    from cli_chat.server.inbox import create_local_app
    from cli_chat.server.workers import listen, run

    with hosted_service(Settings.load(environment)) as service:
        chatbot, token = Chatbot(name, model=model, service=service), secrets.token_urlsafe(32)
        service.history.summaries(limit=1)  # so that a store that is down is one line here
        listener, origin = listen("127.0.0.1", port)
        with listener:
            site, url = chatbot.site.name, f"{origin}/inbox/?token={token}"
            say(f"The inbox of {site}, for this machine only. Ctrl-C closes it.", dim=True)
            if as_json:
                show_json({"site": site, "url": url})
            else:
                show(url)
            if can_ask() and not (no_browser or as_json):
                _open_browser(url)
            run(partial(create_local_app, chatbot, token), listener, 1)


def _open_browser(url: str) -> None:
    import threading
    import webbrowser

    # A browser in the terminal returns only when it quits, and needs the server meanwhile.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
