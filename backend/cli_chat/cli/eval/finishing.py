"""Handing over a finished run: to the terminal, to files, and as an exit code."""

from dataclasses import dataclass
from pathlib import Path

from cli_chat.cli.eval.summary import Line, summary_of
from cli_chat.cli.output import say, show, show_json, stdout
from cli_chat.cli.reports import write_report, write_reports
from cli_chat.cli.running import FELL_SHORT, report
from cli_chat.core.text import count, shorten
from cli_chat.evals.runs.run import Run


@dataclass(frozen=True, kw_only=True)
class Outputs:
    as_json: bool
    verbose: bool
    junit: Path | None
    baseline: Run | None
    html: Path | None
    markdown: Path | None


def finish(run: Run, outputs: Outputs) -> int:
    """When JSON is the result, the summary goes to standard error, so that a CI log has it."""
    as_json = outputs.as_json or not stdout().isatty()
    lines, comparison = list(summary_of(run, verbose=outputs.verbose)), None
    if outputs.baseline:
        from cli_chat.cli.eval.comparing import comparison_lines
        from cli_chat.evals.comparing.comparison import compare

        comparison = compare(outputs.baseline, run)
        lines += [Line(), *comparison_lines(comparison, verbose=outputs.verbose)]
    if as_json:
        show_json(run.to_data() | ({"comparison": comparison.to_data()} if comparison else {}))
    for line in lines:
        (say if as_json else show)(line.text, colour=line.colour)
    if outputs.junit:
        from cli_chat.evals.report.junit import junit_xml

        write_report(outputs.junit, junit_xml(run))
    write_reports(comparison or run, outputs.html, outputs.markdown)
    if run.errors:
        first = next(result for result in run.items if result.status == "error")
        return report(
            f"{count(run.errors, 'item')} could not be scored, such as {first.id}: "
            f"{shorten(' '.join(first.reasons), 400)}"
        )
    is_worse = comparison and comparison.verdict == "worse"
    return FELL_SHORT if run.shortfalls or is_worse else 0
