"""Saved sites, and what cli-chat reads in them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx

from cli_chat.crawl.html.css import Stylesheet, parse_stylesheet
from cli_chat.crawl.html.document import Document, parse_html, read_document
from cli_chat.crawl.html.facts import facts_page


@dataclass(frozen=True, eq=False)
class Site:
    root: Path
    files: dict[str, bytes]
    """The HTML files, by address."""
    facts: list[str]
    """A regular expression for each question that the site answers."""

    @classmethod
    def load(cls, folder: Path) -> "Site":
        root, questions = folder / "site", folder / "questions.jsonl"
        files = {
            f"https://saved.example/{path.relative_to(root)}": path.read_bytes()
            for path in sorted(root.rglob("*.html"))
        }
        rows = questions.read_text("utf-8").splitlines() if questions.exists() else []
        turns = (turn for row in rows if row for turn in json.loads(row)["turns"])
        return cls(root, files, [turn["fact"] for turn in turns if turn["fact"]])

    def read_page(self, address: str) -> Document:
        """Read one page, with those of its style sheets that were saved with it."""
        parsed = parse_html(self.files[address], httpx.URL(address))
        sheets, wanted = {}, parsed.stylesheets
        for url in wanted:  # grows by the imports
            if url not in sheets and (sheet := _stylesheet(self.root, url)):
                sheets[url] = sheet
                wanted += sheet.imports
        return read_document(parsed, sheets)


def texts_of(documents: list[Document]) -> list[str]:
    """Return the text of each page, and last that of the page of the site's facts."""
    facts = [fact for document in documents for fact in document.facts]
    page = facts_page(facts, "", documents[0].language or "en")
    return [*(document.body for document in documents), page.body if page else ""]


@cache
def _stylesheet(root: Path, url: httpx.URL) -> Stylesheet | None:
    """Find a sheet by its path, on any host. wget keeps the query in a file's name."""
    paths = (root / name.lstrip("/") for name in (url.path, f"{url.path}?{url.query.decode()}"))
    path = next((path for path in paths if len(path.name) < 200 and path.is_file()), None)
    return parse_stylesheet(path.read_bytes(), url) if path else None
