"""The day on which a post was published, from its markup."""

import re
from datetime import date

from cli_chat.crawl.html.parsing import ParsedHtml, attribute
from cli_chat.crawl.html.structured_data import Item, type_of
from cli_chat.site.pages import parse_date

_POST = re.compile(r"Article|Posting")
_DATED_PATH = re.compile(r"/(\d{4})[/-](\d\d)[/-](\d\d)[/-]\w")
_POST_TIME = (
    "[itemprop=datePublished], time:is([pubdate], [class*=published], [class*=post-date]),"
    ":is([class*=post-date], [class*=posted], [class*=post-meta], [class*=entry-meta], .byline)"
    " time:not(.updated), article > header time"
)


def publication_date(parsed: ParsedHtml, items: list[Item]) -> date | None:
    """Return a post's date, or None for a lasting page or a list of posts."""
    tree = parsed.tree
    if tree.css_first("body:is(.page, .blog, .archive, .single-product)"):
        return None  # WordPress's plug-ins date every kind of page
    sources = (
        [attribute(tag, "content") for tag in tree.css("meta[property='article:published_time']")],
        [str(item.get("datePublished")) for item in items if _POST.search(type_of(item))],
        ["-".join(day) for day in _DATED_PATH.findall(parsed.url.path)],
        [
            attribute(node, "datetime") or attribute(node, "content")
            for node in tree.css(f":is({_POST_TIME}):not(aside *, [class*=comment] *, li *)")
        ],
    )
    found = (set(filter(None, map(parse_date, values))) for values in sources)
    return next((days.pop() for days in found if len(days) == 1), None)
