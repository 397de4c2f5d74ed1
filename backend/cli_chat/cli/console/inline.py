"""One line of Markdown or of code as styled text. Styles are the theme's roles, by name."""

import re
from functools import cache
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.text import Text

from cli_chat.core.citations import CITATION
from cli_chat.core.text import printable

if TYPE_CHECKING:
    from rich.syntax import Syntax

# HTML stays text, and so does all that is not listed here.
_PARSER = MarkdownIt("zero").enable(
    ["escape", "backticks", "emphasis", "strikethrough", "link", "image", "autolink", "entity"]
)
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}
_OPEN_ITALIC = re.compile(r"(?<![\w*])\*\w[^*`]*+$")


def prose(source: str) -> Text:
    """A link shows its address, since its words may say anything."""
    text = Text()
    opened: list[tuple[int, Token]] = []
    for token in _PARSER.parseInline(source)[0].children or []:
        # An entity such as &#x202e; becomes a character only here.
        content = printable(token.content).replace("\n", " ")
        if token.nesting == 1:
            opened.append((len(text), token))
        elif token.nesting == -1:
            start, opening = opened.pop()
            text.stylize(_STYLES[token.tag], start)
            _add_address(text, start, opening.attrs.get("href"))
        elif token.type == "code_inline":
            text.append(content, "code")
        else:
            start, words = len(text), Text(content)
            words.highlight_regex(CITATION, "accent")
            text.append(words)
            _add_address(text, start, token.attrs.get("src"))
    return text


def _add_address(text: Text, start: int, address: object) -> None:
    if address and str(address).removeprefix("mailto:") != text.plain[start:]:
        text.append(f" ({printable(str(address))})", "aside")


def as_if_finished(source: str) -> str:
    """An unfinished line with its emphasis or code closed, so that the marks never show."""
    source = source.rstrip("*` ")
    if source.count("`") % 2:
        source += "`"
    if "".join(source.split("`")[::2]).count("**") % 2:
        source += "**"
    return f"{source}*" if _OPEN_ITALIC.search(source) else source


def code(source: str, language: str) -> Text:
    if highlighter := _highlighter(language):
        text = highlighter.highlight(source)
        text.remove_suffix("\n")
        text.justify = None
        return text
    return Text(source, "code")


@cache
def _highlighter(language: str) -> "Syntax | None":
    if not language:
        return None
    from rich.syntax import Syntax

    # This theme uses the terminal's own sixteen colours, which suit its background.
    syntax = Syntax("", language, theme="ansi_light")
    return syntax if syntax.lexer else None
