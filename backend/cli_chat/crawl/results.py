"""What reading a website or a folder yields."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from cli_chat.core import limits
from cli_chat.core.files import digest
from cli_chat.crawl.html.ctas import Button
from cli_chat.crawl.html.facts import Fact
from cli_chat.site.pages import Page

READER_VERSION = 2
"""The reader's version. Raise it when the same HTML gives other text, so a sync reads it anew."""

OnProgress = Callable[[int, int], None]
"""Called with the number of addresses or files that are done, and the number known."""

_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")


@dataclass(frozen=True, slots=True)
class CrawlLimits:
    pages: int = limits.CRAWL_PAGES
    seconds: float = limits.CRAWL_SECONDS
    total_bytes: int = limits.CRAWL_BYTES
    request_seconds: float = 20


class UnusableError(Exception):
    """One address or file gives no page. If that is `permanent`, its saved page is removed."""

    def __init__(self, reason: str, *, permanent: bool = False) -> None:
        super().__init__(reason)
        self.permanent = permanent


class ClosedPageError(UnusableError):
    """The address refuses the public, or sends it elsewhere."""


class LeftOutError(UnusableError):
    """The address is there, but it acts, speaks to one visitor, or is unlisted."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, permanent=True)


class EmptyPageError(UnusableError):
    """The address or file is there, but has no text."""


@dataclass(frozen=True, slots=True)
class Skipped:
    source: str
    reason: str


@dataclass(frozen=True, slots=True)
class Visit:
    """What a later crawl needs of a page that it does not download again."""

    etag: str | None = None
    last_modified: str | None = None
    links: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    """The digests by which duplicates are found. The last is of the text alone."""
    facts: list[Fact] = field(default_factory=list)
    stylesheets: dict[str, str] = field(default_factory=dict)
    """Each style sheet's digest by its address, or an empty one if it could not be read."""
    reader_version: int = 0
    """The version that read the page. With any other, the page is downloaded whole."""
    frames: dict[str, str] = field(default_factory=dict)
    """The heading of each frame on the page, by the key of what it shows."""
    is_framed: bool = False
    """True if the page is reached only as another page's frame."""
    noindex: bool = False

    @property
    def leads_to(self) -> list[str]:
        return [*self.links, *self.frames]

    def without_validators(self) -> Self:
        """Return a visit after which the page is downloaded whole."""
        return replace(self, etag=None, last_modified=None, stylesheets={})


@dataclass(frozen=True, slots=True)
class SourcePage:
    """A page as the website or folder has it now."""

    page: Page | None
    """The page under its preferred name, or None if the server says that it is unchanged."""
    visit: Visit = field(default_factory=Visit)
    buttons: list[Button] = field(default_factory=list)
    site_title: str | None = None
    notices: list[str] = field(default_factory=list)
    partial: bool = False
    """True if a script or its data did not arrive, so that text may be missing."""


@dataclass(slots=True)
class CrawlResult:
    """What was found at each key: a path and query, a path in the folder, or a document's URL."""

    pages: dict[str, SourcePage] = field(default_factory=dict)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    empty: set[str] = field(default_factory=set)
    closed: set[str] = field(default_factory=set)
    """The addresses that refuse the public or send it elsewhere, perhaps only for now."""
    private: set[str] = field(default_factory=set)
    """The files that their folder marks as not for the public. They are also `gone`."""
    left_out: set[str] = field(default_factory=set)
    """The keys that were skipped with a LeftOutError. They are also `gone`."""
    linked: set[str] = field(default_factory=set)
    """The start, and the addresses that another page links to."""
    redirects: dict[str, str] = field(default_factory=dict)
    """The page that each redirect ends at. A permanent one is also `gone`."""
    duplicates: dict[str, str] = field(default_factory=dict)
    """The page that each duplicate repeats."""
    notices: list[str] = field(default_factory=list)
    stopped: str | None = None
    """Which limit ended the crawl early, as a sentence."""

    def add(self, key: str, page: SourcePage) -> None:
        self.pages[key] = page
        self.notices += page.notices

    def skip(self, key: str, source: str, error: UnusableError) -> None:
        self.skipped[key] = Skipped(source, str(error))
        if isinstance(error, LeftOutError):
            self.left_out.add(key)
        if error.permanent:
            self.gone.add(key)
        elif isinstance(error, EmptyPageError):
            self.empty.add(key)
        elif isinstance(error, ClosedPageError):
            self.closed.add(key)


def text_fingerprint(page: Page) -> str:
    """Return a digest of the text without link targets, which differ between copies."""
    return digest(_LINK_TARGET.sub("", page.body))
