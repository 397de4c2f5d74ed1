"""A site's passages and their words, in one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.files import digest
from cli_chat.core.turn import Source
from cli_chat.knowledge.database import database
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.passages import context_of, split_page
from cli_chat.knowledge.terms import PLAN, PRICE, families, is_price_tag, pairs, stems
from cli_chat.site.pages import Page

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (listing, content, layout);
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY, name UNIQUE, stamp, digest, title, url, language, problem
);
CREATE INDEX IF NOT EXISTS problems ON pages (problem);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, page, key, length, heading_length, heading, text
);
CREATE INDEX IF NOT EXISTS passages_by_page ON passages (page);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (heading, text, tokenize = ascii);
CREATE VIRTUAL TABLE IF NOT EXISTS occurrences USING fts5vocab (words, instance);
"""
_LAYOUT = np.dtype([("id", "<i8"), ("language", "<U3"), ("lengths", "<f4", 2)])
_HOME_PAGES = "('index', 'home', 'readme')"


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
    return folder / "pages.sqlite"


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
        """Each passage's id, language, and lengths (whole, headings) relative to the mean."""
        return np.frombuffer(self._run("SELECT layout FROM summary").fetchone()[0], _LAYOUT)

    @cached_property
    def _position_by_id(self) -> NDArray[np.intp]:
        positions = np.zeros(self.layout["id"].max(initial=0) + 1, np.intp)
        positions[self.layout["id"]] = np.arange(len(self.layout))
        return positions

    def counts(self, term: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The passages that have a term, and how often: in the whole, and in the headings.

        The term is looked up, never parsed, so no message is taken for search syntax.
        """
        [listed] = self._run(
            "SELECT group_concat(2 * doc + (col = 'heading')) FROM occurrences WHERE term = ?",
            [term],
        ).fetchone()
        ids, in_heading = np.divmod(np.fromstring(listed or "", np.intp, sep=","), 2)
        whole = np.bincount(ids)
        [having] = whole.nonzero()
        headings = np.bincount(ids[in_heading == 1], minlength=len(whole))
        return self._position_by_id[having], np.array([whole[having], headings[having]]).T

    def opening(self, language: str) -> int | None:
        """The first passage of the home page: that with the shortest address, or named so."""
        row = self._run(
            "SELECT passages.id FROM pages JOIN passages ON pages.id = page"
            f" WHERE url IS NOT NULL OR lower(name) IN {_HOME_PAGES} ORDER BY language != ?,"
            f" lower(name) NOT IN {_HOME_PAGES}, length(url), name, passages.id LIMIT 1",
            [language],
        ).fetchone()
        return int(self._position_by_id[row[0]]) if row else None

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
        """By position, a digest of what is embedded."""
        return [row[0] for row in self._in_order("key")]

    def texts_to_embed(self) -> dict[str, tuple[str, str]]:
        """By key, each passage's headings and its text."""
        rows = self._in_order("key, title, heading, text")
        return {key: (context_of(title, above), plain(text)) for key, title, above, text in rows}

    def add(self, page: Page, language: str, stamp: str, file_digest: str) -> None:
        page_id = self._run(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
            [page.name, stamp, file_digest, page.title, page.url, language],
        ).lastrowid
        for passage in split_page(page):
            context, text = context_of(page.title, passage.heading), plain(passage.text)
            above, below = _terms(context, language), _terms(text, language)
            if any(map(is_price_tag, text.split("\n\n")[:2])):
                above += [PRICE, PLAN]  # what the heading of a pricing card leaves unsaid
            lengths = len(above) + len(below), len(above)
            passage_id = self._run(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                [page_id, digest(f"{context}\n{text}"), *lengths, passage.heading, passage.text],
            ).lastrowid
            self._run(
                "INSERT INTO words (rowid, heading, text) VALUES (?, ?, ?)",
                [passage_id, " ".join(above), " ".join(below)],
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
        rows = self._in_order("passages.id, language, length, heading_length")
        layout = np.array([(id_, language, lengths) for id_, language, *lengths in rows], _LAYOUT)
        layout["lengths"] /= layout["lengths"].sum(axis=0).clip(min=1) / max(len(layout), 1)
        self._run("DELETE FROM summary")
        self._run(
            "INSERT INTO summary VALUES (?, ?, ?)",
            [listing, digest("".join(self.keys())), layout.tobytes()],
        )

    def _in_order(self, columns: str) -> Iterator[Any]:
        return self._run(
            f"SELECT {columns} FROM pages JOIN passages ON pages.id = page"
            " ORDER BY name, passages.id"
        )


def _terms(text: str, language: str) -> list[str]:
    return [*stems(text, language), *families(text, language), *pairs(text, language)]
