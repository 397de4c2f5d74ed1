"""The crawl: from one address to a site's pages."""

import asyncio
import re
from collections import deque
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

import httpx

from cli_chat.core.text import count
from cli_chat.crawl.actions import ACTS, acts
from cli_chat.crawl.fetch import MAX_REDIRECTS, Fetcher
from cli_chat.crawl.frontier import MAX_ADDRESSES, MAX_SERIES, Frontier, Target, shape_of
from cli_chat.crawl.html.links import BOT_NAME
from cli_chat.crawl.page_reader import LinksOnly, Outcome, PageReader, Redirect
from cli_chat.crawl.results import (
    ClosedPageError,
    CrawlLimits,
    CrawlResult,
    LeftOutError,
    OnProgress,
    SourcePage,
    UnusableError,
    Visit,
)
from cli_chat.crawl.robots import FORBIDDEN, Robots, sitemap_paths
from cli_chat.crawl.unlisted import UNLISTED
from cli_chat.crawl.urls import PathFilter, is_off_site, path_of

MAX_QUEUED_VISITS = 24
MAX_ACTIVE_VISITS = 8  # each holds a whole download in memory
MAX_ADDRESSES_PER_PAGE = 10
MAX_PATH_SEGMENTS = 20

_LOG_IN_PATH = re.compile(r"/(wp-)?((log|sign)[-_]?in|sso|auth|password)(\.\w+)?/?$", re.I)


@dataclass(frozen=True, slots=True)
class CrawlOptions:
    limits: CrawlLimits = field(default_factory=CrawlLimits)
    paths: PathFilter = field(default_factory=PathFilter)
    render: bool = False


def crawl(
    start: httpx.URL, known: Mapping[str, Visit], options: CrawlOptions, progress: OnProgress
) -> CrawlResult:
    """Read a website. The pages in `known` are downloaded only if they have changed."""
    return asyncio.run(_crawl(start, known, options, progress))


async def _crawl(
    start: httpx.URL, known: Mapping[str, Visit], options: CrawlOptions, progress: OnProgress
) -> CrawlResult:
    async with AsyncExitStack() as stack:
        fetcher = Fetcher(start, options.limits)
        stack.push_async_callback(fetcher.close)
        robots, renderer = Robots(fetcher), None
        if options.render:
            from cli_chat.crawl.render import open_renderer

            renderer = await stack.enter_async_context(open_renderer(fetcher, robots))
        reader = PageReader(fetcher, robots, options.paths, renderer)
        stack.push_async_callback(reader.stylesheets.close)
        result = await _Crawler(fetcher, robots, reader, known, options, progress).run(start)
        result.notices += reader.stylesheets.notices() + (renderer.notices() if renderer else [])
        return result


class _Crawler:
    def __init__(
        self,
        fetcher: Fetcher,
        robots: Robots,
        reader: PageReader,
        known: Mapping[str, Visit],
        options: CrawlOptions,
        progress: OnProgress,
    ) -> None:
        self._fetcher = fetcher
        self._robots = robots
        self._reader = reader
        self._known = known
        self._limits = options.limits
        self._paths = options.paths
        self._progress = progress
        self._frontier = Frontier()
        self._result = CrawlResult()
        self._visits: deque[tuple[Target, asyncio.Task[Outcome]]] = deque()
        self._active = asyncio.Semaphore(MAX_ACTIVE_VISITS)
        self._visited = 0
        self._redirects: dict[str, tuple[str, bool]] = {}
        """Where each key leads next, and whether permanently."""
        self._by_fingerprint: dict[str, str] = {}
        self._unlisted: dict[str, Target] = {}
        """The `noindex` pages that wait for a link to them."""
        self._is_staging = False
        """True if the start page is `noindex`, as every page of such a site is."""
        self._frames: dict[str, tuple[str, str]] = {}
        """The first page that shows each key in a frame, and the frame's heading."""
        self._in_links: set[str] = set()

    async def run(self, start: httpx.URL) -> CrawlResult:
        try:
            async with asyncio.timeout(self._limits.seconds):
                await self._prepare(path_of(start))
                await self._walk()
                # Pages that nothing links to any more are kept for as long as they exist.
                for key, visit in self._known.items():
                    if key.startswith("/") and not visit.is_framed:
                        self._enqueue(Target(key, series=MAX_SERIES))
                await self._walk()
        except TimeoutError:
            self._stop(f"the limit of {self._limits.seconds:g} s. Raise it with --max-seconds")
        except UnusableError as error:
            self._skip(path_of(start), error)
        finally:
            for _, task in self._visits:
                task.cancel()
            await asyncio.gather(*(task for _, task in self._visits), return_exceptions=True)
        self._resolve_redirects()
        self._skip_unlisted()
        self._place_framed_pages()
        # Also those that a limit kept us from, and those of a folder that was the source before.
        self._result.gone.update(
            key
            for key in self._known
            if self._paths.reason_to_skip(key) or not (key.startswith("/") or is_off_site(key))
        )
        return self._result

    async def _prepare(self, start: str) -> None:
        rules = await self._robots.rules(self._fetcher.url("/"))
        self._fetcher.delay = rules.crawl_delay(BOT_NAME) or 0
        # The start comes first, whatever its shape: it gives the site its language.
        self._enqueue(Target(start, is_start=True))
        self._result.linked.add(start)
        self._in_links.add(start)
        self._visit_next()
        async for path in sitemap_paths(self._fetcher, rules, self._result):
            self._enqueue(Target(path))
            if self._frontier.is_full:
                break

    async def _walk(self) -> None:
        """Visit the frontier. Requests overlap but are recorded in order, so results repeat."""
        while self._frontier or self._visits:
            # The start page is already on its way, so its own bytes must not stop it.
            if self._visited and (limit := self._limit_reached()):
                self._stop(limit)
                return
            room = min(MAX_QUEUED_VISITS, self._limits.pages - len(self._result.pages))
            while self._frontier and len(self._visits) < room:
                self._visit_next()
            target, task = self._visits[0]
            try:
                self._record(target, await task)
            except UnusableError as error:
                self._skip(target.key, error)
            self._visits.popleft()
            self._visited += 1
            self._progress(self._visited, len(self._frontier.seen))

    def _limit_reached(self) -> str | None:
        pages = self._limits.pages
        if len(self._result.pages) >= pages:
            return f"the limit of {count(pages, 'page')}. Raise it with --max-pages"
        if self._visited >= (addresses := pages * MAX_ADDRESSES_PER_PAGE):
            return f"the limit of {addresses:,} addresses. Raise it with --max-pages"
        if self._fetcher.bytes_read >= self._limits.total_bytes:
            return f"the limit of {self._limits.total_bytes:,} bytes"
        if self._fetcher.asked_to_stop and self._result.pages:
            return "the server's request. Run cli-site sync later"
        return None

    def _stop(self, limit: str) -> None:
        self._result.stopped = f"The crawl is not complete: it stopped at {limit}."

    def _enqueue(self, target: Target) -> None:
        key = target.key
        if key in self._frontier.seen:
            return
        reason = self._paths.reason_to_skip(key)
        if acts(key) and not (target.is_start or self._paths.names_page(key)):
            self._skip_action(key)
        elif not reason or target.is_start or self._paths.leads_to_included(key):
            self._frontier.add(target)
        elif len(self._result.skipped) < MAX_ADDRESSES:
            self._skip(key, UnusableError(reason, permanent=True))

    def _skip_action(self, key: str) -> None:
        """Name all links of one shape once, without the tokens that they may hold."""
        if key in self._known:
            self._result.left_out.add(key)
            self._result.gone.add(key)
        if len(self._result.skipped) < MAX_ADDRESSES:
            shape = shape_of(key)
            origin = "" if is_off_site(key) else str(self._fetcher.url("/")).rstrip("/")
            self._result.skip(shape, origin + shape, LeftOutError(ACTS))

    def _visit_next(self) -> None:
        target = self._frontier.pop()
        self._visits.append((target, asyncio.create_task(self._visit(target))))

    async def _visit(self, target: Target) -> Outcome:
        segments = target.key.partition("?")[0].count("/")
        endless = target.series > MAX_SERIES or segments > MAX_PATH_SEGMENTS
        if endless and target.key not in self._known:
            raise UnusableError("one of an endless series of addresses")
        async with self._active:
            return await self._reader.read(target.key, self._known.get(target.key, Visit()))

    def _record(self, target: Target, outcome: Outcome) -> None:
        if isinstance(outcome, Redirect):
            self._follow(target, outcome)
            return
        visit = outcome.visit
        if visit.noindex and target.is_start:
            self._is_staging = True
            self._mark_linked(*self._unlisted)
        elif visit.noindex and not self._is_listed(target.key):
            self._unlisted[target.key] = target
            return
        self._mark_linked(*(key for key in visit.leads_to if key != target.key))
        self._in_links.update(key for key in visit.links if key != target.key)
        for key, heading in visit.frames.items():
            self._frames.setdefault(key, (target.key, heading))
        for key in visit.leads_to:
            self._enqueue(target.link(key))
        if isinstance(outcome, LinksOnly):
            raise outcome.error
        if reason := self._paths.reason_to_skip(target.key):
            raise UnusableError(reason, permanent=True)
        self._add_unless_duplicate(target.key, outcome)

    def _is_listed(self, key: str) -> bool:
        return self._is_staging or key in self._result.linked or self._paths.names_page(key)

    def _mark_linked(self, *keys: str) -> None:
        for key in keys:
            if key not in self._result.linked:
                self._result.linked.add(key)
                if target := self._unlisted.pop(key, None):
                    self._frontier.add_again(target)
                if key in self._redirects:
                    self._mark_linked(self._redirects[key][0])

    def _skip_unlisted(self) -> None:
        """Skip the pages that still wait. One stays if an unreached page may link to it."""
        result = self._result
        unreached = self._known.keys() - result.pages.keys() - result.gone - self._unlisted.keys()
        spared = {link for key in unreached for link in self._known[key].leads_to}
        if not spared <= self._frontier.seen:  # any of the others may redirect to one
            spared |= {key for key, visit in self._known.items() if visit.noindex}
        for key in self._unlisted:
            if key not in spared:
                self._skip(key, LeftOutError(UNLISTED))

    def _place_framed_pages(self) -> None:
        """Give a page that only a frame shows the frame's heading, and the address to see it at."""
        pages, redirects = self._result.pages, self._result.redirects
        in_links = {redirects.get(key, key) for key in self._in_links}
        shown_at: dict[str, str] = {}
        for key, (outer, heading) in self._frames.items():
            key = redirects.get(key, key)
            if key in in_links or key in shown_at or key not in pages:
                continue
            shown_at[key] = shown_at.get(outer, outer)
            if page := pages[key].page:
                own = [page.title] * (page.title not in (page.name, heading))
                title = ": ".join(filter(None, [heading, *own])) or page.title
                page = replace(page, title=title, url=str(self._fetcher.url(shown_at[key])))
                # A 304 would say nothing of the heading, which is on the other page.
                visit = replace(pages[key].visit.without_validators(), is_framed=True)
                pages[key] = replace(pages[key], page=page, visit=visit)

    def _add_unless_duplicate(self, key: str, page: SourcePage) -> None:
        for fingerprint in page.visit.fingerprints:
            if original := self._by_fingerprint.get(fingerprint):
                self._result.duplicates[key] = original
                raise UnusableError("duplicate", permanent=True)
        self._by_fingerprint.update(dict.fromkeys(page.visit.fingerprints, key))
        self._result.add(key, page)

    def _follow(self, target: Target, redirect: Redirect) -> None:
        path = self._fetcher.scope.path(redirect.to)
        if path is None:
            shown = redirect.to.copy_with(query=None)  # a query may hold a token
            raise ClosedPageError(f"redirects off the site, to {shown}")
        # A page about logging in may move permanently, but then no query says where to return to.
        is_gate = _LOG_IN_PATH.search(redirect.to.path) and (not redirect.permanent or "?" in path)
        if is_gate and not _LOG_IN_PATH.search(target.key):
            raise ClosedPageError("redirects to a log-in screen")
        if self._end_of_redirects(path)[0] == target.key or target.redirects >= MAX_REDIRECTS:
            raise UnusableError("redirect loop")
        self._redirects[target.key] = (path, redirect.permanent)
        if target.key in self._result.linked:
            self._mark_linked(path)
        self._enqueue(replace(target, key=path, redirects=target.redirects + 1))

    def _end_of_redirects(self, key: str) -> tuple[str, bool]:
        """Return the last key of a chain of redirects, and whether every step is permanent."""
        permanent = True
        while key in self._redirects:
            key, step_is_permanent = self._redirects[key]
            permanent &= step_is_permanent
        return key, permanent

    def _resolve_redirects(self) -> None:
        """Settle each redirect by where it ends. One that ends in a failure removes nothing."""
        result = self._result
        for key in self._redirects:
            end, permanent = self._end_of_redirects(key)
            end = result.duplicates.get(end, end)
            if end in result.pages:
                result.redirects[key] = end
            is_forbidden = end in result.skipped and result.skipped[end].reason == FORBIDDEN
            is_gone = end in result.gone and not is_forbidden
            if permanent and (end in result.pages or is_gone):
                result.gone.add(key)
            elif end in result.pages or end in result.gone or end in result.closed:
                result.closed.add(key)
            if key in result.linked:
                result.linked.add(end)

    def _skip(self, key: str, error: UnusableError) -> None:
        self._result.skip(key, str(self._fetcher.url(key)), error)
