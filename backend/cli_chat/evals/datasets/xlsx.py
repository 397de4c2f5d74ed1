"""Read an .xlsx workbook's cells as the text that Excel shows."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from cli_chat.core import limits
from cli_chat.core.errors import FileError
from cli_chat.text.cells import as_shown


def read_sheets(path: Path) -> list[tuple[str, list[list[str]]]]:
    """Return each visible sheet's title and rows."""
    try:
        with ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        if size > limits.TABLE_BYTES:
            raise FileError(f"{path} unpacks to over {limits.TABLE_BYTES:,} bytes. Split it.")
        sheets = _read_cells(path, formulas=True)
        if any(cell.data_type == "f" for cell in _cells(sheets)):
            formulas, sheets = sheets, _read_cells(path, formulas=False)
            for formula, cell in zip(_cells(formulas), _cells(sheets), strict=True):
                # A program wrote it, and nothing worked it out. An empty text has another type.
                if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                    raise FileError(
                        f"{path}: the formula in {formula.coordinate} has no result. "
                        "Open the file in a spreadsheet, and save it."
                    )
        return [
            (title, [[as_shown(cell.value, cell.number_format) for cell in row] for row in rows])
            for title, rows in sheets
        ]
    except (BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise FileError(f"{path} is no workbook that can be read. Save it again.") from error


def _read_cells(path: Path, *, formulas: bool) -> list[tuple[str, list[Any]]]:
    """Return each visible sheet's cells, with their formulas or else their results."""
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),  # of styles and charts that it skips
        closing(openpyxl.load_workbook(path, read_only=True, data_only=not formulas)) as book,
    ):
        sheets: list[Any] = [s for s in book.worksheets if s.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record them wrongly
        return [(sheet.title, list(sheet.rows)) for sheet in sheets]


def _cells(sheets: list[tuple[str, list[Any]]]) -> Iterator[Any]:
    return (cell for _, rows in sheets for row in rows for cell in row)
