"""Cut a page into short passages that can be quoted whole."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from cli_chat.core.text import fold, shorten
from cli_chat.knowledge.answer_types import answer_type_bits
from cli_chat.knowledge.blocks import Block, blocks, cells, inline_text
from cli_chat.knowledge.terms import words
from cli_chat.site.pages import Page
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.markdown import plain_text
from cli_chat.text.sentences import sentences

PASSAGE_CHARACTERS = 260
"""The usual length of a passage's visible text: two or three sentences."""

_MAX_PIECE_CHARACTERS = 3 * PASSAGE_CHARACTERS
_HEADING_CHARACTERS = 200
_LINK_CHARACTERS = 120
_FRAGMENT_CHARACTERS = 60
_INTRODUCTION = re.compile(r"[:?]\**\Z|\A[^\W\d]{1,20}\Z")
_BOLD_LINE = re.compile(r"\*\*[^*\n]{1,120}[^*\n.!]\*\*:?")
_WIDE_ROW = re.compile(r"^- [^—\n]* — [^;\n]*; ", re.MULTILINE)
_FIRST_CELL = re.compile(r"^- ([^—\n]{1,200}) — ", re.MULTILINE)
_BELOW_ALL_HEADINGS = 7


@dataclass(frozen=True, slots=True)
class Passage:
    heading: str
    """The headings above it, outermost first, joined by ` > `."""
    text: str
    gap: str = ""
    """The white space after the passage before it; empty if it opens its section."""


def split_page(page: Page) -> list[Passage]:
    body = MARKDOWN_LINK.sub(_quotable_link, page.body)
    return [
        Passage(heading, text, gap if number else "")
        for heading, section in _sections(blocks(body))
        for number, (gap, text) in enumerate(_pack(_with_introductions(_pieces(section))))
    ]


def context_of(title: str, heading: str) -> str:
    """Return a passage's headings, after the page's title unless they repeat it."""
    if heading and fold(heading.partition(" > ")[0]) in fold(title):
        return heading
    return " > ".join(filter(None, [shorten(title, _HEADING_CHARACTERS), heading]))


def is_table_row(text: str) -> bool:
    """True if the text has a row of three or more cells, as `_rows` writes it."""
    return bool(_WIDE_ROW.search(text))


def row_name(text: str) -> str:
    """Return the first cell of each table row in the text, without the name of its column."""
    return " ".join(plain_text(cell.rpartition(": ")[2]) for cell in _FIRST_CELL.findall(text))


def is_fragment(text: str, context: str) -> bool:
    """True if a passage says nothing: it repeats its headings, or is only a button."""
    visible = plain_text(text)
    if len(visible) > _FRAGMENT_CHARACTERS or answer_type_bits(visible):
        return False
    return set(words(MARKDOWN_LINK.sub("", text))) <= set(words(context))


def _quotable_link(link: re.Match[str]) -> str:
    """Drop an image, and turn a long link into text, since a cut inside it would break it."""
    if link[0].startswith("!"):
        return ""
    label = MARKDOWN_LINK.sub("", link["label"])  # a link can hold an image
    is_short = 0 < len(label) <= _LINK_CHARACTERS
    return link[0].replace(link["label"], label, 1) if is_short else label


def _sections(page: list[Block]) -> Iterator[tuple[str, list[Block]]]:
    above: dict[int, str] = {}
    section: list[Block] = []
    for block, following in pairwise([*map(_bold_as_heading, page), Block("heading", [])]):
        if block.kind != "heading":
            section.append(block)
            continue
        # A heading over nothing is large print, such as a slogan or a price.
        is_large_print = following.kind == "heading" and following.level <= block.level
        if not is_large_print or any(level >= block.level for level in above):
            yield " > ".join(above.values()), section
            above, section = {level: above[level] for level in above if level < block.level}, []
        if is_large_print:
            section.append(Block("paragraph", block.lines))
        else:
            above[block.level] = shorten(inline_text(block.text), _HEADING_CHARACTERS)
    yield " > ".join(above.values()), section


def _bold_as_heading(block: Block) -> Block:
    """Turn a bold line into a heading, unless it has a figure, such as a price or a date."""
    is_bold = block.kind == "paragraph" and _BOLD_LINE.fullmatch(block.text)
    if is_bold and not any(map(str.isdigit, block.text)):
        return Block("heading", block.lines, _BELOW_ALL_HEADINGS)
    return block


def _pieces(section: list[Block]) -> Iterator[tuple[str, str]]:
    """Yield the texts that are not cut further, each with the white space before it."""
    for is_list, run in groupby(section, lambda block: block.kind == "item"):
        group = list(run)
        whole = "\n".join(block.text for block in group)
        if is_list and len(plain_text(whole)) <= PASSAGE_CHARACTERS:
            group = [Block("item", [whole])]
        for number, block in enumerate(group):
            gap = "\n" if is_list and number else "\n\n"
            for inner_gap, text in _cut(block):
                yield gap or inner_gap, text
                gap = ""


def _cut(block: Block) -> Iterator[tuple[str, str]]:
    if block.kind == "table":
        for row in _rows(block):
            yield from _bounded(row, "\n")
    elif len(plain_text(block.text)) <= PASSAGE_CHARACTERS:
        yield from _bounded(block.text, "")
    elif block.kind == "code":
        opening, *lines = (line for line in block.lines if line.strip())
        fence = opening.strip()[:3]
        pieces = (
            piece for line in lines if line.strip() != fence for piece in _bounded(line, "\n")
        )
        for _, code in _pack(pieces, _MAX_PIECE_CHARACTERS):
            yield "\n\n", f"{opening.strip()}\n{code}\n{fence}"
    else:
        for line in block.lines:
            for number, sentence in enumerate(sentences(line)):
                yield from _bounded(sentence, " " if number else "\n")


def _rows(table: Block) -> Iterator[str]:
    """Write each row as a list item that names its columns, so that it makes sense alone."""
    header, _, *lines = table.lines
    names = [inline_text(name) for name in cells(header)] if lines else []
    for line in lines or [header]:
        columns = zip_longest(names, cells(line), fillvalue="")
        if row := [f"{name}: {cell}" if name else cell for name, cell in columns if cell]:
            yield f"- {row[0]} — {'; '.join(row[1:])}" if row[1:] else f"- {row[0]}"


def _bounded(text: str, gap: str) -> Iterator[tuple[str, str]]:
    if len(text) <= _MAX_PIECE_CHARACTERS:
        yield gap, text
        return
    # In slices, because wrapping one endless word takes quadratic time.
    for start in range(0, len(text), step := 20 * _MAX_PIECE_CHARACTERS):
        for piece in textwrap.wrap(text[start : start + step], _MAX_PIECE_CHARACTERS):
            yield gap, piece
            gap = " "


def _with_introductions(pieces: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Join a question, a line that ends in a colon, or a label such as `Note` to what follows."""
    pieces = iter(pieces)
    for gap, piece in pieces:
        introduced = next(pieces, ("", "")) if _INTRODUCTION.search(piece) else ("", "")
        yield gap, piece + "".join(introduced)


def _pack(
    pieces: Iterable[tuple[str, str]], limit: int = PASSAGE_CHARACTERS
) -> Iterator[tuple[str, str]]:
    """Join neighbours while they fit. A scrap joins its neighbour even if they do not."""
    first_gap, text, length = "", "", 0
    for gap, piece in pieces:
        size = max(len(plain_text(piece)), len(piece) // 4)
        if size > limit / 4 and is_table_row(piece):  # a plan or a product, with its details
            size = limit
        is_scrap = min(length, size) < limit / 5 and length + size < 1.3 * limit
        if text and length + size > limit and not is_scrap:
            yield first_gap, text
            text, length = "", 0
        first_gap, text = (first_gap, text + gap + piece) if text else (gap, piece)
        length += size
    if text:
        yield first_gap, text
