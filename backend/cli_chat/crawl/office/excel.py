"""Read an Excel workbook with openpyxl: each visible sheet as headings, tables and notes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from cli_chat.core.text import count, printable
from cli_chat.crawl.html.words import words
from cli_chat.text.cells import as_shown

_MAX_HEADING = 60
_ROWS_SAMPLED = 10
_DEFAULT_NAME = re.compile(r"(Sheet|Tabelle|Feuil(le)?|Hoja|Foglio|Blad|Planilha|Folha) ?\d*")

_YEAR = re.compile(r"20[1-4]\d")

_Place = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Cell:
    text: str
    is_number: bool
    is_bold: bool


@dataclass(frozen=True, slots=True)
class _Row:
    cells: dict[int, _Cell]
    """The cells that show something, by column."""
    after_gap: bool

    @property
    def is_one_cell(self) -> bool:
        return len({id(cell) for cell in self.cells.values()}) == 1  # a merged cell repeats

    @property
    def is_bold(self) -> bool:
        return all(cell.is_bold for cell in self.cells.values())


def extract_excel(content: bytes) -> dict[str, Any]:
    """Return the text as Markdown. A formula gives the result that was saved with it."""
    formulas = _formulas(content)
    book = openpyxl.load_workbook(BytesIO(content), data_only=True, keep_links=False)
    blocks: list[str] = []
    unsolved = 0
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        cells = _visible_cells(sheet)
        # A result that is an empty text has another type.
        blank = (at for at, cell in cells.items() if cell.value is None and cell.data_type == "n")
        unsolved += len(formulas[sheet.title].intersection(blank))
        if found := list(_blocks(_rows(sheet, cells))):
            is_named = not _DEFAULT_NAME.fullmatch(sheet.title)
            # An unnamed sheet must not stand under the heading of the one before it.
            blocks += [f"# {sheet.title}"] if is_named or blocks else []
            blocks += found
    gap = f"{count(unsolved, 'formula')} without a result. Open it in a spreadsheet, and save it"
    body = printable("\n\n".join(blocks))
    return {"title": "", "body": body, "gaps": [gap] if unsolved else []}


def _formulas(content: bytes) -> dict[str, set[_Place]]:
    """Return the places of each sheet's formulas."""
    places: dict[str, set[_Place]] = {}
    book: Any = openpyxl.load_workbook(BytesIO(content), read_only=True, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record them wrongly
        cells = (cell for row in sheet.rows for cell in row if cell.data_type == "f")
        places[sheet.title] = {(cell.row, cell.column) for cell in cells}
    return places


def _visible_cells(sheet: Any) -> dict[_Place, Any]:
    """Return the cells outside hidden rows and columns. Filtered and collapsed ones are hidden."""
    rows = {at for at, row in sheet.row_dimensions.items() if row.hidden or row.height == 0}
    hidden = (each for each in sheet.column_dimensions.values() if each.hidden or each.width == 0)
    columns = {at for each in hidden for at in range(each.min, each.max + 1)}
    # `iter_rows` would make every cell up to the furthest one that has a format.
    return {at: c for at, c in sheet._cells.items() if at[0] not in rows and at[1] not in columns}


def _rows(sheet: Any, cells: dict[_Place, Any]) -> list[_Row]:
    shown = {at: each for at, cell in cells.items() if (each := _read_cell(cell))}
    for merged in sheet.merged_cells.ranges:
        if first := shown.get((merged.min_row, merged.min_col)):
            shown.update({at: first for at in merged.cells if at in cells})
    rows: defaultdict[int, dict[int, _Cell]] = defaultdict(dict)
    for row, column in sorted(shown):
        rows[row][column] = shown[row, column]
    hidden = {at for at, row in sheet.row_dimensions.items() if row.hidden}
    return [_Row(row, at - 1 not in rows and at - 1 not in hidden) for at, row in rows.items()]


def _read_cell(cell: Any) -> _Cell | None:
    if cell.value is None or cell.data_type == "e":  # such as #N/A
        return None
    if not (text := " ".join(unescape(as_shown(cell.value, cell.number_format)).split())):
        return None
    read = _Cell(text, type(cell.value) in (int, float), bool(cell.font.b))
    return replace(read, text=words("en")["struck_out"].format(text)) if cell.font.strike else read


def _blocks(rows: list[_Row]) -> Iterator[str]:
    """Yield a sheet's blocks. A table that a title or a gap interrupts keeps its header."""
    header: _Row | None = None
    for run in _runs(rows):
        first = run[0]
        if first.is_one_cell:
            yield from _lone_cells(run, is_last=run[-1] is rows[-1])
            continue
        if _is_header(first, run[1:]):
            header, run = first, run[1:]
        elif header and not first.cells.keys() <= {min(first.cells), *header.cells}:
            header = None
        if run:
            yield _table(header, run) if header else "\n".join(map(_list_item, run))


def _runs(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Yield the rows in runs that are all of one cell, or all of several and without a gap."""
    run: list[_Row] = []
    for row in rows:
        if run and (row.is_one_cell != run[-1].is_one_cell or row.after_gap):
            yield run
            run = []
        run.append(row)
    yield from filter(None, [run])


def _lone_cells(run: list[_Row], *, is_last: bool) -> Iterator[str]:
    """Yield each as a paragraph, or as a heading if it is short and stands out."""
    for text, row in {next(iter(row.cells.values())).text: row for row in run}.items():
        is_title = len(text) <= _MAX_HEADING and not text.endswith((".", "!"))
        stands_out = row.is_bold or len(row.cells) > 1 or (row is run[0] and row.after_gap)
        if is_title and stands_out and not is_last:
            yield f"## {text}"
        else:
            yield re.sub(r"^(?=#|```|~~~)", r"\\", text)


def _is_header(row: _Row, below: list[_Row]) -> bool:
    """True if a row names its columns: it alone is bold, or it has words where they have values."""
    below = below[:_ROWS_SAMPLED]
    if row.is_bold and not (below and below[0].is_bold):
        return bool(below) or not any(cell.is_number for cell in row.cells.values())
    values = [cell.text for cell in row.cells.values() if cell.is_number or cell.text[0].isdigit()]
    if not all(map(_YEAR.fullmatch, values)):
        return False
    has_numbers = (
        2 * sum(at in each.cells and each.cells[at].is_number for each in below) > len(below)
        for at in row.cells
    )
    return len(row.cells) > 2 or any(has_numbers)


def _table(header: _Row, rows: list[_Row]) -> str:
    columns = sorted({at for row in rows for at in row.cells})
    texts = [
        [row.cells[at].text.replace("|", r"\|") if at in row.cells else "" for at in columns]
        for row in (header, *rows)
    ]
    lines = [texts[0], ["---"] * len(columns), *texts[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _list_item(row: _Row) -> str:
    name, *values = {id(cell): cell.text for cell in row.cells.values()}.values()
    return f"- {name.rstrip(': ')}: {'; '.join(values)}"
