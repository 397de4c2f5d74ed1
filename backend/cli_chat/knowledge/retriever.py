"""Finding the passages of a site that bear on a message."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cli_chat.core.errors import ModelError, SiteError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import Message
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index, Summary, open_index
from cli_chat.knowledge.indexing import Indexer
from cli_chat.knowledge.question import read_question
from cli_chat.knowledge.ranking import Found, Ranker, Retrieval
from cli_chat.knowledge.vectors import VectorStore
from cli_chat.site.site import Site

__all__ = ["Retrieval", "Retriever"]

# SQLite checks the structure of its file but not the values, which can be damaged too.
_SIGNS_OF_DAMAGE = (sqlite3.Error, IndexError, TypeError, ValueError)

_TERMS_REMEMBERED = 2_000

_log = logging.getLogger(__name__)


class Retriever:
    """Holds no database open between calls, so threads and other runs can share an index."""

    def __init__(self, workspace: Workspace, site_folder: Path, embedder: Embedder | None) -> None:
        self._workspace = workspace
        self._embedder = embedder
        self._home = self._folder = workspace.data / "index" / site_folder.name
        self._cleanup = ExitStack()
        self._found: dict[Summary | None, dict[str, Found]] = {}

    def refresh(self, site: Site) -> Iterator[Event]:
        """Index what has changed. When nothing has, no page is read."""
        indexer = Indexer(site, self._embedder)
        if not indexer.is_current(self._folder):
            yield from self._update(indexer)
        # Damage here is met again, and mended, by the search.
        with suppress(sqlite3.Error):
            with open_index(self._folder) as index:
                problems = index.problems()
            yield from (Notice(f"A page is skipped. {problem}") for problem in problems)

    def search(
        self, site: Site, message: str, history: Sequence[Message], language: str
    ) -> Retrieval:
        """The site's `top_k` best passages, with those in that language preferred."""
        try:
            return self._search(site, message, history, language)
        except _SIGNS_OF_DAMAGE as error:
            _log.debug("Rebuilding the index in %s: %s", self._folder, error)
            self._found = {}
            list(self._update(Indexer(site, self._embedder), afresh=True))
            return self._search(site, message, history, language)

    def close(self) -> None:
        self._cleanup.close()
        self._folder = self._home

    def _search(
        self, site: Site, message: str, history: Sequence[Message], language: str
    ) -> Retrieval:
        top_k = site.config.top_k
        with open_index(self._folder) as index:
            if not (index.layout["language"] == language).any():
                language = site.config.language
            question = read_question(message, history, language, site.title)
            found = self._found_in(index)
            try:
                return Ranker(index, self._vectors(index), found).retrieve(question, top_k)
            except ModelError as error:
                notice = f"The message cannot be embedded, so keywords serve alone. {error}"
                retrieval = Ranker(index, None, found).retrieve(question, top_k)
                return replace(retrieval, notices=[notice])

    def _found_in(self, index: Index) -> dict[str, Found]:
        """A conversation looks the same terms up turn after turn."""
        summary = index.summary
        found = self._found.get(summary, {})
        found = found if len(found) < _TERMS_REMEMBERED else {}
        self._found = {summary: found}
        return found

    def _vectors(self, index: Index) -> tuple[Embedder, Vectors] | None:
        if self._embedder is None or (summary := index.summary) is None:
            return None
        matrix = VectorStore(self._folder, self._embedder).matrix(summary.content)
        return None if matrix is None else (self._embedder, matrix)

    def _update(self, indexer: Indexer, *, afresh: bool = False) -> Iterator[Event]:
        try:
            if self._folder == self._home:
                self._workspace.folder("index", self._home.name)
            yield from indexer.update(self._folder, afresh=afresh)
        except (OSError, sqlite3.Error) as error:
            cause = f"The index cannot be saved in {self._home} ({describe(error)})"
            yield Notice(f"{cause}, so it is made again on each run. Make that folder writable.")
            try:
                self._folder = self._temporary_copy()
                yield from indexer.update(self._folder, afresh=afresh)
            except (OSError, sqlite3.Error):
                raise SiteError(f"{cause}. Free some space, or set CLI_CHAT_HOME.") from error

    def _temporary_copy(self) -> Path:
        from tempfile import TemporaryDirectory

        copy = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="cli-chat-index-")))
        for file in self._home.glob("*.sqlite*"):
            with suppress(OSError):
                shutil.copyfile(file, copy / file.name)
        return copy
