"""A site's lines, with what each is about, and the statements that are read from them."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from cli_chat.core import limits
from cli_chat.core.files import read_text
from cli_chat.core.text import fold
from cli_chat.crawl.html.words import pattern
from cli_chat.site.locales import Locales
from cli_chat.site.pages import FACTS_PAGE, parse_page
from cli_chat.site.site import Site
from cli_chat.text.contacts import POSTCODE
from cli_chat.text.markdown import parser, plain_text
from cli_chat.text.sentences import sentences

Words = frozenset[str]

_MAX_LINE = 1_000
_WORD = re.compile(r"[^\W_]+(?:[.,]\d+)?")
_SOURCE_LINK = re.compile(r" \(\[\w+\]\(\S+\)\)$")
_TITLE_PARTS = re.compile(r" [|–—·-] ")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class PageInfo:
    name: str
    file: str
    subject: Words
    """What the page is about. A home, contact, FAQ or price page is about nothing in particular."""
    postcodes: Words
    is_branch: bool
    ignored: Words
    """The function words of its language, and those of the site's name."""

    def naming(self, text: str) -> Words:
        """Return the words that say what a text is about: `kitchen` in "Our kitchen hours"."""
        return _naming(text, self.ignored)

    def is_same_place(self, other: "PageInfo") -> bool:
        has_other_address = self.postcodes and other.postcodes and self.postcodes != other.postcodes
        return not (self.is_branch or other.is_branch or has_other_address)


@dataclass(frozen=True, slots=True)
class Line:
    """A sentence, a list's item or a table's row, as plain text."""

    page: PageInfo
    number: int
    text: str
    heading: str
    before: str
    """The line before it under the same heading, which may be its label."""
    columns: tuple[str, ...] = ()
    """The header of its table, if it is a row."""

    @property
    def place(self) -> str:
        return f"{self.page.file}:{self.number}"

    @property
    def cells(self) -> list[str]:
        return self.text.split(" | ")


@dataclass(frozen=True, slots=True)
class Statement:
    line: Line
    text: str
    topic: str
    """What to call it in a message, such as `a phone number`."""
    subject: Hashable
    values: frozenset[Hashable]
    """Each thing that it may mean."""

    def is_comparable_with(self, other: "Statement") -> bool:
        return self.line.page.is_same_place(other.line.page)


def read_lines(name: str, path: Path, site: Site) -> Iterator[Line]:
    """Yield a page's lines, without its code. A dated post has none: it tells of its own day."""
    source = read_text(path, limits.PAGE_BYTES)
    page = parse_page(name, source, path)
    if page.date:
        return
    language = Locales().of_page(page.body, page.language, site.config.language)
    ignored = _function_words(language) | _stems(site.title)
    title = _TITLE_PARTS.split(page.title)[0]
    is_general = name in (FACTS_PAGE, "index") or not _naming(name.rpartition("/")[2], ignored)
    info = PageInfo(
        name,
        path.relative_to(site.folder).as_posix(),
        subject=Words() if is_general else _naming(title, ignored),
        postcodes=Words(re.findall(POSTCODE, page.body, re.M)),
        is_branch=any(map(pattern("branches_words").fullmatch, name.split("/")[:-1])),
        ignored=ignored,
    )
    first = source[: source.rfind(page.body)].count("\n") + 1
    heading = before = ""
    columns: tuple[str, ...] = ()
    for number, kind, markdown in _blocks(page.body):
        if kind == "heading":
            heading, before = "" if name == FACTS_PAGE else plain_text(markdown), ""
        elif kind == "thead":
            columns = _cells(markdown)
        elif kind == "tr":
            yield Line(info, first + number, " | ".join(_cells(markdown)), heading, before, columns)
        else:
            for text in sentences(_plain(_SOURCE_LINK.sub("", markdown))):
                yield Line(info, first + number, text, heading, before)
                before = text


def _blocks(markdown: str) -> Iterator[tuple[int, str, str]]:
    """Yield the number, the kind and the Markdown of each heading, row and line of a paragraph."""
    tokens, lines = parser().parse(markdown), markdown.split("\n")
    for previous, token in pairwise(tokens):
        start = token.map[0] if token.map else 0
        if token.type == "tr_open":
            yield start, "thead" if previous.type == "thead_open" else "tr", lines[start]
        elif token.type == "inline" and previous.type in ("heading_open", "paragraph_open"):
            for number, line in enumerate(token.content.split("\n"), start):
                yield number, previous.type.removesuffix("_open"), line[:_MAX_LINE]


def _cells(row: str) -> tuple[str, ...]:
    return tuple(_plain(cell) for cell in _CELL_BORDER.split(row[:_MAX_LINE].strip().strip("|")))


def _plain(markdown: str) -> str:
    return " ".join(plain_text(markdown.strip()).split())


def _naming(text: str, ignored: Words) -> Words:
    return _stems(pattern("general_words", "home_title_words").sub(" ", text)) - ignored


def _stems(text: str) -> Words:
    return Words(word.removesuffix("s") for word in _WORD.findall(fold(text))) - {""}


@cache
def _function_words(language: str) -> Words:
    return _stems(" ".join(Locales()[language].function_words))
