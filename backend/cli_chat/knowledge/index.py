"""Read a site's passages, and the inverted index of their terms, from one SQLite file."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import orjson
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.core.turn import Source
from cli_chat.knowledge.database import connect, database, transaction
from cli_chat.site.answers import ApprovedAnswer

LAYOUT = np.dtype(
    [
        ("id", "<i8"),
        ("page", "<i4"),
        ("section", "<i4"),
        ("length", "<f4"),  # in terms
        ("day", "<i4"),  # a post's date as an ordinal, or 0
        ("depth", "u1"),  # of the page's address
        ("answer_types", "u1"),
        ("is_fragment", "?"),
        ("is_approved", "?"),
        ("language", "<U3"),
    ]
)
_HOME_PAGES = "('pages/index', 'pages/home', 'pages/readme')"
_CACHED_PASSAGES, _CACHED_TERMS = 1_000, 5_000

T = TypeVar("T")
Postings = NDArray[np.int32]
"""Two rows: the positions of the passages that have a term, and how often they have it."""


class IndexSummary(Struct, frozen=True):
    listing: str
    """A digest of the files' names, sizes and times when they were indexed."""
    content: str
    """A digest of the passages, in order."""
    characters: int


class IndexedPassage(Struct, frozen=True):
    position: int
    source: Source
    gap: str
    """The white space after the passage before it. It is empty if this one opens its section."""
    searched_text: str
    """Its title and headings on one line, and then its plain text."""
    file: str
    """Its file in the site's folder, such as `pages/pricing.md`."""
    file_digest: str


def index_file(folder: Path) -> Path:
    return folder / "passages.sqlite"


class Index:
    """One state of an index. A passage's position is its row in `layout`, scores and vectors."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._passages: dict[int, IndexedPassage] = {}
        self._postings: dict[int, Postings] = {}

    @cached_property
    def summary(self) -> IndexSummary:
        row = self._run("SELECT listing, content, characters FROM summary").fetchone()
        return IndexSummary(*row or ("", "", 0))

    @cached_property
    def layout(self) -> NDArray[np.void]:
        """Return a row for each passage, in the site's order."""
        return np.frombuffer(self._run("SELECT layout FROM summary").fetchone()[0], LAYOUT)

    @cached_property
    def languages(self) -> dict[str, NDArray[np.intp]]:
        """Return the positions of each language's passages, the commonest language first."""
        column = self.layout["language"]
        counts = Counter(column.tolist())
        return {each: np.flatnonzero(column == each) for each, _ in counts.most_common()}

    @cached_property
    def sections(self) -> list[int]:
        """Return each passage's section."""
        return list(self.layout["section"].tolist())

    @cached_property
    def problems(self) -> list[str]:
        """Return a sentence for each file that could not be read."""
        return [row[0] for row in self._run("SELECT problem FROM files WHERE problem > ''")]

    @cached_property
    def approved(self) -> list[tuple[ApprovedAnswer, str]]:
        """Return each approved answer, with its file's digest."""
        rows = self._run("SELECT answer, digest FROM files WHERE answer > '' ORDER BY name")
        return [(ApprovedAnswer(**orjson.loads(answer)), digest) for answer, digest in rows]

    @cached_property
    def everything(self) -> dict[int, IndexedPassage]:
        """Return every passage by position, for a site that is small enough to be used whole."""
        return self.passages(range(len(self.layout)))

    def passages(self, positions: Iterable[int]) -> dict[int, IndexedPassage]:
        wanted = list(positions)
        found = _cached(self._passages, wanted, self._read_passages, _CACHED_PASSAGES)
        return dict(zip(wanted, found, strict=True))

    def _read_passages(self, wanted: list[int]) -> list[IndexedPassage]:
        by_id = dict(zip(self.layout["id"][wanted].tolist(), wanted, strict=True))
        rows = self._select(
            "SELECT passages.id, name, url, title, text, heading, language, date, answer > '',"
            " gap, searched, digest FROM passages JOIN files ON files.id = file WHERE passages.id",
            by_id,
        )
        found = {}
        for id, name, url, title, text, heading, language, date, approved, *rest in rows:
            gap, searched, digest = rest
            source = Source(
                name.removeprefix("pages/"),
                url,
                title,
                text,
                heading=heading,
                language=language,
                date=date,
                approved=bool(approved),
            )
            found[id] = IndexedPassage(by_id[id], source, gap, searched, f"{name}.md", digest)
        return [found[id] for id in by_id]

    def postings(self, terms: Collection[int]) -> list[Postings]:
        return _cached(self._postings, terms, self._read_postings, _CACHED_TERMS)

    def _read_postings(self, terms: list[int]) -> list[Postings]:
        rows = dict(self._select("SELECT term, entries FROM postings WHERE term", terms))
        return [np.frombuffer(rows.get(term, b""), np.int32).reshape(-1, 2).T for term in terms]

    def spellings(self, prefix: str) -> dict[str, str]:
        """Return the site's words with that prefix: folded, and as the site writes them."""
        query = "SELECT folded, spelling FROM vocabulary WHERE folded BETWEEN ? AND ?"
        return dict(self._run(query, [prefix, f"{prefix}\uffff"]))

    def opening(self, language: str) -> int | None:
        """Return where the home page starts. It is named so, or has the shortest address."""
        row = self._run(
            "SELECT passages.id FROM files JOIN passages ON files.id = file"
            f" WHERE url IS NOT NULL OR lower(name) IN {_HOME_PAGES} ORDER BY language != ?,"
            f" lower(name) NOT IN {_HOME_PAGES}, length(url), name, passages.id LIMIT 1",
            [language],
        ).fetchone()
        return int(np.flatnonzero(self.layout["id"] == row[0])[0]) if row else None

    def _select(self, query: str, keys: Iterable[int]) -> list[Any]:
        """Run a query that ends in a column's name, for the rows that have one of the keys."""
        given = orjson.dumps(list(keys)).decode()
        return self._run(f"{query} IN (SELECT value FROM json_each(?))", [given]).fetchall()


def _cached(
    cache: dict[int, T], keys: Collection[int], read: Callable[[list[int]], list[T]], limit: int
) -> list[T]:
    """Return each key's value, reading those that the cache lacks. A full cache starts again."""
    if len(cache) > limit:
        cache.clear()
    if missing := list({key for key in keys if key not in cache}):
        cache.update(zip(missing, read(missing), strict=True))
    return [cache[key] for key in keys]


@contextmanager
def open_index(folder: Path) -> Iterator[Index]:
    """Open an index for one use."""
    with database(index_file(folder)) as connection:
        yield Index(connection)


class IndexReader:
    """Keeps an index open, with all that was read from it, until its file changes.

    Threads take turns, since a read is many short calls, each of which hands over the GIL.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._opened = ExitStack()
        self._file_stamp: object = None
        self._connection: sqlite3.Connection
        self._version: object = None
        self._index: Index

    @contextmanager
    def read(self, folder: Path) -> Iterator[Index]:
        """Give one state of the index. No lock on its file is held afterwards."""
        with self._lock:
            if (stamp := _stamp(path := index_file(folder))) != self._file_stamp or not stamp:
                self._close()
                self._connection = self._opened.enter_context(connect(path))
                self._file_stamp = stamp
            with transaction(self._connection):
                version = self._connection.execute("PRAGMA data_version").fetchone()
                if version != self._version:
                    self._index, self._version = Index(self._connection), version
                yield self._index

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        self._opened.close()
        self._file_stamp = self._version = None


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns
