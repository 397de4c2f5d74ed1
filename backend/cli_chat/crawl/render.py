"""--render: running a page's JavaScript in Chromium, and reading what it draws.

The browser has no network of its own. Each request that it makes is answered by our Fetcher, so
the crawl's limits, address rules, proxy and credentials hold for it too.
"""

import asyncio
import os
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from cli_chat.core import limits
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten, some_of
from cli_chat.crawl.fetch import Fetcher, HttpRequest, HttpResponse, refuse_above
from cli_chat.crawl.html.links import BOT_NAME
from cli_chat.crawl.results import UnusableError
from cli_chat.crawl.robots import Robots
from cli_chat.crawl.urls import path_of, resolve

try:
    from playwright import async_api as playwright
except ImportError:
    raise UsageError(
        "--render needs Playwright. In your clone of cli-chat, run pip install '.[render]'."
    ) from None

MAX_OPEN_PAGES = 3
MAX_CACHE_BYTES = 50_000_000
MAX_WAIT_SECONDS = 10
MAX_SCROLLS = 10

_QUIET_SECONDS = 0.25
_POLL_SECONDS = 0.05
_TIMERS_MILLISECONDS = 3_000
_SNAPSHOT = Path(__file__).with_name("snapshot.js")
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_STATIC = ("script", "stylesheet")
_DATA = ("fetch", "xhr")
# The Fetcher writes or has used these itself.
_TRANSPORT_HEADERS = {"accept-encoding", "content-encoding", "content-length", "transfer-encoding"}


@dataclass(frozen=True, slots=True)
class RenderedPage:
    html: str = ""
    redirect: httpx.URL | None = None
    """Where a script sent the browser."""
    partial: bool = False


@asynccontextmanager
async def open_renderer(fetcher: Fetcher, robots: Robots) -> AsyncIterator["Browser"]:
    """Start the browser that CHROMIUM names, else the system's, else Playwright's own."""
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _PROGRAMS)), None)
    async with playwright.async_playwright() as driver:
        try:
            browser = await driver.chromium.launch(
                executable_path=program and (shutil.which(program) or program),
                args=_NO_NETWORK,
                handle_sigint=False,
            )
        except playwright.Error as error:
            raise UsageError(
                f"Chromium could not be started ({_first_line(error)}). Install it with "
                "playwright install chromium, or set CHROMIUM to its path."
            ) from error
        yield Browser(browser, fetcher, robots)


class Browser:
    def __init__(self, browser: playwright.Browser, fetcher: Fetcher, robots: Robots) -> None:
        self._browser = browser
        self._user_agent = f"Mozilla/5.0 (compatible; {BOT_NAME}) Chrome/{browser.version}"
        self._fetcher = fetcher
        self._robots = robots
        self._slots = asyncio.Semaphore(MAX_OPEN_PAGES)
        self._cache: dict[httpx.URL, HttpResponse] = {}
        self._cached_bytes = 0
        self._failures: defaultdict[str, set[str]] = defaultdict(set)

    async def render(self, document: HttpResponse) -> RenderedPage:
        """Draw a page in a fresh profile, so that it does not depend on earlier pages."""
        try:
            async with (
                self._slots,
                await self._browser.new_context(
                    user_agent=self._user_agent,
                    viewport={"width": 1280, "height": 2000},
                    service_workers="block",
                    accept_downloads=False,
                ) as context,
                asyncio.timeout(limits.RENDER_SECONDS),
            ):
                return await _Tab(self, document).load(context)
        except TimeoutError as error:
            raise UnusableError(f"not drawn within {limits.RENDER_SECONDS} s") from error
        except playwright.Error as error:
            raise UnusableError(f"the browser failed ({_first_line(error)})") from error

    async def fetch(self, request: playwright.Request, url: httpx.URL) -> HttpResponse:
        """Answer a page's request. Scripts and style sheets are cached for the other pages."""
        is_static = request.resource_type in _STATIC
        if is_static and url in self._cache:
            return self._cache[url]
        if self._fetcher.scope.path(url):
            await self._robots.check(url)
        headers = _end_to_end(request.headers)
        response = await self._fetcher.resource(
            HttpRequest(
                url, limits.RENDER_FILE_BYTES, headers, request.method, request.post_data_buffer
            ),
            paced=False,  # a Crawl-delay before each script would outlast the page's time
        )
        fits = self._cached_bytes + len(response.body) <= MAX_CACHE_BYTES
        if is_static and fits and response.status == 200:
            self._cache[url] = response
            self._cached_bytes += len(response.body)
        return response

    def note_failure(self, url: httpx.URL, reason: str) -> None:
        self._failures[reason].add(str(url.copy_with(query=None)))  # a query may hold a key

    def notices(self) -> list[str]:
        return [
            f"{count(len(urls), 'request')} for scripts or data failed ({reason}), so text may be "
            f"missing: {some_of(sorted(urls))}"
            for reason, urls in sorted(self._failures.items())
        ]


class _Tab:
    """One page in the browser, from its document to its snapshot."""

    def __init__(self, renderer: Browser, document: HttpResponse) -> None:
        self._renderer = renderer
        self._document = document
        self._page: playwright.Page | None = None
        self._opened = False
        self._redirect: httpx.URL | None = None
        self._requests = 0
        self._downloads: set[asyncio.Task[None]] = set()
        self._partial = False

    async def load(self, context: playwright.BrowserContext) -> RenderedPage:
        await context.route("**/*", self._route)
        await context.clock.install()
        page = self._page = await context.new_page()
        try:
            await page.goto(str(self._document.url), wait_until="commit")
            deadline = time.monotonic() + MAX_WAIT_SECONDS
            await self._wait_until_quiet(page, deadline)
            if not self._redirect:
                await self._reveal(page)
                await self._wait_until_quiet(page, deadline)
            if self._redirect:
                return RenderedPage(redirect=self._redirect)
            html = await page.evaluate(_SNAPSHOT.read_text(), limits.PAGE_BYTES + 1)
            refuse_above(limits.PAGE_BYTES, len(html))
            return RenderedPage(html, partial=self._partial or bool(self._downloads))
        finally:
            for task in self._downloads:
                task.cancel()

    async def _wait_until_quiet(self, page: playwright.Page, deadline: float) -> None:
        """Wait until nothing is being fetched and the text has stopped changing."""
        state, since = None, time.monotonic()
        while not self._redirect and (now := time.monotonic()) < deadline:
            length = await page.evaluate("document.body?.textContent.length")
            if self._downloads or state != (length, self._requests):
                state, since = (length, self._requests), now
            elif now - since >= _QUIET_SECONDS:
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _reveal(self, page: playwright.Page) -> None:
        """Bring out what waits for a timer, or for the visitor to scroll."""
        with suppress(playwright.Error):  # an error in one of the page's own timers
            await page.clock.run_for(_TIMERS_MILLISECONDS)
        scroll = "y => (scrollTo({top: y + innerHeight, behavior: 'instant'}), scrollY)"
        position = 0
        for _ in range(MAX_SCROLLS):
            if position == (position := await page.evaluate(scroll, position)):
                break
            await asyncio.sleep(_POLL_SECONDS)

    async def _route(self, route: playwright.Route) -> None:
        request, url = route.request, resolve("", route.request.url)
        is_read = request.resource_type in (*_STATIC, *_DATA) and request.method in ("GET", "POST")
        with suppress(playwright.Error):  # the page was closed meanwhile
            if request.is_navigation_request():
                await self._navigate(route, url)
            elif url and is_read:
                task = asyncio.create_task(self._download(route, url))
                self._downloads.add(task)
                task.add_done_callback(self._downloads.discard)
                await asyncio.wait([task])
            else:
                await route.abort()

    async def _navigate(self, route: playwright.Route, url: httpx.URL | None) -> None:
        """Open the page itself, and only note where a script tries to go next."""
        if not self._opened:
            self._opened = True
            await _fulfill(route, self._document)
            return
        await route.abort("aborted")  # any other error would replace the page with Chromium's own
        request, here = route.request, self._document.url
        if (
            url
            and request.method == "GET"
            and self._page
            and request.frame is self._page.main_frame
        ):
            is_reload = (url.netloc, path_of(url)) == (here.netloc, path_of(here))
            self._redirect = self._redirect or (None if is_reload else url)

    async def _download(self, route: playwright.Route, url: httpx.URL) -> None:
        self._requests += 1
        response, failure = None, None
        try:
            if self._requests > limits.RENDER_REQUESTS:
                raise UnusableError(f"a page makes more than {limits.RENDER_REQUESTS}")
            response = await self._renderer.fetch(route.request, url)
            failure = f"HTTP {response.status}" if response.status >= 400 else None
        except UnusableError as error:
            failure = str(error)
        if failure and route.request.resource_type != "stylesheet":  # those have their own notice
            self._renderer.note_failure(url, failure)
            self._partial = True
        with suppress(playwright.Error):
            await (_fulfill(route, response) if response else route.abort())


async def _fulfill(route: playwright.Route, response: HttpResponse) -> None:
    headers = _end_to_end(dict(response.headers))
    await route.fulfill(status=response.status, headers=headers, body=response.body)


def _end_to_end(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in _TRANSPORT_HEADERS}


def _first_line(error: playwright.Error) -> str:
    return shorten(error.message.partition("\n")[0], 120)
