import gzip
import threading
import time
from itertools import pairwise
from pathlib import PurePosixPath

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.crawl.crawler import CrawlOptions, crawl
from cli_chat.crawl.results import CrawlLimits
from cli_chat.crawl.urls import PathFilter, Scope, name_for_path


def read(website, **limits):
    return crawl(httpx.URL(website.url), {}, CrawlOptions(CrawlLimits(**limits)), lambda *_: None)


def reasons(website, result):
    return {each.source.removeprefix(website.url): each.reason for each in result.skipped.values()}


def test_each_page_is_found_once(website):
    website.page("/", "", head='<meta http-equiv="Refresh" content="0; URL=\'/en/\'">')
    website.page("/en/", "Home", "/a", "/a#top", "/a?utm_source=x", "/copy", "/old", "/a?sort=1")
    website.page("/a", "Alpha<p>up")
    website.page("/copy", "Alpha<p>up")
    website.page("/a?sort=1", "Alpha<p>down", head='<link rel="canonical" href="/a">')
    website.serve("/old", status=301, location="/a")
    result = read(website)
    assert list(result.pages) == ["/en/", "/a"]
    assert reasons(website, result) == {"/copy": "duplicate", "/a?sort=1": "duplicate"}
    assert website.statuses("/a") == [200]


def test_robots_and_nested_gzip_sitemaps(website):
    website.serve("/robots.txt", "\ufeffUser-agent: *\nDisallow: /private\nSitemap: /index.xml")
    index = "<sitemapindex><loc>/index.xml</loc><loc>/pages.xml.gz</loc></sitemapindex>"
    website.serve("/index.xml", gzip.compress(index.encode()), content_encoding="gzip")
    website.serve("/pages.xml.gz", gzip.compress(f"<loc>{website.url}/a?b&amp;c</loc>".encode()))
    website.page("/", "Home", "/door")
    website.serve("/door", status=302, location="/private")
    website.page("/a?b&c", "Orphan")
    result = read(website)
    assert list(result.pages) == ["/", "/a?b&c"]
    assert reasons(website, result) == {"/private": "forbidden by robots.txt"}
    assert website.statuses("/private") == []


def test_a_robots_file_is_followed_to_another_host_without_the_password(website, make_website):
    other = make_website()
    other.serve("/rules.txt", "User-agent: *\nDisallow: /private")
    website.serve("/robots.txt", status=301, location=f"{other.url}/rules.txt")
    website.page("/", "Home", "/private")
    start = httpx.URL(website.url.replace("//", "//ann:hunter2@"))
    result = crawl(start, {}, CrawlOptions(), lambda *_: None)
    assert reasons(website, result) == {"/private": "forbidden by robots.txt"}
    assert website.headers["/"]["Authorization"]
    assert other.headers["/rules.txt"]["Authorization"] is None


@pytest.mark.parametrize(
    ("header", "followed"),
    [("NOFOLLOW", False), ("cli-chat: none", False), ("otherbot: nofollow", True)],
)
def test_a_robots_header_is_obeyed_if_it_is_for_us(website, header, followed):
    website.serve("/", '<p>Home <a href="/a">A</a>', x_robots_tag=header)
    website.page("/a", "Alpha")
    assert ("/a" in read(website).pages) == followed


def test_sitemaps_of_every_format(website):
    url = website.url
    sitemaps = {
        "/list.txt": f"\ufeff{url}/text\r\n\r\n",
        "/feed.rss": f"<rss><item><link><![CDATA[{url}/rss]]></link></item></rss>",
        "/feed.atom": f"<feed><link rel='self' href='/x'/><entry><link href='{url}/atom'/></feed>",
        "/prefixed.xml": f"<s:urlset><s:loc>{url}/xml</s:loc><image:loc>/y</image:loc></s:urlset>",
        "/empty.xml": "<urlset></urlset>",
    }
    website.serve("/robots.txt", "".join(f"Sitemap: {url}{path}\n" for path in sitemaps))
    for path, text in sitemaps.items():
        website.serve(path, text)
    website.fallback = lambda request: request.reply(200, f"<p>At {request.path}")
    result = read(website)
    assert list(result.pages) == ["/", "/text", "/rss", "/atom", "/xml"]
    assert reasons(website, result) == {"/empty.xml": "sitemap: it lists no address of this site"}


def test_a_sitemap_on_another_host_is_read_if_robots_names_it(website, make_website):
    cdn, stranger = make_website(), make_website()
    website.serve("/robots.txt", f"Sitemap: {cdn.url}/index.xml\nSitemap: {cdn.url}/gone.xml")
    listed = f"<loc>{cdn.url}/pages.txt</loc><loc>{stranger.url}/more.txt</loc>"
    cdn.serve("/index.xml", f"<sitemapindex>{listed}</sitemapindex>")
    cdn.serve("/pages.txt", f"{website.url}/far\n{cdn.url}/not-ours")
    website.serve("/sitemap.xml", f"{website.url}/near")
    website.fallback = lambda request: request.reply(200, f"<p>At {request.path}")
    result = read(website)
    assert list(result.pages) == ["/", "/near", "/far"]
    assert reasons(website, result) == {f"{cdn.url}/gone.xml": "sitemap: HTTP 404"}
    assert stranger.log == []


def test_sitemaps_past_the_limit_are_reported(website):
    listed = "".join(f"<loc>/{number}.txt</loc>" for number in range(2, 61))
    website.serve("/sitemap.xml", f"<sitemapindex>{listed}</sitemapindex>")
    website.page("/", "Home")
    [notice] = read(website).notices
    assert "Only 50 of 60 sitemaps" in notice
    assert f"{website.url}/51.txt" in notice
    assert (website.statuses("/50.txt"), website.statuses("/51.txt")) == ([404], [])


def test_a_failing_robots_file_forbids_everything(website):
    website.serve("/robots.txt", status=500)
    website.page("/", "Home")
    assert not read(website).pages
    assert website.statuses("/") == []


def test_no_page_is_read_from_another_server(website, make_website):
    other = make_website()
    website.serve("/sitemap.xml", f"<sitemapindex><loc>{other.url}/s.xml</loc></sitemapindex>")
    website.page("/", "Home", other.url, "/away", "/refresh", f"{website.url}/{other.url[5:]}/x")
    website.serve("/away", status=302, location=other.url)
    website.page("/refresh", "", head=f'<meta http-equiv="refresh" content="0;url={other.url}">')
    skipped = reasons(website, read(website))
    assert skipped["/away"] == skipped["/refresh"] == f"redirects off the site, to {other.url}"
    assert other.log == []


def test_www_and_https_are_the_same_site():
    scope = Scope.of(httpx.URL("http://Acme.example:80"))
    assert scope.path(httpx.URL("https://www.acme.example/a")) == "/a"
    for other in ("https://app.acme.example/", "http://acme.example:81/", "http://acme.example.x/"):
        assert scope.path(httpx.URL(other)) is None


def test_what_is_no_page_is_skipped_with_its_reason(website):
    def never_ends(request):
        request.reply(200, "<p>")
        while not website.closing.wait(0.02):
            request.wfile.write(b"more")

    website.routes["/endless"] = never_ends
    website.serve("/ping", status=302, location="/pong")
    website.serve("/pong", status=302, location="/ping")
    website.serve("/self", status=302, location="/self")
    website.serve("/download", "PK", content_type="application/zip")
    website.serve("/bomb", gzip.compress(bytes(20_000_000)), content_encoding="gzip")
    website.serve("/huge", bytes(5_000_001))
    website.serve("/app", '<div id="root"></div><script src="/app.js"></script>')
    expected = {
        "/endless": "no whole reply within 2 s",
        "/self": "redirect loop",
        "/a.pptx": "not a web page (pptx)",
        "/a.doc": "a .doc file; save it as .docx",
        "/download": "not a web page (application/zip)",
        "/bomb": "larger than 5,000,000 bytes",
        "/huge": "larger than 5,000,000 bytes",
        "/app": "empty without JavaScript",
        "/missing": "HTTP 404",
    }
    website.page("/", "Home", "/ping", *expected)
    result = read(website, request_seconds=2)
    assert reasons(website, result) == {**expected, "/pong": "redirect loop"}
    assert list(result.pages) == ["/"]


def test_an_endless_calendar_ends(website):
    def month(request):
        number = int(request.path.partition("=")[2] or 0)
        request.reply(200, f'<p>Month {number}</p><a href="/cal?m={number + 1}">next</a>')

    website.fallback = month
    website.page("/", "Home", "/cal?m=1")
    result = read(website)
    assert len(result.pages) < 30
    assert "endless" in list(result.skipped.values())[-1].reason


def test_look_alikes_do_not_crowd_out_other_pages(website):
    website.fallback = lambda request: request.reply(200, f"<p>{request.path}")
    website.page("/", "Home", *(f"/day/{number}" for number in range(99)), "/pricing")
    result = read(website, pages=30)
    assert len(result.pages) == 30
    assert "/pricing" in result.pages
    assert "--max-pages" in result.stopped


def test_the_limits_of_time_and_bytes_keep_what_was_read(website):
    website.page("/", "Home" * 100, "/slow")
    website.routes["/slow"] = lambda _: website.closing.wait()
    for limit, notice in (({"seconds": 1.5}, "--max-seconds"), ({"total_bytes": 300}, "300 bytes")):
        result = read(website, **limit)
        assert list(result.pages) == ["/"]
        assert notice in result.stopped


def test_a_busy_server_is_given_the_pause_that_it_asks_for(website):
    times = []

    def busy_once(request):
        times.append(time.monotonic())
        request.reply(429 if len(times) == 1 else 200, "<p>Home", retry_after="1")

    website.routes["/"] = busy_once
    assert list(read(website).pages) == ["/"]
    assert all(later - earlier >= 1 for earlier, later in pairwise(times))


def test_a_long_pause_is_not_waited_for(website):
    website.page("/", "Home", "/a")
    website.serve("/a", status=429, retry_after="3600")
    assert "come back later" in reasons(website, read(website))["/a"]
    assert website.statuses("/a") == [429]


def test_requests_overlap(website):
    together = threading.Barrier(3, timeout=10)
    for path in ("/a", "/b", "/c"):
        website.routes[path] = lambda request: request.reply(200, f"<p>Turn {together.wait()}")
    website.page("/", "Home", "/a", "/b", "/c")
    assert len(read(website).pages) == 4


@pytest.mark.parametrize(
    ("glob", "key", "matches"),
    [
        ("/blog/*", "/blog/2020/old?page=2", True),
        ("/blog/*", "/blog", True),
        ("/blog/*", "/blogroll", False),
        ("blog/*", "blog/old.md", True),
        ("/pricing", "/pricing/", True),
        ("/café/*", "/caf%C3%A9/menu", True),
        ("*.pdf", "https://cdn.example/menu.pdf?v=2", True),
        ("*sort=*", "/shop?sort=price", True),
        ("https://acme.example/jobs/*", "/jobs/cook", True),
        ("https://cdn.example/*", "/jobs/cook", False),
        ("https://cdn.example/*", "https://cdn.example/menu.pdf", True),
    ],
)
def test_globs(glob, key, matches):
    site = Scope("acme.example", None)
    assert bool(PathFilter(exclude=[glob], site=site).reason_to_skip(key)) == matches
    assert bool(PathFilter(include=[glob], site=site).reason_to_skip(key)) != matches


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/", "index"),
        ("/en/license/", "en/license"),
        ("/en/index.html", "en"),
        ("/Caf%C3%A9.php?id=3", "café-id-3"),
        ("/%2e%2e/..%2f..%5cx", "x"),
        ("/con", "con_"),
    ],
)
def test_page_names(path, name):
    assert name_for_path(path) == name


@given(st.lists(st.sampled_from(["/", "..", "%2f", "%00", "\\", "?", "é" * 200]) | st.text()))
def test_no_address_names_a_path_outside_the_site(pieces):
    name = PurePosixPath(name_for_path("/" + "".join(pieces)))
    assert name.parts
    assert not name.is_absolute()
    assert all(part[0] != "." and len(part.encode()) < 250 for part in name.parts)
