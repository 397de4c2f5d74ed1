"""Listing a site's pages and removing a site. Neither loads the crawler."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from cli_chat.core.errors import CliChatError, SiteError
from cli_chat.core.workspace import Workspace
from cli_chat.crawl.manifest import FACTS_KEY, Manifest, PageRecord, read_manifest
from cli_chat.crawl.matching import find_renamed
from cli_chat.crawl.page_store import PageStore
from cli_chat.crawl.results import CrawlResult, Skipped
from cli_chat.site.catalog import delete_abandoned_folders, find_site, scratch_folder
from cli_chat.site.pages import page_files
from cli_chat.site.site import Site

PageStatus = Literal["read", "edited", "own", "deleted"]


@dataclass(frozen=True, slots=True)
class ListedPage:
    name: str
    title: str
    source: str | None
    """The page's address, or its file in the source folder."""
    status: PageStatus
    """`own` is a page that the user wrote. The next sync fetches a `deleted` one anew."""
    read_at: str | None
    """When the source last gave or confirmed the page's text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PageListing:
    version: int = 1
    site: str
    pages: list[ListedPage]
    skipped: list[Skipped]
    """What the last `add` or `sync` skipped."""


def list_pages(workspace: Workspace, name: str) -> PageListing:
    folder = find_site(workspace, name)
    manifest, store = read_manifest(folder) or Manifest(source=""), PageStore(folder)
    renamed = find_renamed(manifest, store, CrawlResult())
    keys = {renamed.get(key, record.name): key for key, record in manifest.pages.items()}
    pages = []
    for page in map(store.page, sorted({*store.names, *keys})):
        key = keys.get(page.name)
        record = manifest.pages[key] if key else None
        source = (record and record.url) or page.url or (key if key != FACTS_KEY else None)
        status = _status(record, store.digest(page.name))
        read_at = manifest.read_at(record) if record else None
        pages.append(ListedPage(page.name, page.title, source, status, read_at))
    return PageListing(site=folder.name, pages=pages, skipped=manifest.skipped)


def remove_site(workspace: Workspace, name: str) -> None:
    """Delete the site's folder and its index. Its conversations are kept."""
    with locked_site(workspace, name, "remove") as folder:
        # Moved first, so that an interruption leaves no half of a site. A link's target stays.
        with scratch_folder(workspace, "removed") as trash:
            folder.rename(trash / folder.name)
        with suppress(FileNotFoundError):
            shutil.rmtree(workspace.data / "index" / folder.name)


def find_own_site(workspace: Workspace, name: str, action: str) -> Path:
    """Return the folder of a site of the workspace. A packaged site is refused."""
    folder = find_site(workspace, name)
    if folder.parent != workspace.sites:
        raise SiteError(f"{folder.name} comes with cli-chat, so there is nothing to {action}.")
    return folder


@contextmanager
def locked_site(workspace: Workspace, name: str, action: str) -> Iterator[Path]:
    """Yield a site's folder, and keep any other sync or removal from touching it."""
    folder = find_own_site(workspace, name, action)
    workspace.update_gitignore()
    delete_abandoned_folders(workspace)
    try:
        with FileLock(workspace.folder("locks") / f"sync-{folder.name}.lock", timeout=0):
            yield folder
    except Timeout as error:
        raise SiteError(f"{folder.name} is being synced already. Wait for that to end.") from error


def _status(record: PageRecord | None, file_digest: str | None) -> PageStatus:
    if record is None:
        return "own"
    if file_digest is None:
        return "deleted"
    return "read" if file_digest == record.digest else "edited"


def describe_site(
    workspace: Workspace, folder: Path, on_notice: Callable[[str], None]
) -> dict[str, object]:
    """Return a site's row in the list of sites, even if the site is broken."""
    title, source = folder.name, None
    try:
        title = Site.load(folder).title
        source = manifest.source if (manifest := read_manifest(folder)) else None
    except (CliChatError, OSError):
        on_notice(f"{folder.name} has a problem. Run: cli-site check {folder.name}")
    if source and "://" not in source:
        source = str((workspace.root / source).resolve())
    return {
        "name": folder.name,
        "title": title,
        "pages": sum(1 for _ in page_files(folder / "pages")),
        "source": source,
        "folder": str(folder),
        "packaged": folder.parent != workspace.sites,
    }
