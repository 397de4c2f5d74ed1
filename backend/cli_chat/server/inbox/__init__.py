"""The owner's inbox: pages that the server renders, with forms and no script."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from starlette.applications import Starlette
from starlette.routing import Route

from cli_chat.app.owner import Logins
from cli_chat.app.visitors.counters import open_counters
from cli_chat.chat.chat import Chatbot
from cli_chat.server.access import Access
from cli_chat.server.inbox import pages, review_pages
from cli_chat.server.inbox.guard import Guard


def inbox_routes(
    current_chatbot: Callable[[], Chatbot], logins: Logins, *, by_link: bool = False
) -> list[Route]:
    """Return the routes under /inbox. With `by_link`, the key comes in the address."""
    guard = Guard(current_chatbot, logins, {**pages.PAGES, **review_pages.PAGES}, by_link)
    paths = ("/inbox", "/inbox/", "/inbox/{page}")
    return [Route(path, guard.respond, methods=["GET", "POST"]) for path in paths]


def create_local_app(chatbot: Chatbot, token: str) -> Starlette:
    """Return an app with the inbox alone, for this machine. The token in its address opens it."""
    counters = open_counters(chatbot.service.settings)
    logins = Logins(chatbot.site.name, token, counters, limits_tries=False)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        with chatbot, closing(counters):
            yield

    return Starlette(
        routes=inbox_routes(lambda: chatbot.fixed_to(chatbot.site), logins, by_link=True),
        middleware=Access.of([], [], [], None).middleware(),
        lifespan=lifespan,
    )
