"""Write a site's pages and approved answers into its index."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from cli_chat.core.files import digest
from cli_chat.core.text import fold
from cli_chat.knowledge.answer_types import answer_type_bits
from cli_chat.knowledge.database import database
from cli_chat.knowledge.index import LAYOUT, index_file
from cli_chat.knowledge.passages import Passage, context_of, is_fragment, row_name, split_page
from cli_chat.knowledge.terms import VOCABULARY_WORD, joined_terms, name_terms, terms_of
from cli_chat.site.answers import TITLE, ApprovedAnswer
from cli_chat.site.locales import Locale
from cli_chat.site.pages import Page
from cli_chat.text.markdown import plain_text

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (listing, content, characters, layout);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, name UNIQUE, stamp, digest, title, url, language, date, answer, words,
    problem
);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, file, key, heading, text, gap, searched, answer_types, is_fragment,
    terms
);
CREATE INDEX IF NOT EXISTS passages_by_file ON passages (file);
CREATE TABLE IF NOT EXISTS postings (term INTEGER PRIMARY KEY, entries);
CREATE TABLE IF NOT EXISTS vocabulary (folded PRIMARY KEY, spelling) WITHOUT ROWID;
"""


@contextmanager
def write_index(folder: Path) -> Iterator["IndexWriter"]:
    """Change an index in one transaction, so that no search sees half of the changes."""
    with database(index_file(folder), _SCHEMA) as connection:
        yield IndexWriter(connection)


class IndexWriter:
    """Knows a file by its path in the site's folder without `.md`, such as `pages/pricing`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def files(self) -> dict[str, tuple[str, str]]:
        """Return the stamp and the digest that each file had when it was indexed."""
        rows = self._run("SELECT name, stamp, digest FROM files")
        return {name: (stamp, file_digest) for name, stamp, file_digest in rows}

    def add(
        self,
        name: str,
        content: Page | ApprovedAnswer,
        language: str,
        locale: Locale,
        stamp: str,
        file_digest: str,
    ) -> None:
        """Add a page's passages. An approved answer is one passage, under its question."""
        about: list[object]
        if isinstance(content, Page):
            about = [content.title, content.url, language, content.date and str(content.date), None]
            passages = [(context_of(content.title, p.heading), p) for p in split_page(content)]
        else:
            about = [TITLE, None, language, None, orjson.dumps(content).decode()]
            wordings = " ".join([content.question, *content.also])
            passages = [(wordings, Passage(content.question, content.answer))]
        texts = [f"{context}\n{plain_text(each.text)}" for context, each in passages]
        words = " ".join(dict.fromkeys(VOCABULARY_WORD.findall("\n".join(texts))))
        file = self._run(
            "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [name, stamp, file_digest, *about, words],
        ).lastrowid
        skipped = locale.function_words
        for text, (context, passage) in zip(texts, passages, strict=True):
            hashes = [
                *terms_of(text, language, skipped),
                *joined_terms(text, language),
                *name_terms(f"{context} {row_name(passage.text)}", language, skipped).values(),
            ]
            own_heading = passage.heading.rpartition(" > ")[2]
            self._run(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    *(file, digest(text), passage.heading, passage.text, passage.gap, text),
                    answer_type_bits(f"{own_heading}\n{plain_text(passage.text)}"),
                    isinstance(content, Page) and is_fragment(passage.text, context),
                    np.array(hashes, np.uint32).tobytes(),
                ],
            )

    def add_unreadable(self, name: str, stamp: str, problem: str) -> None:
        self._run(
            "INSERT INTO files (name, stamp, problem) VALUES (?, ?, ?)", [name, stamp, problem]
        )

    def restamp(self, name: str, stamp: str) -> None:
        self._run("UPDATE files SET stamp = ? WHERE name = ?", [stamp, name])

    def remove(self, name: str) -> None:
        self._run("DELETE FROM passages WHERE file = (SELECT id FROM files WHERE name = ?)", [name])
        self._run("DELETE FROM files WHERE name = ?", [name])

    def finish(self, listing: str) -> tuple[str, list[str], dict[str, str]]:
        """Lay the passages out and invert their terms, at the end of a round of changes.

        Return what embedding needs: a digest of the content, the passages' keys, and their texts.
        """
        layout = np.zeros(self._run("SELECT count(*) FROM passages").fetchone()[0], LAYOUT)
        for column in ("passages.id", "answer_types", "is_fragment", "language"):
            layout[column.rpartition(".")[2]] = self._column(column)
        layout["is_approved"] = self._column("answer IS NOT NULL")
        layout["day"] = [
            date.fromisoformat(d).toordinal() if d else 0 for d in self._column("date")
        ]
        depths = [(url or "").rstrip("/").count("/") for url in self._column("url")]
        top = min(filter(None, depths), default=0)
        layout["depth"] = np.clip(np.array(depths) - top, 0, 255)
        layout["page"] = np.unique(self._column("file"), return_inverse=True)[1]
        layout["section"] = np.cumsum(self._column("gap = ''")) - 1
        blobs, keys = self._column("terms"), self._column("key")
        layout["length"] = [len(blob) // 4 for blob in blobs]

        for table in ("summary", "postings", "vocabulary"):
            self._run(f"DELETE FROM {table}")
        content, characters = digest("".join(keys)), sum(self._column("length(text)"))
        self._run(
            "INSERT INTO summary VALUES (?, ?, ?, ?)",
            [listing, content, characters, layout.tobytes()],
        )
        self._run_many("INSERT INTO postings VALUES (?, ?)", _invert(blobs))
        self._run_many("INSERT OR IGNORE INTO vocabulary VALUES (?, ?)", self._vocabulary())
        return content, keys, dict(zip(keys, self._column("searched"), strict=True))

    def _vocabulary(self) -> list[tuple[str, str]]:
        """List the spellings, lower case first, since a capital may only open a sentence."""
        files = self._run("SELECT words FROM files WHERE words > '' ORDER BY name")
        counts = Counter(word for [words] in files for word in words.split())
        ordered = sorted(counts, key=lambda word: (not word.islower(), -counts[word]))
        return [(fold(word), word) for word in ordered]

    def _column(self, expression: str) -> list[Any]:
        """Return the value of an SQL expression for each passage, in the site's order."""
        rows = self._run(
            f"SELECT {expression} FROM files JOIN passages ON files.id = file"
            " ORDER BY name, passages.id"
        )
        return [value for [value] in rows]


def _invert(blobs: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
    """Turn each passage's terms into each term's positions and counts."""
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
