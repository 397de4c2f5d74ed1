"""From the words of a PDF's page to paragraphs and rows, in reading order.

Gaps are in ems: multiples of the font's size.
"""

import re
from dataclasses import dataclass, replace

from cli_chat.text.money import CURRENCY, SYMBOLS
from cli_chat.text.numbers import NUMBER

MAX_LINE_GAP = 0.7
MAX_CELL_LINES = 6

_PRICE = re.compile(rf"[-+]?(?:{CURRENCY} ?)?{NUMBER}[.,]? ?(?:[-–]|{CURRENCY})?(?: ?/.*)?")

MAX_GAP_IN_COLUMN = 2.5
MIN_PROSE_WORDS = 4

MAX_WORD_GAP = 1.0
MAX_UNTYPED_GAP = 0.3
MAX_MARKER_GAP = 3.0

BULLET = re.compile(r"[•◦▪■●○‣·*–-] +")
NUMBERED = re.compile(r"\d{1,2}[.)] ")

_SECTION_NUMBER = re.compile(r"\d{1,2}(\.\d{1,2})*\.?")
_LEADER = re.compile(r"[._·…]{4,}|…{2,}|(?: ?[.·] ){3,}\.?")


@dataclass(frozen=True, slots=True)
class Span:
    """A word, a line or a paragraph, with its box."""

    text: str
    left: float
    right: float
    top: float
    bottom: float
    size: float
    bold: bool
    lines: int = 1
    untyped_gap: bool = False
    """No space was typed before this word, on a page whose other words have one."""

    def joined(self, other: "Span", text: str, lines: int = 1) -> "Span":
        return Span(
            text,
            min(self.left, other.left),
            max(self.right, other.right),
            min(self.top, other.top),
            max(self.bottom, other.bottom),
            self.size if len(self.text) >= len(other.text) else other.size,
            self.bold and other.bold,
            lines,
        )

    def is_level_with(self, other: "Span") -> bool:
        overlap = min(self.bottom, other.bottom) - max(self.top, other.top)
        return overlap > 0.4 * min(self.bottom - self.top, other.bottom - other.top)

    def shares_column_with(self, other: "Span") -> bool:
        return self.left < other.right and other.left < self.right

    def is_above(self, other: "Span") -> bool:
        return self.bottom - self.size / 2 <= other.top

    def is_just_above(self, other: "Span") -> bool:
        gap = (other.top - self.bottom) / min(self.size, other.size)
        return -0.6 < gap < MAX_LINE_GAP and self.shares_column_with(other)


Row = list[Span]
"""The cells of a table's or a price list's row, or one paragraph."""


def is_price(span: Span) -> bool:
    return _PRICE.fullmatch(span.text) is not None


def box(row: Row) -> Span:
    whole = row[0]
    for cell in row[1:]:
        whole = whole.joined(cell, whole.text)
    return whole


def with_prices_in_place(lines: list[Span]) -> list[Span]:
    """Move each price after the text on its left. Designers draw prices in a frame apart."""
    moved: dict[int, int] = {}
    prices = {n for n, line in enumerate(lines) if is_price(line)}
    for n in sorted(prices, key=lambda n: lines[n].left):
        price = lines[n]
        on_left = [
            m
            for m, line in enumerate(lines)
            if m != n and line.right <= price.left + 1 and line.is_level_with(price)
        ]
        if not on_left:
            continue
        nearest = max(on_left, key=lambda m: lines[m].right)
        in_frame = any(m in prices and lines[m].shares_column_with(price) for m in (n - 1, n + 1))
        if in_frame or nearest in moved or not 0 < n - nearest <= MAX_CELL_LINES:
            moved[n] = moved.get(nearest, nearest)

    def position(n: int) -> tuple[int, bool, float]:
        return moved.get(n, n), n in moved, lines[n].left

    return [lines[n] for n in sorted(range(len(lines)), key=position)]


def by_column(lines: list[Span]) -> list[Span]:
    """Return the lines column by column, where two columns were drawn across the page."""
    bands: list[Row] = []
    for line in lines:
        if bands and bands[-1][-1].is_level_with(line) and bands[-1][-1].right <= line.left:
            bands[-1].append(line)
        else:
            bands.append([line])

    ordered: list[Span] = []
    start = 0
    while start < len(bands):
        end, gutter = _columns_from(bands, start)
        section = [line for band in bands[start:end] for line in band]
        ordered += sorted(section, key=lambda line: line.right > gutter)
        start = end
    return ordered


def _columns_from(bands: list[Row], start: int) -> tuple[int, float]:
    """Return where the bands that share the first one's gap end, and its x (0 for a table)."""
    first = bands[start]
    if len(first) not in (2, 4):
        return start + 1, 0
    gutter = first[len(first) // 2].left - first[0].size / 2
    end = start + 1
    while end < len(bands) and not any(line.left < gutter < line.right for line in bands[end]):
        above, band = box(bands[end - 1]), box(bands[end])
        if not 0 < band.top - above.top < (1 + MAX_GAP_IN_COLUMN) * above.size:
            break
        end += 1
    full = [band for band in bands[start:end] if band[0].left < gutter < band[-1].right]
    signs = sum(map(_is_two_columns, full))
    # Four different names head the columns of one table.
    is_header = len({line.text for line in first if not is_price(line)}) == 4
    return (end, gutter if signs >= max(2, len(full) / 2) and not is_header else 0)


def _is_two_columns(band: Row) -> bool:
    """True for two dishes with their prices, or two lines from the middle of sentences."""
    if len(band) == 2:
        is_long = all(len(line.text.split()) >= MIN_PROSE_WORDS for line in band)
        return is_long and band[0].text[0].islower()
    return [is_price(line) for line in band] == [False, True, False, True]


def in_reading_order(rows: list[Row]) -> list[Row]:
    """Return the rows, with each that was drawn late before the first one under it."""
    placed: list[tuple[Span, Row]] = []
    for row in _with_footer_last(rows):
        whole, position = box(row), len(placed)
        for n, (other, _) in reversed(list(enumerate(placed))):
            if other.shares_column_with(whole):
                if not whole.is_above(other):
                    break
                position = n
        placed.insert(position, (whole, row))
    return [row for _, row in placed]


def _with_footer_last(rows: list[Row]) -> list[Row]:
    """Move the lowest row to the end, since templates draw a page's footer first."""
    *others, lowest = sorted(rows, key=lambda row: box(row).top) or [[]]
    if others and all(box(row).is_above(box(lowest)) for row in others):
        return [*(row for row in rows if row is not lowest), lowest]
    return rows


def page_rows(words: list[Span]) -> list[Row]:
    return in_reading_order(_rows(by_column(with_prices_in_place(_lines(words)))))


def _lines(words: list[Span]) -> list[Span]:
    """Join words into lines. A wide gap or a dotted leader ends one, as it ends a cell."""
    lines: list[Span] = []
    for word in words:
        last = lines[-1] if lines else None
        if last and last.is_level_with(word) and _follows(last, word):
            lines[-1] = last.joined(word, f"{last.text} {word.text}")
        else:
            lines.append(word)
    return [part for line in lines for part in _split_at_leaders(line)]


def _follows(line: Span, word: Span) -> bool:
    gap = max(word.left - line.right, line.left - word.right)  # either may be right-to-left text
    is_marker = BULLET.fullmatch(f"{line.text} ") or NUMBERED.fullmatch(f"{line.text} ")
    is_section = line.bold and word.bold and _SECTION_NUMBER.fullmatch(line.text)
    if is_marker or (is_section and word.text.isalpha()):
        limit = MAX_MARKER_GAP
    else:
        limit = MAX_UNTYPED_GAP if word.untyped_gap else MAX_WORD_GAP
    return gap < limit * max(line.size, word.size)


def _split_at_leaders(line: Span) -> list[Span]:
    if not _LEADER.search(line.text):
        return [line]
    texts = [text for part in _LEADER.split(line.text) if (text := part.strip(" ."))]
    width = (line.right - line.left) / (len(texts) or 1)
    return [
        replace(line, text=text, left=line.left + n * width, right=line.left + (n + 1) * width)
        for n, text in enumerate(texts)
    ]


def _rows(lines: list[Span]) -> list[Row]:
    margins: dict[int, float] = {}
    for line in lines:
        margins[round(line.left)] = max(line.right, margins.get(round(line.left), line.right))

    rows: list[Row] = []
    previous = None
    for line in lines:
        if previous and _continues(rows[-1], previous, line, margins[round(previous.left)]):
            rows[-1][-1] = _stacked(rows[-1][-1], line)
        elif taken := _rows_on_left(rows, line):
            cells = rows[-taken]
            for [below] in rows[len(rows) - taken + 1 :]:
                cells[-1] = _stacked(cells[-1], below)
            rows[-taken:] = [[*cells, line]]
        else:
            rows.append([line])
        previous = line
    return rows


def _continues(row: Row, previous: Span, line: Span, margin: float) -> bool:
    """True if a line goes on with the row's last cell, or with the paragraph."""
    if not previous.is_just_above(line):
        return False
    if len(row) > 1:
        return line.left >= row[-2].right
    if abs(previous.size - line.size) > 0.5 or previous.bold != line.bold:
        return False
    if BULLET.match(line.text) or NUMBERED.match(line.text):
        return False
    # Prose breaks only where the next word does not fit. A list's lines are short, or priced.
    next_word = line.size * 0.6 * (len(line.text.partition(" ")[0]) + 1)
    is_full = (
        previous.right + next_word > margin and previous.right - previous.left > 18 * line.size
    )
    ends_entry = re.search(rf"[\d{SYMBOLS}:]$", previous.text)
    return line.text[0].islower() or (is_full and not ends_entry)


def _rows_on_left(rows: list[Row], line: Span) -> int:
    """Return how many of the last rows make up the cells on a line's left."""
    if not rows or _starts_column(rows[-1], line):
        return 0
    lines = 0
    for taken, row in enumerate(reversed(rows[-MAX_CELL_LINES:]), start=1):
        whole = box(row)
        lines += row[-1].lines
        if whole.right > line.left + 1 or whole.bottom <= line.top or lines > MAX_CELL_LINES:
            break
        if whole.is_level_with(line):
            return taken if taken == 1 or len(row) == 1 else 0
        if len(row) > 1:
            break
    return 1 if _starts_tall_cell(rows, line) else 0


def _starts_column(before: Row, line: Span) -> bool:
    """True for a heading beside smaller text, or prose beside prose: neither is a cell."""
    if len(before) > 1 or is_price(line):
        return False
    [text] = before
    is_heading = line.size > text.size + 1 and not text.is_level_with(line)
    is_prose = text.lines > 1 and text.text.endswith(".") and len(line.text.split()) > 4
    return is_heading or is_prose


def _starts_tall_cell(rows: list[Row], line: Span) -> bool:
    """True if a line opens a tall cell, which starts above the centred cells on its left."""
    last = box(rows[-1])
    ceiling = box(rows[-2]).bottom if len(rows) > 1 else line.top
    is_near = 0 < last.top - line.top < line.size * MAX_CELL_LINES
    is_beside = last.right <= line.left + 1 and abs(last.size - line.size) < 1
    return is_near and is_beside and ceiling <= line.top + line.size / 4


def _stacked(upper: Span, lower: Span) -> Span:
    if re.search(r"[^\W\d][-\xad]$", upper.text):  # a word that was broken at the line's end
        text = (upper.text[:-1] if lower.text[0].islower() else upper.text) + lower.text
    else:
        text = f"{upper.text} {lower.text}"
    return upper.joined(lower, text, upper.lines + lower.lines)
