"""A report as one self-contained HTML page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cli_chat import __version__
from cli_chat.evals.report import content
from cli_chat.evals.report.content import Matrix, Metric, Report
from cli_chat.evals.report.page_data import cell_key, page_data

_TEMPLATES = Path(__file__).with_name("templates")
_LABELS_SHOWN = 16
_SHADES = 4
_AXIS_ENDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)


@dataclass(frozen=True, slots=True)
class _Cell:
    count: int
    key: str
    agrees: bool
    shade: int


@dataclass(frozen=True, slots=True)
class _Grid:
    matrix: Matrix
    columns: list[str]
    rows: dict[str, list[_Cell]]
    labels_left_out: int


def to_html(report: Report) -> str:
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(level=content.level, signed=content.signed, p=content.p_text)
    return environment.get_template("page.html").render(
        report=report,
        version=__version__,
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
        axis_end=_axis_end(report.metrics),
        grids=[_grid(matrix) for matrix in report.matrices if matrix.counts],
        groups=Counter((row.group, row.tone) for row in report.rows),
        data=page_data(report.rows),
    )


def _hash(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _axis_end(metrics: Sequence[Metric]) -> float:
    """Of the chart of changes, which has zero in its middle."""
    reach = max((max(-m.change.low, m.change.high) for m in metrics if m.change), default=0)
    return next(end for end in _AXIS_ENDS if end >= reach)


def _grid(matrix: Matrix) -> _Grid:
    """Of many labels, it keeps those that were confused most."""
    totals: Counter[str] = Counter()
    trouble: Counter[str] = Counter()
    for (row, column), amount in matrix.counts.items():
        totals[row] += amount
        for label in (row, column):
            trouble[label] += amount * (row != column)
    kept = sorted(sorted(trouble), key=trouble.__getitem__, reverse=True)[:_LABELS_SHOWN]
    labels = sorted(kept, key=lambda label: (label.startswith("("), label.casefold()))

    def cell(row: str, column: str) -> _Cell:
        amount = matrix.counts[row, column]
        shade = -(-_SHADES * amount // totals[row])
        return _Cell(amount, cell_key(matrix.title, row, column), row == column, shade)

    rows = {row: [cell(row, column) for column in labels] for row in labels if totals[row]}
    return _Grid(matrix, labels, rows, len(trouble) - len(labels))
