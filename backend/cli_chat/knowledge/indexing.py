"""Bring a site's index up to date with its pages."""

import os
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from cli_chat.core.errors import FileError, ModelError, describe
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.files import digest
from cli_chat.core.text import well_formed
from cli_chat.core.threads import run_ahead, wait_for_lock
from cli_chat.knowledge.database import is_damage, remove_database
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.index import Index, index_file, open_index
from cli_chat.knowledge.vectors import VectorStore
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import Site

_INDEXING_VERSION = 13
"""Raise it when pages are cut or stemmed differently: each is then indexed again."""
_PAGES_A_STEP = 200


class Indexer:
    """Compares an index with the sizes and times that the pages' files have now, and updates it."""

    def __init__(self, site: Site, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._language = site.config.language
        self._locales = site.locales
        own_locales = site.digests(*site.locales.own_files)
        self._method = f"{_INDEXING_VERSION} {self._language} {own_locales}:"
        self._paths: dict[str, str] = {}
        self._stamps: dict[str, str] = {}
        for name, entry in page_files(site.pages_folder):
            with suppress(FileNotFoundError):
                self._stamps[name] = self._stamp(entry.stat())
                self._paths[name] = entry.path
        self._listing = digest(repr(sorted(self._stamps.items())))

    def is_current(self, folder: Path) -> bool:
        try:
            with open_index(folder) as index:
                summary = index.summary
        except sqlite3.Error:
            return False
        if summary.listing != self._listing:
            return False
        if self._embedder is None:
            return True
        return VectorStore(folder, self._embedder).matrix(summary.content) is not None

    def update(self, folder: Path, *, afresh: bool = False) -> Iterator[Event]:
        """Index what has changed, under a lock. An interrupted update keeps what it finished."""
        return run_ahead(self._update_under_lock(folder, afresh))

    def _update_under_lock(self, folder: Path, afresh: bool) -> Generator[Event, None, None]:
        with ExitStack() as held:
            yield from wait_for_lock(folder / "lock", held, "index the site")
            if afresh:
                remove_database(index_file(folder))
                if self._embedder:
                    VectorStore(folder, self._embedder).clear()
            if self.is_current(folder):
                return
            try:
                yield from self._update(folder)
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                remove_database(index_file(folder))
                yield from self._update(folder)

    def _update(self, folder: Path) -> Iterator[Event]:
        remove_database(folder / "pages.sqlite")  # the index in its first layout
        yield from self._update_pages(folder)
        if self._embedder is None:
            return
        with open_index(folder) as index:
            summary, keys, texts = index.summary, index.keys(), index.texts_to_embed()
        store = VectorStore(folder, self._embedder)
        if store.matrix(summary.content) is None:
            try:
                yield from store.update(summary.content, keys, texts)
            except ModelError as error:
                yield Notice(f"The pages cannot be embedded, so keywords serve alone. {error}")

    def _update_pages(self, folder: Path) -> Iterator[Progress]:
        """Index the changed pages in one transaction, so that no search sees half of them."""
        with open_index(folder, create=True) as index:
            known = index.files()
            now = {well_formed(name): name for name in sorted(self._stamps)}
            changed = [each for each in now if known.get(each, "-")[0] != self._stamps[now[each]]]
            for done, name in enumerate(changed):
                if done % _PAGES_A_STEP == 0:
                    yield Progress("Indexing pages", done, len(changed))
                self._update_page(index, now[name], *known.get(name, ("", "")))
            for name in known.keys() - now.keys():
                index.remove(name)
            index.finish(self._listing)

    def _update_page(self, index: Index, name: str, old_stamp: str, old_digest: str) -> None:
        path, stamp, name = Path(self._paths[name]), self._stamps[name], well_formed(name)
        try:
            page = read_page(name, path)
            file_digest = digest(path.read_bytes())
        except (FileError, OSError) as error:
            index.remove(name)
            index.add_unreadable(name, stamp, well_formed(describe(error)))
            return
        if file_digest == old_digest and old_stamp.startswith(self._method):
            index.restamp(name, stamp)
        else:
            index.remove(name)
            language = self._locales.of_page(page.body, page.language, self._language)
            index.add(page, language, self._locales[language], stamp, file_digest)

    def _stamp(self, stat: os.stat_result) -> str:
        return f"{self._method}{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
