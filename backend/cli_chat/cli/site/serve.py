"""cli-site serve."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cli_chat.cli import completion, options
from cli_chat.cli.command import Command
from cli_chat.cli.output import say, show, show_json, warn
from cli_chat.core import limits
from cli_chat.core.clock import parse_duration
from cli_chat.core.text import some_of
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from cli_chat.chat.chat import Chatbot

_Function = TypeVar("_Function", bound=Callable[..., Any])

_EVERY_ADDRESS = ("0.0.0.0", "::")
_ONE_CLIENTS = (
    "CLI_CHAT_SERVER_KEY",
    "CLI_CHAT_OWNER_KEY",
    "CLI_CHAT_WEBHOOK_URL",
    "CLI_CHAT_NOTIFY_URL",
)
_SECTIONS = {
    "Everyday options": "--port --allow-origin --model --trace",
    "Deployment": "--host --allow-host --trust-proxy --workers --sync-every",
    "Limits": "--messages-per-minute --max-streams --daily-model-calls",
    "Choosing the bot": "--bot --feature --context --env",
}


def _number(
    name: str, default: int, least: int, most: int | None, help: str
) -> Callable[[_Function], _Function]:
    kind = click.IntRange(least, most)
    return click.option(name, type=kind, default=default, show_default=True, metavar="N", help=help)


def _list(name: str, parameter: str, metavar: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(name, parameter, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


def _interval(text: str) -> timedelta:
    if (interval := parse_duration(text)) is None or interval < timedelta(seconds=1):
        raise click.BadParameter(f"{text!r} is no interval. Write 30m, 6h or 1d.")
    return interval


@click.command(cls=Command, sections=_SECTIONS)
@click.argument(
    "names", metavar="NAME...", nargs=-1, required=True, shell_complete=completion.sites
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@_number("--port", 8000, 0, 65_535, "0 takes a free one.")
@_number("--workers", 1, 1, 64, "How many processes.")
@_list("--allow-origin", "origins", "URL", "A website that may embed the widget.")
@_list("--allow-host", "hosts", "NAME", "A name by which this server is reached.")
@_list("--trust-proxy", "proxies", "ADDRESS", "A proxy whose X-Forwarded-For counts.")
@_number("--messages-per-minute", limits.MESSAGES_PER_MINUTE, 1, None, "From one address.")
@_number("--max-streams", limits.OPEN_STREAMS, 1, 10_000, "A site's answers under way in a worker.")
@_number("--daily-model-calls", limits.DAILY_MODEL_CALLS, 0, None, "After these, offline answers.")
@click.option(
    "--sync-every",
    type=_interval,
    metavar="INTERVAL",
    help="Sync each site when its last sync is this old, such as 6h.",
)
@click.option("--trace", is_flag=True, help="Send each turn and rating to Langfuse.")
@options.model
@options.bot
@options.features
@options.context
@options.environment
@options.as_json
def serve(
    names: tuple[str, ...],
    host: str,
    port: int,
    workers: int,
    sync_every: timedelta | None,
    model: str | None,
    bot: str | None,
    features: dict[str, bool],
    context: dict[str, str],
    environment: str | None,
    as_json: bool,
    **app_options: Any,
) -> None:
    """Serve a site's bot to visitors: a widget, a JSON API and an OpenAI-compatible one.

    With several names, each site is under /NAME/, with its own keys, limits and leads.
    """
    from cli_chat.app.visitors import Quotas, Visitors
    from cli_chat.app.visitors.log import log
    from cli_chat.chat.chat import Chatbot
    from cli_chat.cli.plugin_output import redirect_plugin_output
    from cli_chat.cli.rendering import StatusRenderer
    from cli_chat.server import require_extra

    require_extra()
    from cli_chat.server.access import Access
    from cli_chat.server.workers import listen, run

    if host in _EVERY_ADDRESS and not app_options["hosts"]:
        warn("Only requests for localhost are answered. Add --allow-host with the server's name.")
    app_options["hosts"] += (host,)
    open_bot = partial(
        Chatbot, model=model, bot=bot, features=features, context=context, env=environment
    )
    listener, url = listen(host, port)
    with listener, redirect_plugin_output() as plugin_output, ExitStack() as background:
        # A trial start here makes any mistake one line, and builds the index once for all workers.
        Access.of(app_options["origins"], app_options["hosts"], app_options["proxies"], None)
        chatbots = {each.site.name: each for each in map(open_bot, names)}
        for chatbot in chatbots.values():
            plugin_output.mask(chatbot.service.redactor(context).secrets)
            with closing(Visitors(chatbot, Quotas(), trace=app_options["trace"])) as visitors:
                StatusRenderer().follow(visitors.prepare())
        _warn_of_shared_values(chatbots)
        if sync_every:  # here, so that there is one schedule for any number of workers
            from cli_chat.app.scheduled_sync import syncing

            background.enter_context(
                syncing(Workspace.find(), list(chatbots), sync_every, environment, log.warning)
            )
        _announce(list(chatbots), url, as_json)
        for name, chatbot in chatbots.items():
            if chatbot.service.settings.get("CLI_CHAT_OWNER_KEY"):
                say(f"The inbox: {url}{f'/{name}' * (len(chatbots) > 1)}/inbox", dim=True)
        run(partial(_make_app, open_bot, list(chatbots), app_options), listener, workers)


def _warn_of_shared_values(chatbots: "dict[str, Chatbot]") -> None:
    """Name each key or receiver that several sites inherit from the workspace."""
    for variable in _ONE_CLIENTS:
        settings = {name: each.service.settings for name, each in chatbots.items()}
        heirs = [
            n for n, s in settings.items() if s.get(variable) and variable not in s.site_variables
        ]
        if len(heirs) > 1:
            warn(f"{some_of(heirs)} share one {variable}. Set each one's in sites/NAME/.env.")


def _announce(names: list[str], url: str, as_json: bool) -> None:
    sites = [{"site": name, "url": f"{url}/{name}/"} for name in names]
    if len(names) == 1:
        say(f"Serving {names[0]}. Open the address to try it; Ctrl-C stops it.", dim=True)
    else:
        say("Serving these. Open an address to try it; Ctrl-C stops them.", dim=True)
        say("\n".join(f"  {each['url']}" for each in sites), dim=True)
    if not as_json:
        show(url)
    elif len(names) == 1:
        show_json({"site": names[0], "url": url})
    else:
        show_json({"sites": sites, "url": url})


def _make_app(
    open_bot: "Callable[[str], Chatbot]", names: list[str], app_options: dict[str, Any]
) -> "Starlette":
    from multiprocessing import parent_process

    from cli_chat.cli.plugin_output import redirect_plugin_output
    from cli_chat.server import create_app

    chatbots = [open_bot(name) for name in names]
    if parent_process():  # a worker starts afresh, without the command's masking
        atexit.register((until_exit := ExitStack()).close)
        plugin_output = until_exit.enter_context(redirect_plugin_output())
        for chatbot in chatbots:
            plugin_output.mask(chatbot.service.redactor(chatbot.context).secrets)
    return create_app(*chatbots, **app_options)
