"""Reading one address of a crawl: a web page, a document or a redirect."""

import asyncio
import logging
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import httpx

from cli_chat.core import limits
from cli_chat.core.files import digest
from cli_chat.crawl.documents import (
    DocumentReader,
    has_document_signature,
    refuse_other_office_format,
)
from cli_chat.crawl.fetch import MAX_REDIRECTS, Fetcher, HttpRequest, HttpResponse, refuse_above
from cli_chat.crawl.html.document import Document, parse_html
from cli_chat.crawl.html.links import robots_directives
from cli_chat.crawl.personal_pages import personal_kind
from cli_chat.crawl.results import (
    READER_VERSION,
    ClosedPageError,
    EmptyPageError,
    LeftOutError,
    SourcePage,
    UnusableError,
    Visit,
    text_fingerprint,
)
from cli_chat.crawl.robots import Robots
from cli_chat.crawl.stylesheets import StylesheetLoader
from cli_chat.crawl.urls import PathFilter, is_document, name_for_path, path_of

if TYPE_CHECKING:
    from cli_chat.crawl.render import Browser

_log = logging.getLogger(__name__)

_CLOSED = (401, 403, 451)
_LOG_IN_SCREEN = "a log-in screen"
_HASH_ROUTE = re.compile(r"[/!]+\w")
_OTHER_FILE = re.compile(
    r"\.(pptx?|csv|zip|gz|tgz|dmg|exe|png|jpe?g|gif|svg|webp|avif|ico"
    r"|mp[34]|webm|mov|css|woff2?|xml|rss|ics)$",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Redirect:
    to: httpx.URL
    permanent: bool


@dataclass(frozen=True, slots=True)
class LinksOnly:
    """An address that gives no page, but may lead to others."""

    error: UnusableError
    visit: Visit


Outcome = SourcePage | Redirect | LinksOnly


class PageReader:
    def __init__(
        self, fetcher: Fetcher, robots: Robots, paths: PathFilter, renderer: "Browser | None"
    ) -> None:
        self._fetcher = fetcher
        self._robots = robots
        self._paths = paths
        self._renderer = renderer
        self._documents = DocumentReader()
        self.stylesheets = StylesheetLoader(self._download_stylesheet)

    async def read(self, key: str, previous: Visit) -> Outcome:
        """Read one address. Raises UnusableError if it gives neither a page nor links."""
        url = self._fetcher.url(key)
        await self._robots.check(url)
        refuse_other_office_format(url.path)
        if extension := _OTHER_FILE.search(url.path):
            raise UnusableError(f"not a web page ({extension[1].lower()})")
        conditions = await self._conditions(previous)
        response = await self._fetch(url, conditions)
        if response.location:
            return Redirect(response.location, permanent=response.status in (301, 308))
        if response.status == 304 and conditions:
            return SourcePage(None, previous)
        if response.headers.get("cf-mitigated") == "challenge":  # Cloudflare sends it with a 403
            raise UnusableError("a bot challenge")
        if response.status in _CLOSED:
            raise ClosedPageError(f"HTTP {response.status}")
        if response.status != 200:
            raise UnusableError(f"HTTP {response.status}", permanent=response.status in (404, 410))
        on_site = self._fetcher.scope.path(response.url) is not None
        if has_document_signature(response.body) or is_document(url) or not on_site:
            return await self._read_document(key, response)
        refuse_above(limits.PAGE_BYTES, len(response.body))
        if self._renderer:
            return await self._render(key, response, self._renderer)
        return await self._read_html(key, response, response.body)

    async def _conditions(self, previous: Visit) -> dict[str, str]:
        """Return the headers of a conditional request, if a 304 would prove the text right."""
        if previous.reader_version != READER_VERSION:
            return {}
        if await self.stylesheets.have_changed(previous.stylesheets):
            return {}
        headers = {"If-None-Match": previous.etag, "If-Modified-Since": previous.last_modified}
        return {name: value for name, value in headers.items() if value and value.isascii()}

    async def _fetch(self, url: httpx.URL, conditions: dict[str, str]) -> HttpResponse:
        """Fetch an address. A document is followed to other hosts, and keeps its linked address."""
        expects_document = is_document(url)
        for _ in range(MAX_REDIRECTS):
            response = await self._fetcher.document(url, conditions)
            _log.debug("HTTP %s from %s", response.status, response.url)
            if not response.location or self._fetcher.scope.path(response.location):
                return response
            url = response.location
            if not (expects_document := expects_document or is_document(url)):
                return response
            await self._robots.check(url)
        raise UnusableError("redirect loop")

    async def _download_stylesheet(self, url: httpx.URL) -> tuple[bytes, httpx.URL]:
        if self._fetcher.scope.path(url):
            await self._robots.check(url)
        response = await self._fetcher.resource(HttpRequest(url, limits.STYLESHEET_BYTES))
        if response.status != 200:
            raise UnusableError(f"HTTP {response.status}")
        return response.body, response.url

    async def _read_document(self, key: str, response: HttpResponse) -> SourcePage:
        url = self._fetcher.url(key)
        page, notices = await self._documents.read(
            response.body, name_for_path(path_of(url)), str(url)
        )
        visit = replace(_from_headers(response), fingerprints=[text_fingerprint(page)])
        return SourcePage(replace(page, url=str(url)), visit, notices=notices)

    async def _render(self, key: str, response: HttpResponse, renderer: "Browser") -> Outcome:
        rendered = await renderer.render(response)
        if rendered.redirect:
            return Redirect(rendered.redirect, permanent=False)
        outcome = await self._read_html(key, response, rendered.html)
        if isinstance(outcome, SourcePage):
            # The shell stays the same while its data changes, so a 304 would prove nothing.
            visit = outcome.visit.without_validators()
            return replace(outcome, visit=visit, partial=rendered.partial)
        if isinstance(outcome, LinksOnly) and isinstance(outcome.error, EmptyPageError):
            return replace(outcome, error=EmptyPageError("no text, even in a browser"))
        return outcome

    async def _read_html(self, key: str, response: HttpResponse, html: bytes | str) -> Outcome:
        content_type = response.headers.get("content-type")
        parsed = await asyncio.to_thread(parse_html, html, response.url, content_type)
        document, stylesheets = await self.stylesheets.read_page(parsed)
        visit = self._visit(document, response)
        if document.interstitial:
            kind = ClosedPageError if document.interstitial == _LOG_IN_SCREEN else UnusableError
            return LinksOnly(kind(document.interstitial), visit)
        if document.redirects and document.refresh:
            return Redirect(document.refresh, permanent=True)
        if kind_of_page := personal_kind(key, document):
            if not self._paths.names_page(key):
                raise LeftOutError(kind_of_page)  # its links may be for customers only
            visit = visit.without_validators()  # so that it goes when it is no longer named
        if visit.frames and not document.body:
            return LinksOnly(EmptyPageError("no text outside its frames"), visit)
        try:
            page = document.page(name_for_path(key), str(response.url))
        except UnusableError as error:
            return LinksOnly(error, visit)
        # A canonical link alone is not trusted: templates give all pages the same one.
        canonical = self._fetcher.scope.path(document.canonical) or key
        opening = page.body.partition("\n")[0]
        visit = replace(
            visit,
            fingerprints=[
                digest(f"{canonical} {document.title} {opening}"),
                text_fingerprint(page),
            ],
            facts=document.facts,
            stylesheets=stylesheets,
        )
        return SourcePage(page, visit, document.buttons, document.site_title, document.notices)

    def _visit(self, document: Document, response: HttpResponse) -> Visit:
        """Return where a page leads. Its frames are a part of it, so `nofollow` spares them."""
        robots = document.robots | _directives(response)
        links = () if "nofollow" in robots else filter(None, map(self._key, document.links))
        frames = {self._key(url): heading for url, heading in document.frames.items()}
        return replace(
            _from_headers(response),
            links=list(dict.fromkeys(links)),
            frames={key: heading or document.title for key, heading in frames.items() if key},
            noindex="noindex" in robots,
        )

    def _key(self, url: httpx.URL) -> str | None:
        """Return a link's key. With a browser, `#/pricing` and `#!pricing` are pages too."""
        key = self._fetcher.scope.key(url)
        is_route = self._renderer and _HASH_ROUTE.match(url.fragment) and not is_document(url)
        return f"{key}#{url.fragment}" if key and is_route else key


def _from_headers(response: HttpResponse) -> Visit:
    # A page can change again within the second in which it was both changed and sent.
    modified = response.headers.get("last-modified")
    modified = None if modified == response.headers.get("date") else modified
    noindex = "noindex" in _directives(response)
    return Visit(
        response.headers.get("etag"), modified, reader_version=READER_VERSION, noindex=noindex
    )


def _directives(response: HttpResponse) -> frozenset[str]:
    return robots_directives(response.headers.get_list("x-robots-tag"))
