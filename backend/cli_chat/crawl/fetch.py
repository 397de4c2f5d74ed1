"""Polite, bounded requests for one site's pages and for the files that they use."""

import asyncio
import re
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import httpx
from socksio import SOCKSError

from cli_chat.core import http, limits
from cli_chat.core.errors import describe
from cli_chat.core.http_client import new_client
from cli_chat.crawl.html.links import BOT_NAME
from cli_chat.crawl.network import AddressGuard
from cli_chat.crawl.results import CrawlLimits, UnusableError
from cli_chat.crawl.urls import DOCUMENT_SUFFIXES, Scope, is_document, is_off_site, resolve

MAX_REDIRECTS = 10
MAX_CONCURRENT_REQUESTS = 6
MAX_ATTEMPTS = 3

_BUSY = (429, 502, 503, 504)
_HTML_TYPES = ("text/html", "application/xhtml+xml", "")
_DOCUMENT_TYPE = re.compile(r"application/(x-)?pdf|(wordprocessing|spreadsheet)ml|ms-?(word|excel)")


@dataclass(frozen=True, slots=True)
class HttpRequest:
    url: httpx.URL
    max_bytes: int | Callable[[httpx.Response], int]
    """The body's limit, or a function that chooses it by the headers or refuses the body."""
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "GET"
    content: bytes | None = None


@dataclass(frozen=True, slots=True)
class HttpResponse:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes
    location: httpx.URL | None


class Fetcher:
    """Sends every request of a crawl. Only the site itself gets its password and cookies."""

    def __init__(self, start: httpx.URL, crawl_limits: CrawlLimits) -> None:
        self.scope = Scope.of(start)
        self.delay = 0.0
        """Seconds between two requests to the site."""
        self.bytes_read = 0
        self.asked_to_stop = False
        """The site asked for a longer pause than we would wait."""
        self._start = start
        self._origin = start.copy_with(userinfo=b"")
        self._limits = crawl_limits
        self._guard = AddressGuard(start)
        # Apart, so that a slow CDN does not hold up the site's pages.
        self._site_slots = asyncio.Semaphore(MAX_CONCURRENT_REQUESTS)
        self._other_slots = asyncio.Semaphore(MAX_CONCURRENT_REQUESTS)
        self._not_before = 0.0
        headers = {"User-Agent": BOT_NAME, "Accept-Encoding": "gzip"}
        # No time-out of httpx's, which would start again with every byte.
        self._client = new_client(httpx.AsyncClient, headers, timeout=None)

    async def close(self) -> None:
        await self._client.aclose()

    def url(self, key: str) -> httpx.URL:
        if is_off_site(key):
            return httpx.URL(key)
        path, _, route = key.partition("#")
        return self._origin.copy_with(raw_path=path.encode(), fragment=route or None)

    async def document(self, url: httpx.URL, headers: Mapping[str, str]) -> HttpResponse:
        """Fetch an HTML page or a document. A redirect is returned, for the caller to follow."""
        return await self._send_with_retries(HttpRequest(url, _document_limit, headers))

    async def file(self, url: httpx.URL, max_bytes: int, *, any_host: bool) -> HttpResponse:
        """Fetch a robots.txt or a sitemap, following redirects."""
        for _ in range(MAX_REDIRECTS):
            response = await self._send_with_retries(HttpRequest(url, max_bytes))
            if not response.location or not (any_host or self.scope.path(response.location)):
                break
            url = response.location
        return response

    async def resource(self, request: HttpRequest, *, paced: bool = True) -> HttpResponse:
        """Fetch a style sheet, a script or data, following redirects and without retrying."""
        for _ in range(MAX_REDIRECTS):
            if self.bytes_read >= self._limits.total_bytes:
                raise UnusableError("past the crawl's limit of bytes")
            response = await self._send(request, paced=paced)
            if not response.location:
                return response
            request = _redirected(request, response.location, response.status)
        raise UnusableError("redirect loop")

    async def _send_with_retries(self, request: HttpRequest) -> HttpResponse:
        path, attempts = self.scope.path(request.url), 0
        for _ in range(MAX_REDIRECTS):
            response = await self._send(request, paced=True)
            if path and response.status in _BUSY and (attempts := attempts + 1) < MAX_ATTEMPTS:
                self._back_off(response, attempts)
            elif path and response.location and self.scope.path(response.location) == path:
                self._origin = response.location  # the site prefers https, or www.
                request = replace(request, url=self.url(path))
            else:
                return response
        raise UnusableError("redirect loop")

    def _back_off(self, response: HttpResponse, attempts: int) -> None:
        """Make every request wait, not only the one that was refused."""
        wait = http.retry_delay(attempts, http.retry_after(response.headers))
        if wait > http.MAX_RETRY_SECONDS:
            self.asked_to_stop = True
        else:
            self._not_before = max(self._not_before, time.monotonic() + wait)

    async def _wait_for_turn(self) -> None:
        while (wait := self._not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        if self.asked_to_stop:
            raise UnusableError("the server asks to come back later")
        self._not_before = time.monotonic() + self.delay

    async def _send(self, request: HttpRequest, *, paced: bool) -> HttpResponse:
        on_site = self.scope.path(request.url) is not None
        seconds = self._limits.request_seconds
        async with self._site_slots if on_site else self._other_slots:
            if on_site and paced:
                await self._wait_for_turn()
            try:
                async with asyncio.timeout(seconds):
                    await self._guard.check(request.url)
                    return await self._exchange(request, on_site)
            except TimeoutError as error:
                raise UnusableError(f"no whole reply within {seconds:g} s") from error
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, SOCKSError) as error:
                raise UnusableError(f"the request failed ({describe(error)})") from error

    async def _exchange(self, request: HttpRequest, on_site: bool) -> HttpResponse:
        url, start = request.url, self._start
        outgoing = self._client.build_request(
            request.method,
            url,
            headers=request.headers,
            content=request.content,
            extensions={"trace": self._guard.connection_check(url)},
        )
        if not on_site:  # the cookie jar would send them to other ports and subdomains
            outgoing.headers.pop("cookie", None)
        may_log_in = on_site and start.userinfo and url.scheme in (start.scheme, "https")
        auth = (start.username, start.password) if may_log_in else None
        response = await self._client.send(outgoing, auth=auth, stream=True)
        try:
            body = await self._read(response, request) if response.is_success else b""
        finally:
            await response.aclose()
        moved = response.has_redirect_location
        location = resolve(url, response.headers["location"]) if moved else None
        return HttpResponse(url, response.status_code, response.headers, body, location)

    async def _read(self, response: httpx.Response, request: HttpRequest) -> bytes:
        limit = request.max_bytes(response) if callable(request.max_bytes) else request.max_bytes
        body = bytearray()
        async for chunk in response.aiter_raw():  # httpx would inflate it without a limit
            body += chunk
            self.bytes_read += len(chunk)
            refuse_above(limit, len(body))
        packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        return inflate(bytes(body), limit) if packed else bytes(body)


def inflate(packed: bytes, limit: int) -> bytes:
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, limit + 1)
    except zlib.error as error:
        raise UnusableError("damaged compression") from error
    refuse_above(limit, len(body))
    return body


def refuse_above(limit: int, size: int) -> None:
    if size > limit:
        raise UnusableError(f"larger than {limit:,} bytes")


def _document_limit(response: httpx.Response) -> int:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    disposition = response.headers.get("content-disposition", "").lower()
    is_named = any(suffix in disposition for suffix in DOCUMENT_SUFFIXES)
    if _DOCUMENT_TYPE.search(media_type) or is_named or is_document(response.url):
        return limits.DOCUMENT_BYTES
    if media_type not in _HTML_TYPES:
        raise UnusableError(f"not a web page ({media_type[:60]})")
    return limits.PAGE_BYTES


def _redirected(request: HttpRequest, location: httpx.URL, status: int) -> HttpRequest:
    """Return the request that a browser would send next."""
    if status not in (307, 308):
        request = replace(request, method="GET", content=None)
    headers = dict(request.headers)
    if location.netloc != request.url.netloc:
        headers.pop("authorization", None)
    return replace(request, url=location, headers=headers)
