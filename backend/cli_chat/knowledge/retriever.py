"""Keep a site's index up to date, and search it."""

import logging
import math
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from cli_chat.core.errors import ModelError, SiteError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index, IndexReader, open_index
from cli_chat.knowledge.indexing import Indexer
from cli_chat.knowledge.reranker import Reranker
from cli_chat.knowledge.search import Query, Retrieval, Search
from cli_chat.knowledge.vectors import VectorStore
from cli_chat.site.answers import ApprovedAnswer
from cli_chat.site.site import Site

# SQLite checks the structure of its file but not the values, which can be damaged too.
_SIGNS_OF_DAMAGE = (sqlite3.Error, LookupError, TypeError, ValueError)

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Retriever:
    """Searches one site. Threads can share it, and other processes can share its index."""

    def __init__(self, workspace: Workspace, site_folder: Path, embedder: Embedder | None) -> None:
        self._workspace = workspace
        self._embedder = embedder
        self._home = self.folder = workspace.data / "index" / site_folder.name
        self._cleanup = ExitStack()
        self._reader = IndexReader()
        self._looking = threading.Lock()
        self._current_at = -math.inf
        """When the index was last seen to match the files."""

    def refresh(self, site: Site) -> Iterator[Event]:
        """Index what has changed. When nothing has, no page is read."""
        if indexer := self._find_changes(site):
            yield from self._update(indexer)
        yield from map(Notice, (yield from self._read(site, lambda index: index.problems)))

    def approved(self, site: Site) -> Generator[Event, None, list[tuple[ApprovedAnswer, str]]]:
        """Return each approved answer, with its file's digest."""
        return self._read(site, lambda index: index.approved)

    def search(
        self, site: Site, query: Query, reranker: Reranker | None = None, whole_up_to: int = 0
    ) -> Generator[Event, None, Retrieval]:
        """Return the `top_k` best sources, or all of a site within `whole_up_to` characters."""

        def attempt(index: Index) -> tuple[Search, list[Notice]]:
            try:
                return Search(index, site, query, self._vectors(index), whole_up_to), []
            except ModelError as error:
                notice = Notice(f"The message cannot be embedded, so keywords serve alone. {error}")
                return Search(index, site, query, None, whole_up_to), [notice]

        # A search embeds the message, and a slow server must not hold up the other searches.
        is_slow = bool(self._embedder and self._embedder.is_remote)
        search, notices = yield from self._read(site, attempt, is_slow=is_slow)
        yield from notices
        if reranker and search.is_in_doubt:
            logits = yield from reranker.score(*search.to_rerank(), self.folder)
            if logits is not None:
                search.rerank(logits)
        return search.result()

    def close(self) -> None:
        self._reader.close()
        self._cleanup.close()
        self.folder = self._home

    def _find_changes(self, site: Site) -> Indexer | None:
        """Return an indexer if the index is out of date. Turns that wait here share one look."""
        asked_at = time.monotonic()
        with self._looking:
            if self._current_at > asked_at:
                return None
            started, indexer = time.monotonic(), Indexer(site, self._embedder)
            with suppress(sqlite3.Error), self._reader.read(self.folder) as index:
                if indexer.is_current(index, self.folder):
                    self._current_at = started
                    return None
            return indexer

    def _read(
        self, site: Site, read: Callable[[Index], T], *, is_slow: bool = False
    ) -> Generator[Event, None, T]:
        """Read from the index, after making it again if it is damaged."""
        opened = open_index if is_slow else self._reader.read
        try:
            with opened(self.folder) as index:
                return read(index)
        except _SIGNS_OF_DAMAGE as error:
            _log.debug("Rebuilding the index in %s: %s", self.folder, error)
        self._reader.close()
        yield from self._update(Indexer(site, self._embedder), afresh=True)
        with opened(self.folder) as index:
            return read(index)

    def _vectors(self, index: Index) -> tuple[Embedder, Vectors] | None:
        if self._embedder is None:
            return None
        matrix = VectorStore(self.folder, self._embedder).matrix(index.summary.content)
        return None if matrix is None else (self._embedder, matrix)

    def _update(self, indexer: Indexer, *, afresh: bool = False) -> Iterator[Event]:
        try:
            if self.folder == self._home:
                self._workspace.folder("index", self._home.name)
            yield from indexer.update(self.folder, afresh=afresh)
        except (OSError, sqlite3.Error) as error:
            cause = f"The index cannot be saved in {self._home} ({describe(error)})"
            yield Notice(f"{cause}, so it is made again on each run. Make that folder writable.")
            try:
                self.folder = self._temporary_copy()
                yield from indexer.update(self.folder, afresh=afresh)
            except (OSError, sqlite3.Error):
                raise SiteError(f"{cause}. Free some space, or set CLI_CHAT_HOME.") from error

    def _temporary_copy(self) -> Path:
        from tempfile import TemporaryDirectory

        copy = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="cli-chat-index-")))
        for file in self._home.glob("*.sqlite*"):
            with suppress(OSError):
                shutil.copyfile(file, copy / file.name)
        return copy
