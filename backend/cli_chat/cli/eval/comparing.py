"""A comparison for people: the items that flipped, the metrics, and last the verdict."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from cli_chat.cli.eval.summary import Line
from cli_chat.cli.output import aligned, show, show_json
from cli_chat.cli.reports import write_reports
from cli_chat.cli.running import FELL_SHORT
from cli_chat.core.text import shorten
from cli_chat.evals.comparing.comparison import Comparison, compare
from cli_chat.evals.report.content import Report, figure_lines, metric_table
from cli_chat.evals.report.of_comparison import comparison_report
from cli_chat.evals.runs.run import Run

_FLIPS_SHOWN = 10
_WIDTH = 100
_COLOURS = {"good": "green", "bad": "red", "unsure": "yellow"}


def compare_runs(
    run_a: Run,
    run_b: Run,
    *,
    verbose: bool,
    as_json: bool,
    html: Path | None,
    markdown: Path | None,
) -> int:
    comparison = compare(run_a, run_b)
    if as_json:
        show_json(comparison.to_data())
    else:
        for line in comparison_lines(comparison, verbose=verbose):
            show(line.text, colour=line.colour)
    write_reports(comparison, html, markdown)
    return FELL_SHORT if comparison.verdict == "worse" else 0


def comparison_lines(comparison: Comparison, *, verbose: bool) -> Iterator[Line]:
    report = comparison_report(comparison)
    yield from map(Line, [*aligned(report.contenders), ""])
    yield from _flips(report, verbose)
    table = aligned(metric_table(report.metrics, report.columns))
    for text, tone in zip(table, ["", *(each.tone for each in report.metrics)], strict=True):
        yield Line(text, _COLOURS.get(tone))
    yield from map(Line, ["", *figure_lines(report), ""])
    yield from (Line(note, "yellow") for note in report.notes)
    yield Line(f"{report.verdict}.", _COLOURS[report.tone])
    yield Line(textwrap.fill(report.explanation, _WIDTH, break_on_hyphens=False))


def _flips(report: Report, verbose: bool) -> Iterator[Line]:
    for group in ("worse", "better"):
        rows = [row for row in report.notable if row.group == group]
        shown = rows if verbose else rows[:_FLIPS_SHOWN]
        for row in shown:
            title = f"{group.upper()} {row.id}: {row.query}"
            yield Line(title if verbose else shorten(title, _WIDTH), _COLOURS[row.tone])
            why = f"{' → '.join(side.outcome for side in row.sides)}; {row.remark}"
            yield Line(f"  {why if verbose else shorten(why, 2 * _WIDTH)}")
        if hidden := len(rows) - len(shown):
            yield Line(f"And {hidden:,} more that got {group}. --verbose shows them all.")
        if rows:
            yield Line()
