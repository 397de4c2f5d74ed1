"""Render a report as one HTML file, with no script and no request."""

from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cli_chat.app.report import Report, wording
from cli_chat.core.text import count, printable, shorten

TEMPLATES = Path(__file__).with_name("templates")

_LABELS_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Chart:
    """Bars in two series, each as its value and its height in percent."""

    top: int
    labels: list[str]
    label_every: int
    bars: list[tuple[tuple[int, float], tuple[int, float]]]


def to_html(report: Report) -> str:
    style = (TEMPLATES / "report.css").read_text("utf-8")
    return environment().get_template("file.html").render(report=report, style=style)


def environment(*more: Path) -> Environment:
    """Return the report's templates, and those of further folders. All text is escaped."""
    templates = Environment(
        loader=FileSystemLoader([*more, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A visitor's direction overrides and control characters must not act on the page.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals.update(words=wording, chart=_chart)
    templates.filters.update(shorten=shorten, counted=count, whole="{:,}".format)
    return templates


def _chart(report: Report, first: str, second: str) -> Chart:
    pairs = [(getattr(step, first), getattr(step, second)) for step in report.steps]
    top = _round_up(max(map(max, pairs)))
    forms = {"hour": "%H:%M", "month": "%b %y"}
    form = forms.get(report.period.unit)
    labels = [f"{x.start:{form}}" if form else wording.day_text(x.start) for x in report.steps]
    bars = [((a, round(100 * a / top, 2)), (b, round(100 * b / top, 2))) for a, b in pairs]
    return Chart(top, labels, ceil(len(labels) / _LABELS_SHOWN), bars)


def _round_up(highest: int) -> int:
    """Return the top of an axis: a round number whose half is whole."""
    scale: int = 10 ** floor(log10(max(highest, 1)))
    tops = (round(scale * each) for each in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10))
    return next(top for top in tops if top >= highest and top % 2 == 0)
