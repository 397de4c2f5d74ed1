"""Writing a PDF's paragraphs and rows as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from cli_chat.crawl.pdf.layout import BULLET, Row, Span, box, is_price
from cli_chat.text.money import SYMBOLS, has_amount

MAX_HEADING_WORDS = 14
MAX_HEADING_LEVEL = 4

_LARGER = 1.15  # than the body's font, for a heading
_ENDS_IN_CENTS = re.compile(r"\d[.,]\d\d$")
_MARKUP = re.compile(r"[\\*`\[\]<|]|^[#>=~]")
_PAGE_NUMBER = re.compile(r"\W*(?:\w+\.? )?\x00(?: ?(?:/|\w+) ?\d+)?\W*")


def to_markdown(pages: list[list[Row]]) -> tuple[str | None, str]:
    """Return the heading that the document opens with, if it has one, and its text."""
    rows = list(_without_running_lines(pages))
    levels = _heading_levels(rows)
    blocks: list[str] = []
    for is_table, group in groupby(_with_descriptions(rows, levels), key=lambda row: len(row) > 1):
        if is_table:
            blocks += map(_table, _split_at_headers(group))
        else:
            blocks += [_paragraph(span, _level(span, levels)) for [span] in group]
    opening = (row[0] for row in rows[:3] if len(row) == 1 and _level(row[0], levels) == 1)
    return next((span.text for span in opening), None), "\n\n".join(blocks)


def _without_running_lines(pages: list[list[Row]]) -> Iterator[Row]:
    """Yield the rows, with a repeated header or footer once, and no page numbers."""
    margins = [_margin_texts(rows, number) for number, rows in enumerate(pages, start=1)]
    times = Counter(text for texts in margins for text in set(texts.values()))
    seen = set()
    for rows, texts in zip(pages, margins, strict=True):
        for n, row in enumerate(rows):
            text = texts.get(n, "")
            is_running = text and times[text] > max(1, len(pages) / 2)
            if not (is_running and (text in seen or _PAGE_NUMBER.fullmatch(text))):
                yield row
            seen.add(text)


def _margin_texts(rows: list[Row], page_number: int) -> dict[int, str]:
    """Return the highest and the lowest row's text by index, with the page's number masked."""
    by_height = sorted(range(len(rows)), key=lambda n: rows[n][0].top)
    number = re.compile(rf"(?<![\d.,{SYMBOLS}]){page_number}(?![\d.,])")
    texts = {}
    for n in {*by_height[:1], *by_height[-1:]}:
        # "2 of 2": only the first is the page's own number.
        texts[n] = number.sub("\x00", " ".join(cell.text for cell in rows[n]), count=1)
    return texts


def _heading_levels(rows: list[Row]) -> dict[tuple[float, bool], int]:
    """Return the heading level of each font that is larger or bolder than the body's."""
    lengths: Counter[tuple[float, bool]] = Counter()
    for row in rows:
        for cell in row:
            lengths[cell.size, cell.bold] += len(cell.text)
    if not lengths:
        return {}
    [((body_size, body_is_bold), _)] = lengths.most_common(1)
    fonts = {(row[0].size, row[0].bold) for row in rows if len(row) == 1 and _is_title(row[0])}
    stronger = [
        (size, bold)
        for size, bold in sorted(fonts, reverse=True)
        if size >= body_size * _LARGER or (size >= body_size and bold and not body_is_bold)
    ]
    return {font: min(n, MAX_HEADING_LEVEL) for n, font in enumerate(stronger, start=1)}


def _is_title(span: Span) -> bool:
    """True if the words could be a heading, whatever their font."""
    text = span.text
    is_short = len(text.split()) <= MAX_HEADING_WORDS and not text.endswith((".", ",", ";"))
    is_entry = (
        is_price(span) or has_amount(text) or _ENDS_IN_CENTS.search(text) or BULLET.match(text)
    )
    return is_short and any(map(str.isalpha, text)) and not is_entry


def _level(span: Span, levels: dict[tuple[float, bool], int]) -> int:
    return levels.get((span.size, span.bold), 0) if _is_title(span) else 0


def _with_descriptions(rows: list[Row], levels: dict[tuple[float, bool], int]) -> list[Row]:
    """Join the lighter text under a dish and its price to that row."""
    merged: list[Row] = []
    for row in rows:
        above, span = merged[-1] if merged else [], row[0]
        if len(above) == 2 and len(row) == 1 and is_price(above[1]) and not _level(span, levels):
            is_lighter = span.size < above[0].size or span.bold < above[0].bold
            if is_lighter and box(above).is_just_above(span):
                merged[-1] = [above[0], replace(above[1], text=f"{above[1].text} – {span.text}")]
                continue
        merged.append(row)
    return merged


def _paragraph(span: Span, level: int) -> str:
    if level:
        return f"{'#' * level} {_escaped(span.text)}"
    if bullet := BULLET.match(span.text):
        return f"- {_escaped(span.text[bullet.end() :])}"
    return _escaped(span.text)


def _split_at_headers(rows: Iterable[Row]) -> list[list[Row]]:
    """Split rows into tables. A bold row of names after a plain row starts another."""
    tables: list[list[Row]] = []
    for row in rows:
        is_header = box(row).bold and not any(map(is_price, row))
        if not tables or (is_header and not box(tables[-1][-1]).bold):
            tables.append([])
        tables[-1].append(row)
    return tables


def _table(rows: list[Row]) -> str:
    """Return a Markdown table if the first row names three columns or more, or else a list."""
    header, *body = rows
    if body and len(header) > 2 and not any(map(_has_price, header)):
        columns = _columns(header, body)
        if all(len(row) <= len(columns) for row in body):
            lines = [_cells(row, columns) for row in rows]
            lines.insert(1, ["---"] * len(columns))
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join(
        f"- {_escaped(first.text.rstrip(':'))}: {', '.join(_escaped(cell.text) for cell in rest)}"
        for first, *rest in rows
    )


def _has_price(cell: Span) -> bool:
    """True for a price, but not for a plain number, which may be a year that names a column."""
    return is_price(cell) and not cell.text.isdigit()


def _columns(header: Row, body: list[Row]) -> Row:
    """Return the header's cells, after an empty one if the column of row names has none."""
    names = body[0][0]
    return (
        [names, *header] if names.right < header[0].left and len(body[0]) > len(header) else header
    )


def _cells(row: Row, columns: Row) -> list[str]:
    """Return a row's text for each column. With empty cells, a text goes to the nearest."""
    if len(row) == len(columns):
        return [_escaped(cell.text) for cell in row]
    cells = [""] * len(columns)
    for cell in row:
        gaps = [max(each.left - cell.right, cell.left - each.right) for each in columns]
        n = gaps.index(min(gaps))
        cells[n] = f"{cells[n]} {_escaped(cell.text)}".strip()
    return cells


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
