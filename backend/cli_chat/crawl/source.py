"""A site's source, which is a website or a folder: finding it, storing it and reading it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import httpx

from cli_chat.core.errors import SiteError, UsageError
from cli_chat.core.names import site_name_from
from cli_chat.core.text import fold
from cli_chat.core.workspace import Workspace
from cli_chat.crawl.crawler import CrawlOptions, crawl
from cli_chat.crawl.folder import read_folder
from cli_chat.crawl.private import DRAFT, IGNORED
from cli_chat.crawl.results import CrawlResult, OnProgress, Visit
from cli_chat.crawl.robots import FORBIDDEN
from cli_chat.crawl.urls import resolve
from cli_chat.site.catalog import address_of

SiteSource = httpx.URL | Path

NEEDS_JAVASCRIPT = "empty without JavaScript"

_LOOPBACK = re.compile(r"(localhost|127\.[\d.]+|\[::1\])(:\d+)?(/|$)")
_REMEDIES = {
    FORBIDDEN: "Allow the agent cli-chat there, or add a folder of its pages without it.",
    **dict.fromkeys((IGNORED, DRAFT), "Name what is public with --include, or add that folder."),
    "redirects off the site": "If that is the site you mean, give that address.",
    "HTTP 401": "Give the address as https://USER:PASSWORD@HOST (for a sync, after --from).",
    "excluded by": "Check --include and --exclude, and those keys of site.toml.",
    "not included": "Check --include and --exclude, and those keys of site.toml.",
}


def parse_source(text: str) -> SiteSource:
    """Return the folder or the address that the user typed."""
    text = text.strip()
    if text and "://" not in text:
        path = Path(text).expanduser()
        if path.is_dir():
            return path.resolve()
        if path.exists() or path.anchor or text.startswith((".", "~")):
            raise UsageError(f"{text} is not a folder. Give a folder of pages, or a URL.")
    address = f"http://{text}" if _LOOPBACK.match(text) else address_of(text)
    if address is None or resolve("", address) is None:
        shown = text.rpartition("@")[2]  # never a password
        raise UsageError(
            f"{shown[:200]!r} is neither a folder nor a web address. "
            "Give a folder of pages, or a URL that starts with https:// or http://."
        )
    return httpx.URL(address)


def load_source(workspace: Workspace, stored: str, site_name: str) -> SiteSource:
    if "://" in stored:
        return parse_source(stored)
    if not (folder := (workspace.root / stored).resolve()).is_dir():
        raise SiteError(
            f"{site_name} was read from {folder}, which is no folder now. "
            f"Name its source: cli-site sync {site_name} --from URL_OR_FOLDER"
        )
    return folder


def stored_source(workspace: Workspace, source: SiteSource) -> str:
    """Return the source to store. A folder is relative to the workspace, so clones work."""
    root = workspace.root.resolve()
    if isinstance(source, Path) and source.anchor == root.anchor:
        return Path(os.path.relpath(source, root)).as_posix()
    return shown_source(source)


def shown_source(source: SiteSource) -> str:
    """Return the source as text, without credentials."""
    return str(source if isinstance(source, Path) else source.copy_with(userinfo=b""))


def default_name(source: SiteSource) -> str:
    name = source.name if isinstance(source, Path) else site_name_from(shown_source(source))
    return re.sub(r"[^a-z0-9_.-]+", "-", fold(name)).strip(".-")[:100] or "site"


def read_source(
    workspace: Workspace,
    source: SiteSource,
    known: Mapping[str, Visit],
    options: CrawlOptions,
    progress: OnProgress,
) -> CrawlResult:
    """Read a website or a folder. Raises SiteError if it gives no page at all."""
    if isinstance(source, httpx.URL):
        result = crawl(source, known, options, progress)
    elif options.render:
        raise UsageError("--render needs a website. Serve the folder, and give its address.")
    else:
        result = read_folder(source, known, options.paths, workspace.sites.resolve(), progress)
    if not result.pages and not result.private & known.keys():
        outcome = " The pages are as they were." if known else ""
        cause = _explain(result, source)
        raise SiteError(f"No page could be read from {shown_source(source)}: {cause}{outcome}")
    return result


def _explain(result: CrawlResult, source: SiteSource) -> str:
    """Return why no page was read, and the remedy."""
    reasons = [each.reason for each in result.skipped.values()]
    reasons = [reason for reason in reasons if not reason.startswith("sitemap")]
    if NEEDS_JAVASCRIPT in reasons:
        how = (
            "Add"
            if isinstance(source, httpx.URL)
            else "Serve the folder, give its address, and add"
        )
        return f"{NEEDS_JAVASCRIPT}. {how} --render, which reads it in a browser."
    if not reasons:
        return result.stopped or "it has no Markdown, HTML, PDF, Word, Excel or text file."
    remedies = (remedy for cause, remedy in _REMEDIES.items() if cause in reasons[0])
    return f"{reasons[0].rstrip('.')}. {next(remedies, 'Check it, and try again.')}"
