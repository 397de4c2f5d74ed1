"""cli-eval: start a run, show its progress, and choose the exit code."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cli_chat.app.evaluate import (
    NEW_SYSTEM,
    RunEnded,
    RunEvent,
    RunOptions,
    RunPublished,
    RunStarted,
    run_evaluation,
)
from cli_chat.chat.service import Service
from cli_chat.cli.command import FELL_SHORT, report
from cli_chat.cli.eval.broken import Line, print_lines
from cli_chat.cli.eval.summary import comparison_lines, run_row, summary_of
from cli_chat.cli.output import StatusLine, say, show_json, show_table, stdout, warn
from cli_chat.cli.reports import write_report, write_reports
from cli_chat.cli.service import debug_logging, hosted_service, open_cassette
from cli_chat.core.errors import UsageError
from cli_chat.core.events import Notice, Progress
from cli_chat.core.settings import Settings
from cli_chat.core.text import count, shorten
from cli_chat.core.workspace import Workspace
from cli_chat.evals.report.junit import junit_xml
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import Run


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """How a finished run is shown."""

    as_json: bool
    verbose: bool
    junit: Path | None
    baseline: Run | None
    html: Path | None
    markdown: Path | None


def run_command(given: dict[str, Any]) -> int:
    """Run cli-eval with its parsed options, and return the exit code."""
    outputs = Outputs(**{each.name: given[each.name] for each in fields(Outputs)})
    setup = _setup_from(given)

    @contextmanager
    def open_service(settings: Settings, cassette: Any) -> Iterator[Service]:
        logging = debug_logging(settings) if given["debug"] else nullcontext()
        with logging, hosted_service(settings, cassette) as service:
            yield service

    with (
        open_cassette(given["cassette"], given["record"]) as cassette,
        closing(RunProgress()) as progress,
    ):
        options = RunOptions(
            setup=setup,
            resume=given["resume"],
            trace=given["trace"] and given["trace"] == "yes",
            concurrency=given["concurrency"],
            context=given["context"],
            permissions=given["permissions"],
            cassette=cassette,
            baseline=outputs.baseline,
            update_lock=given["update_lock"],
            accept_regressions=given["accept_regressions"],
        )
        run = run_evaluation(Workspace.find(), options, progress.handle, open_service)
    return show_run(run, outputs)


def _setup_from(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `Setup` that the command line sets."""
    if not given["dataset"] and given["resume"] is None:
        raise UsageError("There is no dataset to run. Add --dataset NAME_OR_FILE.")
    setup: dict[str, Any] = {each.name: given.get(each.name) for each in fields(Setup)}
    if given["lock"] == "":
        raise UsageError("--lock is empty. Name the lock file.")
    datasets = list(dict.fromkeys(given["dataset"]))
    setup["dataset"], setup["more_datasets"] = (
        (datasets[0], datasets[1:]) if datasets else (None, None)
    )
    if system := given["agentic_system"]:
        if setup["features"].get(NEW_SYSTEM) == (system != "new"):
            raise UsageError(f"--agentic-system and --feature {NEW_SYSTEM} disagree. Give one.")
        setup["features"] = setup["features"] | {NEW_SYSTEM: system == "new"}
    setup |= {name: setup[name] or None for name in ("features", "local_prompt", "grounded")}
    return {name: value for name, value in setup.items() if value is not None}


def show_run(run: Run, outputs: Outputs) -> int:
    """Print a run, write its reports, and return the exit code.

    When JSON is the result, the summary goes to standard error, so that a CI log has it.
    """
    as_json = outputs.as_json or not stdout().isatty()
    lines, comparison = list(summary_of(run, verbose=outputs.verbose)), None
    if outputs.baseline:
        from cli_chat.evals.runs.comparison import compare  # loads numpy

        comparison = compare(outputs.baseline, run, is_baseline_check=True)
        lines += [Line(), *comparison_lines(comparison, verbose=outputs.verbose)]
    if as_json:
        show_json(run.to_data() | ({"comparison": comparison.to_data()} if comparison else {}))
    print_lines(lines, aside=as_json)
    if outputs.junit:
        write_report(outputs.junit, junit_xml(run))
    write_reports(comparison or run, outputs.html, outputs.markdown)
    if run.errors:
        first = next(result for result in run.items if result.status == "error")
        return report(
            f"{count(run.errors, 'item')} could not be scored, such as {first.id}: "
            f"{shorten(' '.join(first.reasons), 400)}"
        )
    is_accepted = run.lock and run.lock.updated
    is_worse = comparison and comparison.verdict == "worse" and not is_accepted
    return FELL_SHORT if is_worse or not run.passed else 0


def show_runs(runs: Iterable[Run], *, as_json: bool) -> None:
    """List the runs. Only one is in memory at a time, since each has all its turns."""
    if as_json:
        show_json([run.to_data(items=False) for run in runs])
    elif rows := [run_row(run) for run in runs]:
        show_table([("RUN", "RESULT", "PASSED", "TYPE", "DATASET", "MODEL", "SITES"), *rows])
    else:
        say("There is no run yet. Make one with cli-eval --dataset FILE.", dim=True)


class RunProgress:
    """A progress bar on standard error, and each notice once, however many items bring it."""

    def __init__(self) -> None:
        self._run: Run | None = None
        self._statuses: Counter[str] = Counter()
        self._notices: set[str] = set()
        self._line = StatusLine()

    def handle(self, event: RunEvent) -> None:
        match event:
            case RunStarted(run, resumed, to_judge):
                self._run, self._statuses = run, Counter(result.status for result in run.items)
                self._line.clear()
                if resumed:
                    done = f"{len(run.items):,} of {run.planned:,} are done"
                    say(f"Resuming the run {run.run_id}: {done}.")
                if to_judge:
                    say(
                        f"{run.setup.judge} will judge each reply that is not the expected one, in "
                        f"up to {count(to_judge, 'test')}. --judge none turns that off."
                    )
                self._draw(run.planned)
            case Result(status=status) if self._run:
                self._statuses[status] += 1
                self._draw(self._run.planned)
            case RunEnded():
                self._run = None
            case RunPublished(url):
                self._line.clear()
                say(f"Experiment: {url}")
            case Progress(text, done_so_far, total):
                self._line.update(text, done_so_far, total)
            case Notice(text) if text not in self._notices:
                self._notices.add(text)
                self._line.clear()
                warn(text)

    def close(self) -> None:
        self._line.clear()
        if self._run:
            say(f"Stopped. To finish the run: cli-eval --resume {self._run.run_id}")

    def _draw(self, planned: int) -> None:
        """Redraw the bar, or in a log write a line for each tenth of a long run."""
        done, failed, errors = (
            self._statuses.total(),
            self._statuses["fail"],
            self._statuses["error"],
        )
        trouble = [f"{failed:,} failed"] * bool(failed) + [count(errors, "error")] * bool(errors)
        text = f"Evaluating ({', '.join(trouble)})" if trouble else "Evaluating"
        if sys.stderr.isatty():
            self._line.update(text, done, planned)
        elif done % max(planned // 10, 10) == 0:
            self._line.update(f"{text}: {done:,}/{planned:,}")


def compare_command(
    run_a: Run,
    run_b: Run,
    *,
    verbose: bool,
    as_json: bool,
    html: Path | None,
    markdown: Path | None,
) -> int:
    from cli_chat.evals.runs.comparison import compare  # loads numpy

    comparison = compare(run_a, run_b)
    if as_json:
        show_json(comparison.to_data())
    else:
        print_lines(comparison_lines(comparison, verbose=verbose))
    write_reports(comparison, html, markdown)
    return FELL_SHORT if comparison.verdict == "worse" else 0
