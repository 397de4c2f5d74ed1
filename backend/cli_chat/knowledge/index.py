"""A site's passages and their words, in one SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.files import digest
from cli_chat.core.turn import Source
from cli_chat.knowledge.database import database
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.passages import context_of, split_page
from cli_chat.knowledge.terms import terms
from cli_chat.site.pages import Page

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (listing, content, layout);
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY, name UNIQUE, stamp, digest, title, url, language, problem
);
CREATE INDEX IF NOT EXISTS problems ON pages (problem);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, page, key, length, heading, text);
CREATE INDEX IF NOT EXISTS passages_by_page ON passages (page);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (terms, tokenize = ascii, columnsize = 0);
CREATE VIRTUAL TABLE IF NOT EXISTS occurrences USING fts5vocab (words, instance);
"""
_LAYOUT = np.dtype([("id", "<i8"), ("page", "<i4"), ("length", "<f4"), ("language", "<U3")])
_HEADING_WEIGHT = 3


@dataclass(frozen=True, slots=True)
class Summary:
    listing: str
    """A digest of the files' names, sizes and times when they were indexed."""
    content: str
    """A digest of the passages, in order."""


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
        self._run = connection.execute

    @property
    def summary(self) -> Summary | None:
        row = self._run("SELECT listing, content FROM summary").fetchone()
        return Summary(*row) if row else None

    @cached_property
    def layout(self) -> NDArray[np.void]:
        """Each passage's id, page, length in terms and language, by page and then as written."""
        return np.frombuffer(self._run("SELECT layout FROM summary").fetchone()[0], _LAYOUT)

    @cached_property
    def _position_by_id(self) -> NDArray[np.intp]:
        positions = np.zeros(self.layout["id"].max(initial=0) + 1, np.intp)
        positions[self.layout["id"]] = np.arange(len(self.layout))
        return positions

    def counts(self, term: str) -> NDArray[np.intp]:
        """How often each passage has the term. It is looked up, never parsed as a query."""
        [ids] = self._run(
            "SELECT group_concat(doc) FROM occurrences WHERE term = ?", [term]
        ).fetchone()
        positions = self._position_by_id[np.fromstring(ids or "", np.intp, sep=",")]
        return np.bincount(positions, minlength=len(self.layout))

    def source(self, position: int) -> tuple[Source, str]:
        """A passage, and the digest of its page's file."""
        name, url, title, text, heading, language, file_digest = self._run(
            "SELECT name, url, title, text, heading, language, digest"
            " FROM passages JOIN pages ON pages.id = page WHERE passages.id = ?",
            [int(self.layout["id"][position])],
        ).fetchone()
        return Source(name, url, title, text, heading=heading, language=language), file_digest

    def problems(self) -> list[str]:
        return [row[0] for row in self._run("SELECT problem FROM pages WHERE problem > ''")]

    def files(self) -> dict[str, tuple[str, str]]:
        """The stamp and the digest of each page's file, as indexed."""
        rows = self._run("SELECT name, stamp, digest FROM pages")
        return {name: (stamp, file_digest) for name, stamp, file_digest in rows}

    def keys(self) -> list[str]:
        """By position, a digest of the text to embed."""
        return [row[0] for row in self._in_order("key")]

    def texts_to_embed(self) -> dict[str, str]:
        rows = self._in_order("key, title, heading, text")
        return {key: _to_embed(*parts) for key, *parts in rows}

    def add(self, page: Page, language: str, stamp: str, file_digest: str) -> None:
        page_id = self._run(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
            [page.name, stamp, file_digest, page.title, page.url, language],
        ).lastrowid
        for passage in split_page(page):
            found = terms(context_of(page.title, passage.heading), language) * _HEADING_WEIGHT
            found += terms(plain(passage.text), language)
            key = digest(_to_embed(page.title, passage.heading, passage.text))
            passage_id = self._run(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)",
                [page_id, key, len(found), passage.heading, passage.text],
            ).lastrowid
            self._run(
                "INSERT INTO words (rowid, terms) VALUES (?, ?)", [passage_id, " ".join(found)]
            )

    def add_unreadable(self, name: str, stamp: str, problem: str) -> None:
        self._run(
            "INSERT INTO pages (name, stamp, problem) VALUES (?, ?, ?)", [name, stamp, problem]
        )

    def restamp(self, name: str, stamp: str) -> None:
        self._run("UPDATE pages SET stamp = ? WHERE name = ?", [stamp, name])

    def remove(self, name: str) -> None:
        of_page = "FROM passages WHERE page = (SELECT id FROM pages WHERE name = ?)"
        self._run(f"DELETE FROM words WHERE rowid IN (SELECT id {of_page})", [name])
        self._run(f"DELETE {of_page}", [name])
        self._run("DELETE FROM pages WHERE name = ?", [name])

    def summarise(self, listing: str) -> None:
        """End a round of changes."""
        layout = np.array(list(self._in_order("passages.id, page, length, language")), _LAYOUT)
        self._run("DELETE FROM summary")
        self._run(
            "INSERT INTO summary VALUES (?, ?, ?)",
            [listing, digest("".join(self.keys())), layout.tobytes()],
        )

    def _in_order(self, columns: str) -> Iterable[tuple[str, ...]]:
        return self._run(
            f"SELECT {columns} FROM pages JOIN passages ON pages.id = page"
            " ORDER BY name, passages.id"
        )


def _to_embed(title: str, heading: str, text: str) -> str:
    return f"{context_of(title, heading)}\n{plain(text)}"
