"""Split a page into headings, paragraphs, list items, tables and code, each with its Markdown."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from cli_chat.text.markdown import plain_text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Kind = Literal["heading", "paragraph", "item", "table", "code"]

ITEM_MARK = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_CELL_EDGE = re.compile(r"(?<!\\)\|")

_KINDS: dict[str, Kind] = {"paragraph_open": "paragraph", "table_open": "table", "fence": "code"}


@dataclass(slots=True)
class Block:
    kind: Kind
    lines: list[str]
    level: int = 0
    """A heading's level, from 1."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def blocks(markdown: str) -> list[Block]:
    lines = [
        line.rstrip() for line in markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    ]
    tokens = _parser().parse("\n".join(lines))
    found = []
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            found.append(Block("heading", [tokens[place + 1].content], int(token.tag[1])))
        elif token.map and (kind := _KINDS.get(token.type)):
            opens_item = kind == "paragraph" and tokens[place - 1].type == "list_item_open"
            found.append(Block("item" if opens_item else kind, lines[slice(*token.map)]))
    return [block for block in found if any(block.lines)]


def cells(row: str) -> list[str]:
    inside = row.strip().removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in _CELL_EDGE.split(inside)]


def inline_text(markdown: str) -> str:
    """Return the plain text of a heading or a cell, in which `> 50` begins no quotation."""
    return plain_text(f"# {' '.join(markdown.split())}")


@cache
def _parser() -> "MarkdownIt":
    """Return a parser of blocks alone. It reads indented text as prose, and drops no line."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable(["inline", "code", "reference"])
