"""Serve several sites from one process, each as an app of its own under `/NAME/`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from cli_chat.server.schema import error_response


def mount_sites(apps: Mapping[str, Starlette]) -> Starlette:
    """Return an app that routes by site name. It lists no names: they are someone's clients."""

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for app in apps.values():
                await stack.enter_async_context(app.router.lifespan_context(app))
            yield

    # The sites share a store, so the first one's health is that of all.
    routes: list[BaseRoute] = [Route("/healthz", next(iter(apps.values())))]
    for name, app in apps.items():
        routes += [Route(f"/{name}", partial(_add_slash, name)), Mount(f"/{name}", app)]
    return Starlette(routes=routes, exception_handlers={404: _no_such_site}, lifespan=lifespan)


async def _add_slash(name: str, _request: Request) -> Response:
    """Redirect by a relative address, which holds behind any proxy."""
    return RedirectResponse(f"{name}/")


async def _no_such_site(_request: Request, _error: Exception) -> Response:
    return error_response(404, "No site is at this path. Each one is under /NAME/.")
