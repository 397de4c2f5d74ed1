"""A report as one self-contained HTML page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cli_chat import __version__
from cli_chat.evals.report import content
from cli_chat.evals.report.content import Metric, Report
from cli_chat.evals.report.grids import grids_of
from cli_chat.evals.report.page_data import page_data

_TEMPLATES = Path(__file__).with_name("templates")
_AXIS_ENDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)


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
    cells = [list(row.cells()) for row in report.rows]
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
        grids=grids_of(report.matrices, cells),
        groups=Counter((row.group, row.tone) for row in report.rows),
        data=page_data(report.rows, cells),
    )


def _hash(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _axis_end(metrics: Sequence[Metric]) -> float:
    """Of the chart of changes, which has zero in its middle."""
    reach = max((max(-m.change.low, m.change.high) for m in metrics if m.change), default=0)
    return next(end for end in _AXIS_ENDS if end >= reach)
