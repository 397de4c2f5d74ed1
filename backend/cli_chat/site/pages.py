"""The Markdown files under pages/."""

import datetime
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cli_chat.core import limits
from cli_chat.core.files import read_text
from cli_chat.site.config import primary_language
from cli_chat.site.frontmatter import join_front_matter, split_front_matter

FACTS_PAGE = "site-facts"
"""The page on which the crawler gathers a site's contacts and hours."""

_TITLE = re.compile(r"^# +(.+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Page:
    name: str
    """The path under pages/, without `.md`."""
    title: str
    body: str
    url: str | None = None
    language: str | None = None
    """The language that the page declares, if it does."""
    date: datetime.date | None = None
    """The day on which a post was published. A lasting page has none."""

    def to_markdown(self) -> str:
        keys = {"url": self.url, "title": self.title, "language": self.language, "date": self.date}
        return join_front_matter({key: value for key, value in keys.items() if value}, self.body)


def page_files(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each page's name and file. This runs on every turn, so it reads no file."""
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from page_files(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.lower().endswith(".md") and entry.is_file():
            yield prefix + entry.name[:-3], entry


def read_page(name: str, path: Path, *, cached: bool = False) -> Page:
    return parse_page(name, read_text(path, limits.PAGE_BYTES), path, cached=cached)


def parse_page(name: str, text: str, where: object, *, cached: bool = False) -> Page:
    keys, body = split_front_matter(text, where, cached=cached)
    keys = {key: value.strip() for key, value in keys.items() if isinstance(value, str)}
    heading = _TITLE.search(body)
    return Page(
        name=name,
        title=keys.get("title") or (heading[1].strip() if heading else name),
        body=body,
        url=keys.get("url") or None,
        language=primary_language(keys.get("language") or keys.get("lang", "")) or None,
        date=parse_date(keys.get("date", "")),
    )


def parse_date(text: str) -> datetime.date | None:
    """Return the day of an ISO 8601 date or time, or None for any other text."""
    try:
        return datetime.date.fromisoformat(text.strip()[:10])
    except ValueError:
        return None
