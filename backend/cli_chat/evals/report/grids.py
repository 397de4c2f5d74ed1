"""A report's matrices, counted and laid out for the page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cli_chat.evals.report.content import Matrix, Place

_LABELS_SHOWN = 16
_SHADES = 4


@dataclass(frozen=True, slots=True)
class Cell:
    count: int
    key: str
    tone: str
    shade: int


@dataclass(frozen=True, slots=True)
class Grid:
    matrix: Matrix
    columns: list[str]
    rows: dict[str, list[Cell]]
    labels_left_out: int


def grids_of(matrices: Sequence[Matrix], cells: Sequence[Sequence[Place]]) -> list[Grid]:
    """Of the matrices that any row is counted in."""
    grids = []
    for matrix in matrices:
        pairs = [place[1:] for places in cells for place in places if place[0] == matrix.title]
        spelling = {label.casefold(): label for pair in reversed(pairs) for label in reversed(pair)}
        if counts := Counter((spelling[a.casefold()], spelling[b.casefold()]) for a, b in pairs):
            grids.append(_grid(matrix, counts))
    return grids


def cell_key(matrix: str, row: str, column: str) -> str:
    return f"{matrix}: {row.casefold()} → {column.casefold()}"


def _grid(matrix: Matrix, counts: Counter[tuple[str, str]]) -> Grid:
    """Of many labels, it keeps those of the commonest mistakes."""
    totals: Counter[str] = Counter()
    for (row, _), amount in counts.items():
        totals[row] += amount
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    every = list(dict.fromkeys(label for pair in mistakes_first for label in pair))
    labels = sorted(every[:_LABELS_SHOWN], key=lambda x: (x.startswith("("), x.casefold()))

    def cell(row: str, column: str) -> Cell:
        amount = counts[row, column]
        tone = "agrees" if row == column else matrix.tones.get(column, "unsure")
        shade = ceil(_SHADES * amount / totals[row])
        return Cell(amount, cell_key(matrix.title, row, column), tone, shade)

    rows = {row: [cell(row, column) for column in labels] for row in labels if totals[row]}
    return Grid(matrix, labels, rows, len(every) - len(labels))
