"""Loading the style sheets that pages link to, each once for a whole crawl."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass

import httpx

from cli_chat.core import limits
from cli_chat.core.files import digest
from cli_chat.core.text import count, some_of
from cli_chat.crawl.html.css import Stylesheet, parse_stylesheet
from cli_chat.crawl.html.document import Document, ParsedHtml, read_document
from cli_chat.crawl.results import UnusableError

Download = Callable[[httpx.URL], Awaitable[tuple[bytes, httpx.URL]]]
"""Returns a file and its address after any redirects, or raises UnusableError."""

MAX_CACHED_SHEETS = 200


@dataclass(frozen=True, slots=True)
class _Loaded:
    sheet: Stylesheet
    digest: str


class StylesheetLoader:
    def __init__(self, download: Download) -> None:
        self._download = download
        self._cache: dict[httpx.URL, asyncio.Task[_Loaded | None]] = {}
        self._failures: dict[httpx.URL, str] = {}
        self._notices: set[str] = set()

    async def read_page(self, parsed: ParsedHtml) -> tuple[Document, dict[str, str]]:
        """Return the page as its style sheets show it, and the digest of each sheet."""
        loaded = await self._load_with_imports(parsed.stylesheets)
        sheets = {url: each.sheet for url, each in loaded.items() if each}
        digests = {str(url): each.digest if each else "" for url, each in loaded.items()}
        return await asyncio.to_thread(read_document, parsed, sheets), digests

    async def have_changed(self, digests: Mapping[str, str]) -> bool:
        """True if a sheet has changed. One that fails to load now counts as unchanged."""
        now = await asyncio.gather(*(self._load(httpx.URL(url)) for url in digests))
        return any(
            new and new.digest != old for new, old in zip(now, digests.values(), strict=True)
        )

    def notices(self) -> list[str]:
        by_reason = defaultdict(list)
        for url, reason in self._failures.items():
            by_reason[reason].append(url.path.lstrip("/") if url.scheme == "file" else str(url))
        return [
            f"{count(len(urls), 'style sheet')} could not be read ({reason}), so hidden text may "
            f"have been saved: {some_of(sorted(urls))}"
            for reason, urls in sorted(by_reason.items())
        ] + sorted(self._notices)

    async def close(self) -> None:
        for task in self._cache.values():
            task.cancel()
        await asyncio.gather(*self._cache.values(), return_exceptions=True)

    async def _load_with_imports(
        self, urls: Iterable[httpx.URL]
    ) -> dict[httpx.URL, _Loaded | None]:
        loaded: dict[httpx.URL, _Loaded | None] = {}
        while wanted := [url for url in dict.fromkeys(urls) if url not in loaded]:
            room = limits.PAGE_STYLESHEETS - len(loaded)
            for url in wanted[room:]:
                self._failures[url] = f"a page has more than {limits.PAGE_STYLESHEETS}"
            level = await asyncio.gather(*map(self._load, wanted[:room]))
            loaded.update(zip(wanted, level, strict=False))
            urls = [url for each in level if each for url in each.sheet.imports]
        return loaded

    def _load(self, url: httpx.URL) -> Awaitable[_Loaded | None]:
        # Taken out and put back, so that the first entry is the least recently used.
        task = self._cache.pop(url, None) or asyncio.create_task(self._read(url))
        self._cache[url] = task
        while len(self._cache) > MAX_CACHED_SHEETS:
            if not self._cache[oldest := next(iter(self._cache))].done():
                break
            del self._cache[oldest]
        return task

    async def _read(self, url: httpx.URL) -> _Loaded | None:
        try:
            content, final_url = await self._download(url)
            if content.lstrip()[:9].lower().startswith((b"<!doctype", b"<html")):
                raise UnusableError("a web page came in its place")
        except UnusableError as error:
            self._failures[url] = str(error)
            return None
        sheet = await asyncio.to_thread(parse_stylesheet, content, final_url)
        self._notices.update(sheet.notices)
        return _Loaded(sheet, digest(content))
