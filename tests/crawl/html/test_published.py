from datetime import date

import pytest

from cli_chat.crawl.html.mdx import read_markdown
from cli_chat.site.pages import parse_page
from tests.crawl.html.reading import URL, read

META = "<meta property=article:published_time content=2019-03-04T23:30:00-05:00>"
JSON_LD = '<script type=application/ld+json>{{"@type":"{}","datePublished":"2019-03-04"}}</script>'
POST = "<article><header><h2>News</h2><time datetime={}>Spring</time></header></article>"


@pytest.mark.parametrize(
    ("html", "path"),
    [
        (META, "/news"),
        (JSON_LD.format("BlogPosting"), "/news"),
        ("", "/2019/03/04/news/"),
        (POST.format("2019-03-04") + f"<div class=comments>{POST.format('2020-01-01')}", "/news"),
        ("<div class=wp-block-post-date><time datetime=2019-03-04T08:00>Spring</time>", "/news"),
    ],
)
def test_a_post_s_date_is_saved_and_read_back(html, path):
    saved = read(f"{html}<p>We moved.</p>", url=URL.join(path)).page("news", None).to_markdown()
    assert "\ndate: 2019-03-04\n" in saved
    assert parse_page("news", saved, "news.md").date == date(2019, 3, 4)


@pytest.mark.parametrize(
    "html",
    [
        f"{META}<body class='page page-id-2'>",
        JSON_LD.format("WebPage"),
        POST.format("2019-03-04") + POST.format("2019-05-06"),
        "<p>The fair is on <time datetime=2019-03-04>Monday</time>.</p>",
        POST.format("2019-13-45"),
    ],
)
def test_lasting_pages_and_lists_of_posts_have_no_date(html):
    assert read(html).published is None


@pytest.mark.parametrize(
    "head", ["---\ndate: 2019-03-04 10:00\n---", "+++\ndate = 2019-03-04\n+++"]
)
def test_a_markdown_post_keeps_its_date(head):
    assert read_markdown("news", f"{head}\nWe moved.", "news.md").date == date(2019, 3, 4)
