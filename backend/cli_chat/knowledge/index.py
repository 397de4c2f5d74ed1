"""A site's passages, with an inverted index of their terms, in one SQLite file."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.files import digest
from cli_chat.core.text import fold
from cli_chat.core.turn import Source
from cli_chat.knowledge.answer_types import answer_type_bits
from cli_chat.knowledge.database import database
from cli_chat.knowledge.passages import context_of, is_fragment, split_page
from cli_chat.knowledge.terms import joined_terms, terms_of
from cli_chat.site.locales import Locale
from cli_chat.site.pages import Page
from cli_chat.text.markdown import plain_text

WORD = re.compile(r"\b[^\W\d_]{3,40}\b")
"""What the vocabulary holds."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (listing, content, characters, layout);
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY, name UNIQUE, stamp, digest, title, url, language, problem, words
);
CREATE INDEX IF NOT EXISTS problems ON pages (problem);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, page, key, heading, text, gap, answer_types, is_fragment, terms
);
CREATE INDEX IF NOT EXISTS passages_by_page ON passages (page);
CREATE TABLE IF NOT EXISTS postings (term INTEGER PRIMARY KEY, entries);
CREATE TABLE IF NOT EXISTS vocabulary (folded PRIMARY KEY, spelling) WITHOUT ROWID;
"""
_LAYOUT = np.dtype(
    [
        ("id", "<i8"),
        ("page", "<i4"),
        ("section", "<i4"),
        ("length", "<f4"),  # in terms
        ("depth", "u1"),  # of the page's address
        ("answer_types", "u1"),
        ("is_fragment", "?"),
        ("language", "<U3"),
    ]
)
_HOME_PAGES = "('index', 'home', 'readme')"


@dataclass(frozen=True, slots=True)
class IndexSummary:
    listing: str
    """A digest of the files' names, sizes and times when they were indexed."""
    content: str
    """A digest of the passages, in order."""
    characters: int


@dataclass(frozen=True, slots=True)
class IndexedPassage:
    position: int
    source: Source
    gap: str
    """As in `Passage`."""
    file_digest: str

    @property
    def searched_text(self) -> str:
        return _searched_text(self.source.title, self.source.heading, self.source.text)


@contextmanager
def open_index(folder: Path, *, create: bool = False) -> Iterator["Index"]:
    """Opening is cheap, so each use has its own connection and sees one state of the index."""
    with database(index_file(folder), _SCHEMA if create else None) as connection:
        yield Index(connection)


def index_file(folder: Path) -> Path:
    return folder / "passages.sqlite"


class Index:
    """A passage's position is its row in `layout`, in every array of scores and of vectors."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    @cached_property
    def summary(self) -> IndexSummary:
        row = self._run("SELECT listing, content, characters FROM summary").fetchone()
        return IndexSummary(*row or ("", "", 0))

    @cached_property
    def layout(self) -> NDArray[np.void]:
        """A row for each passage, in the site's order."""
        return np.frombuffer(self._run("SELECT layout FROM summary").fetchone()[0], _LAYOUT)

    @cached_property
    def languages(self) -> list[str]:
        """Of the passages, commonest first."""
        return [each for each, _ in Counter(self.layout["language"].tolist()).most_common()]

    def postings(self, term: int) -> NDArray[np.int32]:
        """Two rows: the positions of the passages that have the term, and how often they do."""
        row = self._run("SELECT entries FROM postings WHERE term = ?", [term]).fetchone()
        return np.frombuffer(row[0] if row else b"", np.int32).reshape(-1, 2).T

    def spellings(self, prefix: str) -> dict[str, str]:
        """The site's words that begin so, folded, each with the way that the site writes it."""
        query = "SELECT folded, spelling FROM vocabulary WHERE folded BETWEEN ? AND ?"
        return dict(self._run(query, [prefix, f"{prefix}\uffff"]))

    def opening(self, language: str) -> int | None:
        """The first passage of the home page: that with the shortest address, or named so."""
        row = self._run(
            "SELECT passages.id FROM pages JOIN passages ON pages.id = page"
            f" WHERE url IS NOT NULL OR lower(name) IN {_HOME_PAGES} ORDER BY language != ?,"
            f" lower(name) NOT IN {_HOME_PAGES}, length(url), name, passages.id LIMIT 1",
            [language],
        ).fetchone()
        return int(np.flatnonzero(self.layout["id"] == row[0])[0]) if row else None

    def passage(self, position: int) -> IndexedPassage:
        name, url, title, text, heading, language, gap, file_digest = self._run(
            "SELECT name, url, title, text, heading, language, gap, digest"
            " FROM passages JOIN pages ON pages.id = page WHERE passages.id = ?",
            [int(self.layout["id"][position])],
        ).fetchone()
        source = Source(name, url, title, text, heading=heading, language=language)
        return IndexedPassage(position, source, gap, file_digest)

    def problems(self) -> list[str]:
        return [row[0] for row in self._run("SELECT problem FROM pages WHERE problem > ''")]

    def files(self) -> dict[str, tuple[str, str]]:
        """The stamp and the digest of each page's file, as indexed."""
        rows = self._run("SELECT name, stamp, digest FROM pages")
        return {name: (stamp, file_digest) for name, stamp, file_digest in rows}

    def keys(self) -> list[str]:
        """By position, a digest of what is embedded."""
        return [row[0] for row in self._in_order("key")]

    def texts_to_embed(self) -> dict[str, str]:
        rows = self._in_order("key, title, heading, text")
        return {key: _searched_text(*parts) for key, *parts in rows}

    def add(self, page: Page, language: str, locale: Locale, stamp: str, file_digest: str) -> None:
        words = " ".join(dict.fromkeys(WORD.findall(plain_text(f"{page.title}\n{page.body}"))))
        page_id = self._run(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?)",
            [page.name, stamp, file_digest, page.title, page.url, language, words],
        ).lastrowid
        for passage in split_page(page):
            text = _searched_text(page.title, passage.heading, passage.text)
            hashes = terms_of(text, language, locale.function_words) + joined_terms(text, language)
            terms = np.array(hashes, np.uint32).tobytes()
            types = answer_type_bits(
                f"{passage.heading.rpartition(' > ')[2]} {plain_text(passage.text)}"
            )
            fragment = is_fragment(passage.text, context_of(page.title, passage.heading))
            self._run(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                [page_id, digest(text), *astuple(passage), types, fragment, terms],
            )

    def add_unreadable(self, name: str, stamp: str, problem: str) -> None:
        self._run(
            "INSERT INTO pages (name, stamp, problem) VALUES (?, ?, ?)", [name, stamp, problem]
        )

    def restamp(self, name: str, stamp: str) -> None:
        self._run("UPDATE pages SET stamp = ? WHERE name = ?", [stamp, name])

    def remove(self, name: str) -> None:
        self._run("DELETE FROM passages WHERE page = (SELECT id FROM pages WHERE name = ?)", [name])
        self._run("DELETE FROM pages WHERE name = ?", [name])

    def finish(self, listing: str) -> None:
        """End a round of changes: lay the passages out, and invert their terms."""
        rows = list(self._in_order("page, gap = '', url, length(text), terms"))
        pages, opens, urls, sizes, blobs = zip(*rows, strict=True) if rows else [()] * 5
        layout = np.zeros(len(rows), _LAYOUT)
        for column in ("passages.id", "answer_types", "is_fragment", "language"):
            layout[column.rpartition(".")[2]] = [value for [value] in self._in_order(column)]
        layout["depth"] = [min((url or "").rstrip("/").count("/"), 255) for url in urls]
        layout["page"] = np.unique(pages, return_inverse=True)[1]
        layout["section"] = np.cumsum(opens) - 1
        layout["length"] = [len(blob) // 4 for blob in blobs]
        for table in ("summary", "postings", "vocabulary"):
            self._run(f"DELETE FROM {table}")
        self._run(
            "INSERT INTO summary VALUES (?, ?, ?, ?)",
            [listing, digest("".join(self.keys())), sum(sizes), layout.tobytes()],
        )
        self._run_many("INSERT INTO postings VALUES (?, ?)", _invert(blobs))
        self._run_many("INSERT OR IGNORE INTO vocabulary VALUES (?, ?)", self._vocabulary())

    def _vocabulary(self) -> list[tuple[str, str]]:
        """Lower case first, then the commonest: a capital may be a sentence's or a heading's."""
        pages = self._run("SELECT words FROM pages WHERE words > '' ORDER BY name")
        counts = Counter(word for [words] in pages for word in words.split())
        ordered = sorted(counts, key=lambda word: (not word.islower(), -counts[word]))
        return [(fold(word), word) for word in ordered]

    def _in_order(self, columns: str) -> Iterator[Any]:
        return self._run(
            f"SELECT {columns} FROM pages JOIN passages ON pages.id = page"
            " ORDER BY name, passages.id"
        )


def _searched_text(title: str, heading: str, text: str) -> str:
    return f"{context_of(title, heading)}\n{plain_text(text)}"


def _invert(blobs: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
    """From each passage's terms to each term's positions and counts."""
    terms = np.frombuffer(b"".join(blobs), np.uint32)
    order = terms.argsort(kind="stable")
    sizes = np.array([len(blob) // 4 for blob in blobs], np.intp)
    terms, positions = terms[order], np.arange(len(blobs), dtype=np.int32).repeat(sizes)[order]
    is_first = np.ones(len(terms), np.bool_)
    is_first[1:] = (terms[1:] != terms[:-1]) | (positions[1:] != positions[:-1])
    counts = np.diff(np.flatnonzero(is_first), append=len(terms)).astype(np.int32)
    entries = np.column_stack([positions[is_first], counts])
    distinct, starts = np.unique(terms[is_first], return_index=True)
    for term, (start, end) in zip(distinct.tolist(), pairwise([*starts, None]), strict=True):
        yield term, entries[start:end].tobytes()
