"""The reports that runs, comparisons and replays write to files, and their options."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cli_chat.cli.output import say
from cli_chat.core.files import PRIVATE_FILE

if TYPE_CHECKING:
    from cli_chat.evals.report.content import Report
    from cli_chat.evals.runs.comparison import Comparison
    from cli_chat.evals.runs.differences import Replayed
    from cli_chat.evals.runs.run import Run

_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")


def _spare_data(context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse a report path that names data, as when its own file name was forgotten."""
    if path and path.suffix.lower() in _DATA_SUFFIXES:
        raise click.BadParameter(f"{path} is named like a run or a dataset. Choose another name.")
    if path and path in map(context.params.get, ("html", "markdown", "junit")):
        raise click.BadParameter(f"the other report goes to {path} too. Choose another name.")
    return path


_FILE = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)

html = click.option(
    "--html", type=_FILE, callback=_spare_data, help="Write a report as one self-contained page."
)
markdown = click.option(
    "--markdown", type=_FILE, callback=_spare_data, help="Write a summary for a pull request."
)
junit = click.option(
    "--junit", type=_FILE, callback=_spare_data, help="Write the results as JUnit XML."
)


def write_reports(
    subject: "Run | Comparison | Sequence[Replayed]", html: Path | None, markdown: Path | None
) -> None:
    """Write the reports that were asked for."""
    if not (html or markdown):
        return
    from cli_chat.evals.report.html import to_html
    from cli_chat.evals.report.markdown import to_markdown

    report = _report_on(subject)
    for path, render in ((html, to_html), (markdown, to_markdown)):
        if path:
            write_report(path, render(report))


def write_report(path: Path, text: str) -> None:
    """Write a report in place, since it may be a pipe or a file that CI holds open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(PRIVATE_FILE)
    path.write_text(text, encoding="utf-8", errors="replace", newline="\n")
    say(f"Report: {path}", dim=True)


def _report_on(subject: "Run | Comparison | Sequence[Replayed]") -> "Report":
    from cli_chat.evals.report import comparison, replay, run
    from cli_chat.evals.runs.run import Run

    if isinstance(subject, Sequence):
        return replay.replay_report(subject)
    if isinstance(subject, Run):
        return run.run_report(subject)
    return comparison.comparison_report(subject)
