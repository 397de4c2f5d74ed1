"""Bring a site's index up to date with its pages and approved answers."""

import os
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cli_chat.core.errors import FileError, ModelError, describe
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.files import digest
from cli_chat.core.text import well_formed
from cli_chat.core.threads import run_ahead, wait_for_lock
from cli_chat.knowledge.database import is_damage, remove_database
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.index import Index, index_file, open_index
from cli_chat.knowledge.vectors import VectorStore
from cli_chat.site.answers import FOLDER, answer_files, read_answer
from cli_chat.site.pages import Page, page_files, read_page
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.knowledge.index_writer import IndexWriter

_INDEXING_VERSION = 15
"""Raise it when pages are cut or stemmed differently: each is then indexed again."""
_PAGES_A_STEP = 200


class Indexer:
    """Compares an index with the sizes and times that the site's files have now, and updates it."""

    def __init__(self, site: Site, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._language = site.config.language
        self._locales = site.locales
        own_locales = site.digests(*site.locales.own_files)
        self._method = f"{_INDEXING_VERSION} {self._language} {own_locales}:"
        pages = {f"pages/{name}": entry for name, entry in page_files(site.pages_folder)}
        answers = {f"{FOLDER}/{name}": path for name, path in answer_files(site.folder).items()}
        self._files: dict[str, os.DirEntry[str] | Path] = {**pages, **answers}
        self._stamps: dict[str, str] = {}
        for name, file in self._files.items():
            with suppress(FileNotFoundError):
                self._stamps[name] = self._stamp(file.stat())
        self._listing = digest(repr(sorted(self._stamps.items())))

    def is_current(self, index: Index, folder: Path) -> bool:
        if index.summary.listing != self._listing:
            return False
        if self._embedder is None:
            return True
        return VectorStore(folder, self._embedder).matrix(index.summary.content) is not None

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
            with suppress(sqlite3.Error), open_index(folder) as index:
                if self.is_current(index, folder):  # another run has just done it
                    return
            try:
                yield from self._update(folder)
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                remove_database(index_file(folder))
                yield from self._update(folder)

    def _update(self, folder: Path) -> Iterator[Event]:
        from cli_chat.knowledge.index_writer import write_index

        remove_database(folder / "pages.sqlite")  # the index in its first layout
        with write_index(folder) as writer:
            yield from self._update_files(writer)
            content, keys, texts = writer.finish(self._listing)
        if (
            self._embedder
            and (store := VectorStore(folder, self._embedder)).matrix(content) is None
        ):
            try:
                yield from store.update(content, keys, texts)
            except ModelError as error:
                yield Notice(f"The pages cannot be embedded, so keywords serve alone. {error}")

    def _update_files(self, writer: "IndexWriter") -> Iterator[Progress]:
        known = writer.files()
        now = {well_formed(name): name for name in sorted(self._stamps)}
        changed = [each for each in now if known.get(each, "-")[0] != self._stamps[now[each]]]
        for done, name in enumerate(changed):
            if done % _PAGES_A_STEP == 0:
                yield Progress("Indexing pages", done, len(changed))
            self._update_file(writer, now[name], *known.get(name, ("", "")))
        for name in known.keys() - now.keys():
            writer.remove(name)

    def _update_file(
        self, writer: "IndexWriter", name: str, old_stamp: str, old_digest: str
    ) -> None:
        path, stamp, name = Path(self._files[name]), self._stamps[name], well_formed(name)
        folder, _, own_name = name.partition("/")
        try:
            content = (read_answer if folder == FOLDER else read_page)(own_name, path)
            file_digest = digest(path.read_bytes())
        except (FileError, OSError) as error:
            what = "An approved answer" if folder == FOLDER else "A page"
            writer.remove(name)
            writer.add_unreadable(name, stamp, f"{what} is skipped. {well_formed(describe(error))}")
            return
        if file_digest == old_digest and old_stamp.startswith(self._method):
            writer.restamp(name, stamp)
            return
        if isinstance(content, Page):
            language = self._locales.of_page(content.body, content.language, self._language)
        else:
            text = f"{content.question} {content.answer}"
            language = self._locales.of_page(text, None, self._language)
        writer.remove(name)
        writer.add(name, content, language, self._locales[language], stamp, file_digest)

    def _stamp(self, stat: os.stat_result) -> str:
        return f"{self._method}{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
