"""The HTTP server: a thin shell over `app.visitors`. It needs the extra `serve`."""

from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cli_chat.app.visitors import Quotas, Visitors
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.errors import UsageError

if TYPE_CHECKING:
    from starlette.applications import Starlette


def require_extra() -> None:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise UsageError(
            "Starlette or uvicorn is missing. "
            "In your clone of cli-chat, run pip install '.[serve]'."
        )


def create_app(
    site: str | Chatbot,
    *more_sites: str | Chatbot,
    origins: Sequence[str] = (),
    hosts: Sequence[str] = (),
    proxies: Sequence[str] = (),
    messages_per_minute: int = limits.MESSAGES_PER_MINUTE,
    max_streams: int = limits.OPEN_STREAMS,
    daily_model_calls: int = limits.DAILY_MODEL_CALLS,
    trace: bool = False,
) -> "Starlette":
    """Return an ASGI app that serves a site's bot, or several, each under `/NAME/`.

    The options are those of `cli-site serve`, and each site has the limits to itself.
    """
    require_extra()
    from cli_chat.server.access import Access
    from cli_chat.server.routes import build_app
    from cli_chat.server.several_sites import mount_sites

    chatbots = [Chatbot(each) if isinstance(each, str) else each for each in (site, *more_sites)]
    names = [each.site.name for each in chatbots]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"The site {repeated} is named twice. Name it once.")
    if any(each.tools.prompter for each in chatbots):
        raise UsageError("Nobody can be asked during a visitor's turn. Leave out the prompter.")
    quotas, apps = Quotas(messages_per_minute, daily_model_calls), {}
    with ExitStack() as unless_all_open:
        for name, chatbot in zip(names, chatbots, strict=True):
            key = chatbot.service.settings.get("CLI_CHAT_SERVER_KEY")
            access = Access.of(origins, hosts, proxies, key)
            visitors = Visitors(chatbot, quotas, trace=trace)
            unless_all_open.callback(visitors.close)
            apps[name] = build_app(visitors, access, max_streams)
        unless_all_open.pop_all()
    return mount_sites(apps) if more_sites else apps[names[0]]
