"""Markdown that is drawn while it arrives.

A parser reads a whole document, so drawing with one means reading the answer again for each
piece. Here a line is settled when it ends, and only a table waits for the lines after it.
"""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Column, Table
from rich.text import Text

from cli_chat.core.text import CITATION, printable

if TYPE_CHECKING:
    from rich.syntax import Syntax

# What waits is drawn again in each frame, so these two bound the cost of a frame.
MAX_PIECE_CHARACTERS = 2_000
_TABLE_LINES = 50

_FENCE = re.compile(r" *+(`{3,}+(?!.*`)|~{3,}+) *+(\S*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_MARKS = re.compile(
    r"(?P<quotes>(?: {0,3}> ?)*+)(?P<indent> *+)"
    r"(?:(?P<bullet>[-*+]) ++|(?P<number>\d{1,9}[.)]) ++|(?P<heading>#{1,6}) ++)?"
)
_ONLY_MARKS = re.compile(r"[-*+_#>`~\s]*|\s*\|.*")
_BAR = re.compile(r"(?<!\\)\|")
_DASHES = re.compile(r":?-+:?")
MIN_COLUMN_WIDTH = 7
# HTML stays text, and so does all that is not listed here.
_PARSER = MarkdownIt("zero").enable(
    ["escape", "backticks", "emphasis", "strikethrough", "link", "image", "autolink", "entity"]
)
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}
_OPEN_ITALIC = re.compile(r"(?<![\w*])\*\w[^*`]*+$")


@dataclass(frozen=True, slots=True)
class _Line:
    """A line's words, and what stands before them in its first row and in the others."""

    words: Text
    first: Text
    margin: Text


class MarkdownStream:
    """Turns pieces of an answer into rows that fit the console's width."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._open = ""
        self._held: tuple[str, ...] = ()
        self._header_is_drawn = False
        self._fence = self._language = ""
        self._in_list = self._has_begun = self._gap_is_due = False
        self._cut: _Line | None = None
        """The last row of a very long line, which the next piece continues."""

    def feed(self, text: str) -> list[Text]:
        """Take more text, and return the rows that are now final."""
        *lines, last = (self._open + printable(text).replace("\t", "    ")).split("\n")
        rows = []
        for line in lines:
            settled, rest = self._cut_short(line)
            rows += settled + self._take(rest)
        settled, self._open = self._cut_short(last)
        return rows + settled

    def preview(self) -> list[Text]:
        """Return the rows that are not final yet, as they look so far."""
        trial = copy.copy(self)
        if _ONLY_MARKS.fullmatch(self._open):
            trial._open = ""
        elif not self._fence:
            trial._open = as_if_finished(self._open)
        if len(self._held) == 1 and _ONLY_MARKS.fullmatch(self._held[0]):
            trial._held = ()
        return trial.finish()

    def finish(self) -> list[Text]:
        """Settle all that is left. What is fed afterwards starts on a new row."""
        rows = self._take(self._open) if self._open or self._cut else []
        self._open = ""
        return rows + self._release()

    def _cut_short(self, line: str) -> tuple[list[Text], str]:
        """Settle the start of a very long line, and give back the rest."""
        rows, start = [], 0
        while len(line) - start > MAX_PIECE_CHARACTERS:
            limit = start + MAX_PIECE_CHARACTERS
            end = line.rfind(". ", start, limit) + 1 or line.rfind(" ", start + 1, limit)
            end = end if end > start else limit
            rows += self._release() + self._wrap(self._parse(line[start:end]), goes_on=True)
            start = end
        return rows, line[start:]

    def _take(self, line: str) -> list[Text]:
        if self._fence or self._cut or not may_be_row(line):
            return self._release() + self._draw(line)
        rows = self._release() if len(self._held) == 1 and not is_divider(line) else []
        if len(self._held) == _TABLE_LINES:
            head = self._held[:2]
            rows = self._release()
            self._held, self._header_is_drawn = head, True
        self._held += (line,)
        return rows

    def _release(self) -> list[Text]:
        """Draw the lines that were held as a possible table."""
        lines, header = self._held, not self._header_is_drawn
        self._held, self._header_is_drawn = (), False
        if table := draw_table(self._console, lines, header=header):
            return self._spaced(table)
        return [row for line in lines[0 if header else 2 :] for row in self._draw(line)]

    def _draw(self, line: str) -> list[Text]:
        if self._cut:
            return self._wrap(self._parse(line))
        if self._fence:
            if line.strip().startswith(self._fence) and not line.strip(self._fence[0] + " "):
                self._fence = ""
                return []
        elif fence := _FENCE.match(line):
            self._fence, self._language = fence.groups()
            return []
        elif not line.strip():
            self._gap_is_due = self._has_begun
            return []
        elif _RULE.fullmatch(line):
            return self._spaced([Text("─" * self._console.width, "aside")])
        return self._wrap(self._parse(line))

    def _parse(self, line: str) -> _Line:
        if self._cut:
            more = code(line, self._language) if self._fence else prose(line)
            return _Line(self._cut.words + more, self._cut.first, self._cut.margin)
        if self._fence:
            return _Line(code(line, self._language), Text("  "), Text("  "))
        marks = _MARKS.match(line)
        assert marks, "every part of the pattern is optional"
        marker = "• " if marks["bullet"] else f"{marks['number']} " if marks["number"] else ""
        indent = len(marks["indent"])
        self._in_list = bool(marker or (indent and self._in_list))
        if indent >= 4 and not (self._in_list or marks["quotes"]):
            return _Line(code(line[2:], ""), Text(), Text("  "))
        words = prose(line[marks.end() :])
        if marks["heading"]:
            words.stylize_before("bold")
            words.stylize_before("accent")
        margin = Text.assemble(("│ " * marks["quotes"].count(">"), "aside"), " " * indent)
        margin.truncate(self._console.width // 3)
        return _Line(words, Text.assemble(margin, (marker, "accent")), margin + " " * len(marker))

    def _wrap(self, line: _Line, *, goes_on: bool = False) -> list[Text]:
        room = max(self._console.width - line.first.cell_len, 2)
        wrapped = list(line.words.wrap(self._console, room, overflow="fold", no_wrap=False))
        starts = [line.first, *[line.margin] * (len(wrapped) - 1)]
        self._cut = _Line(wrapped.pop(), starts.pop(), line.margin) if goes_on else None
        return self._spaced([Text.assemble(*row) for row in zip(starts, wrapped, strict=True)])

    def _spaced(self, rows: list[Text]) -> list[Text]:
        """Put one empty row before the rows if the source had any empty lines there."""
        gap = [Text()] if self._gap_is_due else []
        self._has_begun, self._gap_is_due = True, False
        return gap + rows


def may_be_row(line: str) -> bool:
    return line.lstrip().startswith("|") or " | " in line


def is_divider(line: str) -> bool:
    """Return whether this is the line of dashes under a table's header."""
    return all(map(_DASHES.fullmatch, _cells(line)))


def draw_table(console: Console, lines: Sequence[str], *, header: bool) -> list[Text] | None:
    """Return a table's rows, or None if the lines are no table or it cannot fit."""
    if len(lines) < 2 or not is_divider(lines[1]):
        return None
    titles, dashes, *rows = map(_cells, lines)
    width = max(map(len, [titles, *rows]))
    if width * MIN_COLUMN_WIDTH > console.width:
        return None
    padded = zip(titles + [""] * width, dashes + [""] * width, range(width), strict=False)
    table = Table(
        *(Column(prose(t), justify=_alignment(d), overflow="fold") for t, d, _ in padded),
        box=box.SIMPLE_HEAD,
        border_style="aside",
        show_header=header,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(prose, row))
    drawn = console.render_lines(table, pad=False)
    return [Text.assemble(*((part.text, part.style or "") for part in row)) for row in drawn]


def _cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace(r"\|", "|") for cell in _BAR.split(inner)]


def _alignment(dashes: str) -> JustifyMethod:
    if dashes.endswith(":"):
        return "center" if dashes.startswith(":") else "right"
    return "left"


def prose(source: str) -> Text:
    """Style inline Markdown. A link shows its address, since its words may say anything."""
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
    """Close an unfinished line's emphasis or code, so that the marks never show."""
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
