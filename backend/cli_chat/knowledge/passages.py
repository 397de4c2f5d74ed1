"""Cutting a page into passages that make sense alone."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from cli_chat.core.text import fold, shorten
from cli_chat.knowledge.markdown import Block, blocks, plain, sentences, without_images
from cli_chat.site.pages import Page

PASSAGE_CHARACTERS = 900
"""About what the embedding model reads, and a handful of sentences for a reader."""

_HEADING_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Passage:
    heading: str
    """The headings above it, outermost first, joined by ` > `."""
    text: str


def split_page(page: Page) -> list[Passage]:
    return [
        Passage(heading, text)
        for heading, section in _sections(blocks(without_images(page.body)))
        for text in _pack(_pieces(section))
    ]


def context_of(title: str, heading: str) -> str:
    """What a passage is about: its headings, after the page's title unless they repeat it."""
    if heading and fold(heading.partition(" > ")[0]) in fold(title):
        return heading
    return " > ".join(filter(None, [shorten(title, _HEADING_CHARACTERS), heading]))


def _sections(page: list[Block]) -> Iterator[tuple[str, list[Block]]]:
    above: dict[int, str] = {}
    section: list[Block] = []
    for block, following in pairwise([*page, Block("heading", [])]):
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
            above[block.level] = shorten(plain(block.text), _HEADING_CHARACTERS)
    yield " > ".join(above.values()), section


def _pieces(section: list[Block]) -> Iterator[tuple[str, str]]:
    """Texts no longer than a passage, each after what parts it from the one before."""
    for is_list, run in groupby(section, lambda block: block.kind == "item"):
        texts = (text for block in run for text in _cut(block))
        for text in _pack(("\n", item) for item in texts) if is_list else texts:
            yield "\n\n", text


def _cut(block: Block) -> Iterable[str]:
    if len(block.text) <= PASSAGE_CHARACTERS:
        return [block.text]
    header = "\n".join(block.lines[:2])
    if block.kind == "table" and block.lines[2:] and len(header) <= PASSAGE_CHARACTERS:
        rows = _bounded(block.lines[2:], "\n", 4 * PASSAGE_CHARACTERS)
        return (f"{header}\n{some}" for some in _pack(rows))
    if block.kind == "code":
        lines = _bounded((line for line in block.lines if line.strip()[:3] != "```"), "\n")
        return (f"```\n{some}\n```" for some in _pack(lines))
    return _pack(
        piece
        for line in block.lines
        for number, sentence in enumerate(sentences(line))
        for piece in _bounded([sentence], " " if number else "\n")
    )


def _bounded(
    texts: Iterable[str], gap: str, limit: int = PASSAGE_CHARACTERS
) -> Iterator[tuple[str, str]]:
    for text in texts:
        # In slices, because wrapping one endless word takes quadratic time.
        for start in range(0, len(text), 20 * limit):
            part = text[start : start + 20 * limit]
            for piece in textwrap.wrap(part, limit) if len(part) > limit else [part]:
                yield gap, piece


def _pack(pieces: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Join neighbours while they fit."""
    text = ""
    for gap, piece in _with_introductions(pieces):
        if text and len(text) + len(piece) > PASSAGE_CHARACTERS:
            yield text
            text = ""
        text = text + gap + piece if text else piece
    if text:
        yield text


def _with_introductions(pieces: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """What introduces a list or a table stays with it."""
    pieces = iter(pieces)
    for gap, piece in pieces:
        introduced = next(pieces, ("", "")) if piece.rstrip("*").endswith(":") else ("", "")
        yield gap, piece + "".join(introduced)
