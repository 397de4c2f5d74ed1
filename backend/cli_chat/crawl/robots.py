"""What a host tells crawlers: robots.txt and sitemaps."""

import asyncio
import html
import re
from collections.abc import AsyncIterator, Iterator
from itertools import islice

import httpx
from protego import Protego

from cli_chat.core import limits
from cli_chat.core.files import decode
from cli_chat.crawl.fetch import Fetcher, inflate
from cli_chat.crawl.html.links import BOT_NAME
from cli_chat.crawl.results import CrawlResult, UnusableError
from cli_chat.crawl.urls import Scope, is_off_site, resolve

FORBIDDEN = "forbidden by robots.txt"
MAX_SITEMAPS = 50

_USUAL_SITEMAP = "/sitemap.xml"
_GZIP = b"\x1f\x8b"
# Not an XML parser: sitemaps are often malformed, and entities are not to be expanded.
_ELEMENT_TEXT = r"\s*+(?:<!\[CDATA\[\s*+)?([^<\]\s]+)"
_LOCATION = re.compile(rf"<(?!image:|video:)(?:\w+:)?loc>{_ELEMENT_TEXT}")
_RSS_LINK = re.compile(rf"<link>{_ELEMENT_TEXT}")
_ATOM_LINK = re.compile(r"<link\s[^<>]*>")
_ATTRIBUTE = re.compile(r"""\s(rel|href)\s*=\s*["']([^"']*)""")
_TEXT_LINE = re.compile(r"^[ \t]*(https?://\S+)", re.I | re.M)
# Only entities that end in a semicolon: a bare `&copy=1` is part of the query.
_ENTITY = re.compile(r"&#?\w{1,8};")


class Robots:
    """The robots.txt of each host, fetched once."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._rules: dict[Scope, Protego | UnusableError] = {}
        self._locks: dict[Scope, asyncio.Lock] = {}

    async def check(self, url: httpx.URL) -> None:
        """Raise UnusableError if the address may not be fetched."""
        if not (await self.rules(url)).can_fetch(str(url), BOT_NAME):
            raise UnusableError(FORBIDDEN, permanent=True)

    async def rules(self, url: httpx.URL) -> Protego:
        host = Scope.of(url)
        async with self._locks.setdefault(host, asyncio.Lock()):
            if host not in self._rules:
                try:
                    self._rules[host] = await self._read(url.join("/robots.txt"))
                except UnusableError as error:
                    self._rules[host] = error
        if isinstance(rules := self._rules[host], UnusableError):
            raise UnusableError(str(rules))
        return rules

    async def _read(self, url: httpx.URL) -> Protego:
        """Fetch the rules. By RFC 9309 a missing file allows all, and a failing one nothing."""
        response = await self._fetcher.file(url, limits.PAGE_BYTES, any_host=True)
        if response.status >= 500 or response.status == 429:
            raise UnusableError(f"robots.txt gives HTTP {response.status}")
        return Protego.parse(decode(response.body, errors="replace"))


async def sitemap_paths(
    fetcher: Fetcher, rules: Protego, result: CrawlResult
) -> AsyncIterator[str]:
    """Yield the pages that the sitemaps list. A sitemap that gives none is named in `result`.

    robots.txt may name a sitemap on another host, whose index may list more on that host.
    """
    site = fetcher.scope

    def key_of(url: httpx.URL) -> str:
        return site.path(url) or str(url)

    named = filter(None, (resolve(fetcher.url("/"), each) for each in rules.sitemaps))
    declared = list(dict.fromkeys(map(key_of, named)))
    # A copy of a site names the original's sitemap, and has its own in the usual place.
    sitemaps = [_USUAL_SITEMAP] * all(map(is_off_site, declared)) + declared
    seen = set(sitemaps)
    for sitemap in islice(sitemaps, MAX_SITEMAPS):  # grows as indexes are read
        url, listed = fetcher.url(sitemap), 0
        try:
            text = await _read_sitemap(fetcher, url)
            is_index = "sitemapindex" in text
            hosts = (site, Scope.of(url)) if is_index else (site,)
            addresses = (resolve(url, each) for each in sitemap_addresses(text))
            for key in (key_of(each) for each in addresses if each and Scope.of(each) in hosts):
                listed += 1
                if not is_index:
                    yield key
                elif key not in seen:
                    seen.add(key)
                    sitemaps.append(key)
            if not listed:
                raise UnusableError("it lists no address of this site")
        except UnusableError as error:
            if sitemap in declared or sitemap != _USUAL_SITEMAP:
                result.skip(sitemap, str(url), UnusableError(f"sitemap: {error}"))
    if len(sitemaps) > MAX_SITEMAPS:
        result.notices.append(
            f"Only {MAX_SITEMAPS} of {len(sitemaps):,} sitemaps were read. Pages in the others, "
            f"such as {fetcher.url(sitemaps[MAX_SITEMAPS])}, are found only by links."
        )


def sitemap_addresses(text: str) -> Iterator[str]:
    """Return the addresses in a sitemap of any format: XML, RSS, Atom or plain text."""
    if not text.lstrip().startswith("<"):
        return (match[1] for match in _TEXT_LINE.finditer(text))
    if re.search(r"<feed[\s>]", text):
        links = (dict(_ATTRIBUTE.findall(tag[0])) for tag in _ATOM_LINK.finditer(text))
        found = (link.get("href") for link in links if link.get("rel", "alternate") == "alternate")
    else:
        pattern = _RSS_LINK if re.search(r"<(rss|rdf:RDF)[\s>]", text) else _LOCATION
        found = (match[1] for match in pattern.finditer(text))
    return (_ENTITY.sub(lambda entity: html.unescape(entity[0]), each) for each in found if each)


async def _read_sitemap(fetcher: Fetcher, url: httpx.URL) -> str:
    response = await fetcher.file(url, limits.SITEMAP_BYTES, any_host=not fetcher.scope.path(url))
    if response.status != 200:
        raise UnusableError(f"HTTP {response.status}")
    packed = response.body.startswith(_GZIP)
    body = inflate(response.body, limits.SITEMAP_BYTES) if packed else response.body
    return decode(body, errors="replace")
