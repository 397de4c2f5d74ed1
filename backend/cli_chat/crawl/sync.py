"""Bringing a site's pages in line with a crawl, without losing a word of the user's."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cli_chat.core.clock import timestamp
from cli_chat.core.files import digest
from cli_chat.core.text import fold
from cli_chat.crawl.html.facts import facts_page
from cli_chat.crawl.manifest import FACTS_KEY, Manifest, PageRecord, PendingChange
from cli_chat.crawl.matching import find_moved, find_renamed, find_repeated_screens
from cli_chat.crawl.merge import merge
from cli_chat.crawl.page_store import PageStore
from cli_chat.crawl.results import READER_VERSION, CrawlResult, Skipped, SourcePage
from cli_chat.crawl.urls import PathFilter, alternatives, is_off_site
from cli_chat.site.config import SiteConfig
from cli_chat.site.pages import FACTS_PAGE, Page

REPEATED_SCREEN = "the same new text as at other addresses; --force accepts it"
PARTLY_LOADED = "a script or its data failed, and text is missing; --force accepts it"

DOUBT_LASTS = timedelta(days=1)
"""How long a page is kept while its source gives something that may be a passing fault."""

_EMPTIED_BELOW = 0.2  # of a page's former length


@dataclass(slots=True, kw_only=True)
class PageChanges:
    """What a sync does to each page, by name."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """The changed and removed pages that the user had edited. All but `conflicts` were merged."""
    conflicts: list[str] = field(default_factory=list)
    """The pages whose edited version is no longer served, and is kept beside them."""
    unreached: list[str] = field(default_factory=list)
    """The pages that could not be read this time, and are left as they were."""
    moved: dict[str, str] = field(default_factory=dict)
    """The new address or file of each page whose source moved."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The new name of each page whose file the user renamed."""


@dataclass(frozen=True, slots=True)
class _FileChange:
    record: PageRecord
    text: str | None
    """The file's new text, or None to delete the file."""
    is_conflict: bool = False

    def pending(self) -> PendingChange:
        return PendingChange(self.record, None if self.text is None else digest(self.text))


class SyncPlan:
    """The changes that bring a site in line with a crawl. Only `apply` touches a file."""

    def __init__(
        self,
        site_folder: Path,
        manifest: Manifest,
        result: CrawlResult,
        config: SiteConfig,
        *,
        force: bool = False,
    ) -> None:
        self.changes = PageChanges()
        self.lost: list[str] = []
        """The pages that the sync removes or empties, and that may be lost by accident."""
        self._site_folder = site_folder
        self._manifest = manifest
        self._result = result
        self._store = PageStore(site_folder)
        self._records = dict(manifest.pages)
        self._file_changes: dict[str, _FileChange] = {}

        self._follow_renames()
        if not manifest.pages:
            self._adopt_files()
        self._doubted = result.closed | result.empty
        # An interrupted sync had passed the guards, so what it began is completed.
        begun = manifest.pending.keys()
        self._believed = set(self._records) if force else self._long_in_doubt() | begun
        result.gone |= result.empty & self._believed
        if not force:
            self._reject_false_pages()
        self._withdrawn = self._find_withdrawn()
        self._drop_unlinked_files()
        self._intended = {FACTS_KEY, *self._follow_moves(), *result.private, *begun}
        # An older reader saved these. Their removal says nothing of the source's health.
        self._intended |= {
            key
            for key in result.left_out & self._records.keys()
            if self._records[key].visit.reader_version != READER_VERSION
        }
        result.gone |= self._withdrawn
        self._add_facts_page(config)

        # Folded, since some file systems tell neither cases nor forms of an accent apart.
        self._recorded = {fold(record.name) for record in self._records.values()}
        self._on_disk = {fold(name) for name in self._store.names}
        # Removals come first, so that a page which moved from /a to /a/ can keep its name.
        for key in [key for key in self._records if key not in result.pages]:
            self._plan_absent(key)
        for key, source in result.pages.items():
            self._plan_present(key, source)
        self._merge_replacements()

    def apply(self) -> None:
        """Write the changes. They are recorded first, so the next sync can complete them."""
        store, changes = self._store, self._file_changes
        store.delete_temporary_files()
        if changes:
            pending = {key: change.pending() for key, change in changes.items()}
            replace(self._manifest, pending=pending).save(self._site_folder)
        for change in changes.values():
            name = change.record.name
            if change.is_conflict:
                store.keep_version(name)
            if change.text is None:
                store.delete(name)
            else:
                store.write(name, change.text)
        ours = {each.name for each in self._records.values()} | set(self.changes.removed)
        replace(
            self._manifest,
            pages=self._records,
            synced_at=timestamp(),
            pending={},
            own_pages=[name for name in store.names if name not in ours],
            skipped=list(self._result.skipped.values()),
        ).save(self._site_folder)

    def _adopt_files(self) -> None:
        """Recognise the pages of a site that lost its source.json, by name and address or title."""
        for key, source in self._result.pages.items():
            if (page := source.page) and page.name in self._store:
                saved = self._store.page(page.name)
                is_same = (saved.url or saved.title) == (page.url or page.title)
                if is_same and all(each.name != page.name for each in self._records.values()):
                    self._records[key] = PageRecord(page.name, digest="")

    def _follow_renames(self) -> None:
        for key, name in find_renamed(self._manifest, self._store, self._result).items():
            self.changes.renamed[self._records[key].name] = name
            self._records[key] = replace(self._records[key], name=name, renamed=True)

    def _long_in_doubt(self) -> set[str]:
        limit = timestamp(datetime.now(UTC) - DOUBT_LASTS)
        return {key for key, each in self._records.items() if (each.doubted_since or limit) < limit}

    def _reject_false_pages(self) -> None:
        for key in find_repeated_screens(self._records, self._store, self._result):
            self._reject(key, REPEATED_SCREEN)
        for key, source in list(self._result.pages.items()):
            record = self._records.get(key)
            if source.partial and source.page and record and self._ratio(source.page, record) < 1:
                self._reject(key, PARTLY_LOADED)

    def _reject(self, key: str, reason: str) -> None:
        if key in self._believed:
            return
        self._doubted.add(key)
        result = self._result
        source, skipped = result.pages.pop(key, None), result.skipped.get(key)
        url = source.page.url if source and source.page else skipped.source if skipped else None
        if url:
            result.skipped[key] = Skipped(url, reason)
        result.gone.discard(key)
        result.closed.discard(key)

    def _find_withdrawn(self) -> set[str]:
        """Return the closed pages that nothing links to, or that have been closed for long."""
        result, records = self._result, self._records
        closed = result.closed & records.keys()
        withdrawn = (closed - result.linked) | (closed & self._believed)
        kept = list(records.keys() - result.pages.keys() - result.gone - withdrawn)
        for key in kept:  # grows, since the links of a page that is kept count too
            spared = withdrawn.intersection(records[key].visit.leads_to) - self._believed
            withdrawn -= spared
            kept += spared
        return withdrawn

    def _drop_unlinked_files(self) -> None:
        """Remove each frame, and each document on another host, that no page leads to any more."""
        result = self._result
        linked = {link for source in result.pages.values() for link in source.visit.leads_to}
        linked |= {link for record in self._unreached() for link in record.visit.leads_to}
        reached = linked | result.pages.keys() | result.skipped.keys()
        attached = {
            k for k, each in self._records.items() if each.visit.is_framed or is_off_site(k)
        }
        result.gone |= attached - reached

    def _follow_moves(self) -> set[str]:
        """Give an edited or renamed file its page's new key, and return the other old keys."""
        replaced = set()
        for old_key, new_key in find_moved(self._records, self._store, self._result).items():
            record, page = self._records[old_key], self._result.pages[new_key].page
            self.changes.moved[record.name] = page.url if page and page.url else new_key
            if record.renamed or self._is_edited(record):
                self._records[new_key] = self._records.pop(old_key)
            else:
                self._result.gone.add(old_key)
                replaced.add(old_key)
        return replaced

    def _add_facts_page(self, config: SiteConfig) -> None:
        """Gather the page of facts. A page that was not reached keeps its facts."""
        result = self._result
        visits = [each.visit for each in result.pages.values()]
        visits += [record.visit for record in self._unreached()]
        facts = [fact for visit in visits for fact in visit.facts]
        page = facts_page(facts, config.title or self._site_folder.name, config.language)
        if page and not PathFilter(exclude=config.exclude).reason_to_skip(FACTS_PAGE):
            result.pages[FACTS_KEY] = SourcePage(page)
        else:
            result.gone.add(FACTS_KEY)

    def _unreached(self) -> list[PageRecord]:
        settled = self._result.pages.keys() | self._result.gone | self._withdrawn
        return [record for key, record in self._records.items() if key not in settled]

    def _plan_absent(self, key: str) -> None:
        record = self._records[key]
        if key not in self._result.gone:
            if key in self._doubted and not record.doubted_since:
                self._records[key] = replace(record, doubted_since=timestamp())
            if record.read_at is None:
                self._records[key] = replace(self._records[key], read_at=self._manifest.synced_at)
            self.changes.unreached.append(record.name)
            if key in self._result.empty:
                self.lost.append(record.name)
            return
        del self._records[key]
        self._recorded.discard(fold(record.name))
        self._on_disk.discard(fold(record.name))
        self._plan_file(key, _FileChange(record, None, is_conflict=self._is_edited(record)))
        self.changes.removed.append(record.name)
        if key not in self._intended and record.name in self._store:
            self.lost.append(record.name)

    def _plan_present(self, key: str, source: SourcePage) -> None:
        old, page = self._records.get(key), source.page
        if page is None:
            assert old, "only a known page is requested conditionally"
            self._records[key] = replace(old, doubted_since=None, read_at=None)
            self.changes.unchanged.append(old.name)
            return
        text = page.to_markdown()
        name = old.name if old else self._free_name(page.name, digest(text))
        new = PageRecord(name, digest(text), source.visit, page.url, page.title)
        new = replace(new, renamed=bool(old and old.renamed), lines=text.split("\n"))
        self._records[key] = new
        present = self._store.digest(name) if old or fold(name) in self._on_disk else None
        if present == new.digest or (old and present and old.digest == new.digest):
            self.changes.unchanged.append(name)
            return
        if old and present not in (None, old.digest):
            edited, base = self._store.text(name), old.base
            merged = None if base is None or edited is None else merge(base, edited, text)
            self._plan_file(key, _FileChange(new, merged or text, is_conflict=not merged))
            if merged:
                self.changes.edited.append(name)
        else:
            self._plan_file(key, _FileChange(new, text))
        (self.changes.changed if present else self.changes.added).append(name)
        if old and key not in self._intended and self._ratio(page, old) < _EMPTIED_BELOW:
            self.lost.append(name)

    def _plan_file(self, key: str, change: _FileChange) -> None:
        self._file_changes[key] = change
        if change.is_conflict:
            self.changes.edited.append(change.record.name)
            self.changes.conflicts.append(change.record.name)

    def _merge_replacements(self) -> None:
        """Report a page that is removed and added under one name as changed."""
        changes = self.changes
        replaced = set(changes.added) & set(changes.removed)
        changes.changed += [name for name in changes.added if name in replaced]
        changes.added = [name for name in changes.added if name not in replaced]
        changes.removed = [name for name in changes.removed if name not in replaced]

    def _free_name(self, wanted: str, text_digest: str) -> str:
        """Return a name that no page has, or that of an unrecorded file with this very text."""
        name = next(
            name
            for name in alternatives(wanted)
            if fold(name) not in self._recorded
            and (fold(name) not in self._on_disk or self._store.digest(name) == text_digest)
        )
        self._recorded.add(fold(name))
        return name

    def _is_edited(self, record: PageRecord) -> bool:
        return self._store.digest(record.name) not in (None, record.digest)

    def _ratio(self, page: Page, record: PageRecord) -> float:
        """Return the length of a page's new text over that of its saved text."""
        return len(page.body) / (len(self._store.page(record.name).body) or 1)
