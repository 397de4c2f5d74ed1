"""The smallest pieces of a passage that can be quoted, and how they are written out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from cli_chat.core.turn import Source
from cli_chat.knowledge.markdown import ITEM_MARK, LINK, Block, blocks, cells, plain, sentences
from cli_chat.knowledge.terms import is_price_tag, stems

_FEW_CHARACTERS = 120
_LIKE_A_CITATION = re.compile(r"\\?\[(\s*\^?\d[\d\s,;–-]*)\\?\](?!\()")
_ENDS_A_SENTENCE = re.compile(r"""[.!?…\u3002]["”’»)\s]*$""")
_EMPHASIS = re.compile(r"(`[^`]*`|\\.)|\*+(?=\S)|(?<=\S)\*+")


@dataclass(frozen=True, slots=True)
class Quote:
    kind: Literal["sentence", "item", "row", "code"]
    text: str
    paragraph: int
    stems: frozenset[str]
    columns: tuple[tuple[str, str], ...] = ()
    """Of a row: each cell after its column's name."""

    @property
    def introduces(self) -> bool:
        return plain(self.text).endswith(":")

    @property
    def asks(self) -> bool:
        return plain(self.text).endswith("?")

    @property
    def is_sentence(self) -> bool:
        return self.kind != "row" and bool(_ENDS_A_SENTENCE.search(plain(self.text)))

    @property
    def is_price_tag(self) -> bool:
        return self.kind == "sentence" and is_price_tag(plain(self.text))


def quotes_in(source: Source) -> list[Quote]:
    language = source.language or "en"
    return [
        replace(quote, stems=frozenset(stems(plain(quote.text), language)))
        for number, block in enumerate(blocks(source.text))
        for quote in _quotes(block, number)
        if any(map(str.isalnum, plain(quote.text)))
    ]


def narrowed(row: Quote, subjects: set[str], language: str) -> Quote:
    """A row with its first column and those that the subjects name best; all, if they name none."""
    if not row.columns:
        return row
    first, *others = row.columns
    named = [len(subjects.intersection(stems(" ".join(each), language))) for each in others]
    kept = [each for each, count in zip(others, named, strict=True) if count == max(named)]
    return replace(row, text=_row_text([first, *kept]))


def written(quotes: list[Quote], number: int, label: str | None) -> str:
    """Markdown, in which each paragraph, list and row cites the source."""
    markdown = " ".join(quote.text for quote in quotes)
    length, in_links = len(plain(markdown)), sum(len(each[1]) for each in LINK.finditer(markdown))
    # A few words, such as "Contact us", or a list of links, are of no use without the addresses.
    linked = length <= _FEW_CHARACTERS or in_links > length / 2
    parts = []
    for kind, run in groupby(quotes, lambda quote: quote.kind):
        texts = [each.text if kind == "code" else _tidy(each.text, linked=linked) for each in run]
        if kind == "code":
            parts.append("\n\n".join([*texts, f"[{number}]"]))
        elif kind == "sentence" or len(quotes) == 1:
            text = ITEM_MARK.sub("", texts[0], 1) if kind == "item" else _joined(texts)
            parts.append(text if text.endswith(":") else f"{text} [{number}]")
        elif kind == "row":
            parts.append("\n".join(f"- {text} [{number}]" for text in texts))
        else:
            parts.append("\n".join(texts) + f" [{number}]")
    text = "\n\n".join(parts)
    if not label:
        return text
    inline = quotes[0].kind == "sentence" or (len(quotes) == 1 and quotes[0].kind != "code")
    return f"**{_uncited(label).rstrip('.: ')}**:" + (" " if inline else "\n\n") + text


def _quotes(block: Block, number: int) -> Iterator[Quote]:
    none: frozenset[str] = frozenset()
    if block.kind == "code":
        yield Quote("code", block.text, number, none)
    elif block.kind == "table":
        names = [plain(name) for name in cells(block.lines[0])]
        for line in block.lines[2:]:
            if row := [each for each in zip(names, cells(line), strict=False) if each[1]]:
                yield Quote("row", _row_text(row), number, none, tuple(row))
    elif block.kind == "item":
        text = " ".join(block.text.split())
        yield Quote("item", re.sub(r"^[*+•]", "-", text), number, none)
    else:
        for sentence in sentences(" ".join(line.lstrip("> ") for line in block.lines)):
            yield Quote("sentence", sentence, number, none)


def _row_text(columns: list[tuple[str, str]]) -> str:
    first, *others = (f"{name}: {cell}" if name else cell for name, cell in columns)
    return f"{first} — {'; '.join(others)}" if others else first


def _joined(sentences: list[str]) -> str:
    """A line that had no full stop needs one when another follows it."""
    *lines, last = sentences
    return " ".join([*(f"{line}." if line[-1].isalnum() else line for line in lines), last])


def _tidy(text: str, *, linked: bool) -> str:
    """No emphasis, which may have begun in another sentence."""
    return _uncited(_EMPHASIS.sub(r"\1", text if linked else LINK.sub(r"\1", text)))


def _uncited(text: str) -> str:
    return _LIKE_A_CITATION.sub(r"(\1)", text)
