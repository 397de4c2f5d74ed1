"""source.json, the record of what a sync has saved."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import orjson

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import FileError, NewerFormatError
from cli_chat.core.files import decode, digest, write_atomically
from cli_chat.crawl.page_store import PageStore
from cli_chat.crawl.results import CrawlLimits, Skipped, Visit

VERSION = 1
FILE_NAME = "source.json"
FACTS_KEY = ":facts"
"""The key of the page of facts, which has no address of its own."""


@dataclass(frozen=True, slots=True)
class PageRecord:
    name: str
    digest: str
    """The digest of the source's text. A file with another one has the user's edits."""
    visit: Visit = field(default_factory=Visit)
    url: str | None = None
    title: str | None = None
    """The title and `url` in the file's front matter identify the file if it is renamed."""
    renamed: bool = False
    """True if the user chose the name."""
    doubted_since: str | None = None
    """When a sync first found the page closed, empty or replaced by a screen, and kept it."""
    lines: list[str] = field(default_factory=list)
    """The source's text, stored by lines so that git shows what changed."""

    read_at: str | None = None
    """When the page was last read, if the last sync did not reach it. See `Manifest.read_at`."""

    def __post_init__(self) -> None:
        if Path(self.name).anchor or ".." in Path(self.name).parts:
            raise ValueError("a page's name leads out of pages/")

    @property
    def base(self) -> str | None:
        """Return the text that the user's edits started from, if it was stored whole."""
        text = "\n".join(self.lines)
        return text if digest(text) == self.digest else None


@dataclass(frozen=True, slots=True)
class PendingChange:
    """A change to a page's file that a sync is about to make."""

    record: PageRecord
    """The page's record once the change is made."""
    file_digest: str | None
    """The file's digest once the change is made, or None if the file is to be deleted."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    version: int = VERSION
    source: str
    """A URL without credentials, or the path of a folder, from the workspace."""
    limits: CrawlLimits = field(default_factory=CrawlLimits)
    render: bool = False
    synced_at: str = ""
    """When the last `add` or `sync` ended. It is empty if that was not recorded."""
    pages: dict[str, PageRecord] = field(default_factory=dict)
    pending: dict[str, PendingChange] = field(default_factory=dict)
    """Saved before a sync touches a file and cleared after, so that an interruption shows."""
    own_pages: list[str] = field(default_factory=list)
    """The pages that were the user's own at the last sync. None is taken for a renamed page."""
    skipped: list[Skipped] = field(default_factory=list)

    def read_at(self, record: PageRecord) -> str | None:
        """Return when a page's source last gave or confirmed its text, if that is known.

        Most pages share the time of the sync, which so changes one line of the file, not one each.
        """
        return (self.synced_at if record.read_at is None else record.read_at) or None

    def save(self, site_folder: Path) -> None:
        content = orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        write_atomically(site_folder / FILE_NAME, content)

    def recovered(self, store: PageStore) -> Self:
        """Return the manifest with the changes that an interrupted sync did make recorded.

        A file that was edited since keeps its older record, which is still a base to merge from.
        """
        pages, pending = dict(self.pages), {}
        keys = {record.name: key for key, record in pages.items()}
        for key, change in self.pending.items():
            name = change.record.name
            found = store.digest(name)
            is_new_file = found and not (name in keys or key in pages or change.record.renamed)
            if found != change.file_digest and not is_new_file:
                pending[key] = change
            elif found is None:
                pages.pop(key, None)
            else:
                pages.pop(keys.get(name, key), None)  # the page may have had another address
                pages[key] = change.record
        return replace(self, pages=pages, pending=pending)


class DamagedManifestError(FileError):
    """source.json cannot be read."""


def read_manifest(site_folder: Path) -> Manifest | None:
    """Return the site's manifest, or None for a site that was written by hand."""
    path = site_folder / FILE_NAME
    if not path.exists():
        return None
    try:
        data = parse_json(decode(path.read_bytes(), path), path)
        manifest = convert_stored(data, Manifest, path, version=VERSION)
    except NewerFormatError:
        raise
    except FileError as error:
        raise DamagedManifestError(
            f"{path} is damaged. Restore it, or run: "
            f"cli-site sync {site_folder.name} --from URL_OR_FOLDER"
        ) from error
    return manifest.recovered(PageStore(site_folder)) if manifest.pending else manifest
