"""Markdown, read by markdown-it-py, which loads only for text that has markup."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from cli_chat.core.patterns import lazy

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKUP = lazy(r"[*_`\[<\\&~|\n]|^\s*(?:[#>+-]|\d+[.)]|\s{4})")
_CODE_BLOCKS = ("fence", "code_block")


@cache
def parser() -> "MarkdownIt":
    """Return the CommonMark parser with tables and strikethrough. HTML stays text."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


@lru_cache(maxsize=4096)
def plain_text(markdown: str) -> str:
    """Return the words that a reader sees, with a line for each paragraph, item and row."""
    if not _MARKUP.search(markdown):
        return markdown.strip()
    lines: list[str] = []
    cells: list[str] | None = None
    for token in parser().parse(markdown):
        if token.type == "tr_open":
            cells = []
        elif token.type == "tr_close":
            lines.append(" | ".join(cells or []))
            cells = None
        elif token.type == "inline":
            (lines if cells is None else cells).append(_words(token))
        elif token.type in _CODE_BLOCKS:
            lines.append(token.content.rstrip("\n"))
    return "\n".join(lines)


def _words(inline: "Token") -> str:
    return "".join(
        "\n" if child.type.endswith("break") else child.content
        for child in inline.children or ()
        if child.type != "image"
    )
