"""A run or a comparison as text: the failed items, the metrics, then the verdict."""

import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cli_chat.cli.output import aligned
from cli_chat.core.text import count, shorten
from cli_chat.evals.datasets.item import EXPECTED_FIELD
from cli_chat.evals.report.content import Report, figure_lines, metric_table
from cli_chat.evals.runs.lock import KNOWN_FAILURE, LockResult
from cli_chat.evals.runs.metrics import confusion
from cli_chat.evals.runs.provenance import describe_sites
from cli_chat.evals.runs.results import Result, Setup, spell
from cli_chat.evals.runs.run import Run

if TYPE_CHECKING:
    from cli_chat.evals.runs.comparison import Comparison

_FAILURES_SHOWN = 10
_CHARACTERS_SHOWN = 300
_CONFUSIONS_SHOWN = 15
_COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}
_REPEATED_OPTIONS = {
    name: "--env" if name == "environment" else f"--{name.replace('_', '-')}"
    for name in ("type", "site", "model", "judge", "bot", "environment", "local_prompt", "item",
                 "sample_size", "seed", "repeat", "lock")
}  # fmt: skip
_MEANINGS = {
    "pass_rate": "items that pass",
    "similarity": "expected words in the answer; no --judge",
    "checks": "items that meet their checks",
}
_FLIPS_SHOWN = 10
_WIDTH = 100
_TONE_COLOURS = {"good": "green", "bad": "red", "unsure": "yellow"}


class StyledLine(NamedTuple):
    text: str = ""
    colour: str | None = None


def summary_of(run: Run, *, verbose: bool) -> Iterator[StyledLine]:
    width = min(max(shutil.get_terminal_size((100, 0)).columns, 40), 120)
    yield from _items(run, verbose, width)
    if run.setup.type == "intent-classifier" and run.items:
        yield from map(StyledLine, [*_confusion_table(run.items, width), ""])
    yield from _metrics(run)
    yield from _threshold_advice(run)
    if run.lock:
        yield from _lock_lines(run, run.lock, verbose)
    yield from _verdict(run)


def run_row(run: Run) -> tuple[str, ...]:
    """A line of `cli-eval runs`."""
    result = "passed" if run.passed else "broken" if run.errors else "failed"
    passed = sum(each.status == "pass" for each in run.items)
    return (
        run.run_id,
        result if run.complete else "unfinished",
        f"{passed:,}/{run.planned:,}",
        run.setup.type,
        run.setup.dataset_names + _shard(run),
        run.setup.bot or run.setup.model,
        describe_sites(run.sites),
    )


def _items(run: Run, verbose: bool, width: int) -> Iterator[StyledLine]:
    labels = run.lock.labels if run.lock else {}
    news = [each for each in run.items if labels.get(each.id) != KNOWN_FAILURE]
    results = run.items if verbose else _worth_showing(news)
    field = EXPECTED_FIELD[run.setup.type]
    for result in results:
        repeat = f" #{result.repeat}" if run.setup.repeat > 1 else ""
        label = (
            f" ({labels[result.id]})" if result.status == "fail" and labels.get(result.id) else ""
        )
        title = f"{result.status.upper()}{label} {result.id}{repeat}: {result.query}"
        yield StyledLine(title if verbose else shorten(title, width), _COLOURS[result.status])
        outputs = {"expected": result.expected_output, "actual": result.actual_output}
        rows = [(side, spell(each[field])) for side, each in outputs.items() if field in each]
        if not verbose:
            rows = [(side, shorten(text, _CHARACTERS_SHOWN)) for side, text in rows]
        if field == "response" or result.status == "error":
            rows += [("why", " ".join(result.reasons))] if result.reasons else []
        for label, text in rows:
            lines = textwrap.wrap(" ".join(text.split()), width - 12)
            yield StyledLine(f"  {label:10}" + f"\n{'':12}".join(lines))
        yield StyledLine()
    hidden = {each.id for each in news if each.status != "pass"} - {r.id for r in results}
    if hidden:
        yield from map(StyledLine, [f"And {len(hidden):,} more. --verbose shows them all.", ""])


def _worth_showing(results: Sequence[Result]) -> list[Result]:
    """Errors first, one for each cause; then one failure for each item."""
    errors: dict[str, Result] = {}
    failures: dict[str, Result] = {}
    for result in results:
        if result.status == "error":
            errors.setdefault(" ".join(result.reasons), result)
        elif result.status == "fail":
            failures.setdefault(result.id, result)
    return [*errors.values(), *failures.values()][:_FAILURES_SHOWN]


def _confusion_table(results: Sequence[Result], width: int) -> list[str]:
    """A grid if it fits, else the commonest mistakes."""
    counts = confusion(results)
    rows = sorted({expected for expected, _ in counts})
    columns = [*rows, *sorted({actual for _, actual in counts} - {*rows})]
    corner = "expected \\ actual"
    if max(map(len, [corner, *rows])) + sum(max(len(name), 5) + 2 for name in columns) <= width:
        grid = [[row, *(counts[row, column] or "." for column in columns)] for row in rows]
        return aligned([[corner, *columns], *grid])
    mistakes = Counter({pair: times for pair, times in counts.items() if pair[0] != pair[1]})
    commonest = [[*pair, times] for pair, times in mistakes.most_common(_CONFUSIONS_SHOWN)]
    if not commonest:
        return ["No intent was mistaken for another."]
    return aligned([["expected", "mistaken for", "times"], *commonest])


def _metrics(run: Run) -> Iterator[StyledLine]:
    marks = {name: f"needs {mark:g}" for name, mark in run.thresholds.items()}
    rows = [
        [name, f"{value:.3f}", marks.get(name, ""), _MEANINGS.get(name, "")]
        for name, value in run.metrics.items()
    ]
    for name, text in zip(run.metrics, aligned(rows), strict=True):
        yield StyledLine(text, "red" if name in run.shortfalls else None)


def _threshold_advice(run: Run) -> Iterator[StyledLine]:
    if best := run.best_intent_threshold:
        gain = "" if best.accuracy > run.metrics["accuracy"] else ", no better than now"
        yield StyledLine(
            f"\nBest for these items: intent_threshold = {best.value:g} in site.toml "
            f"(accuracy {best.accuracy:.3f}{gain})."
        )


def _lock_lines(run: Run, lock: LockResult, verbose: bool) -> Iterator[StyledLine]:
    queries = {result.id: result.query for result in run.items}
    yield StyledLine(f"\nLock {run.setup.lock}: {lock.tally}.")
    for title, ids in {
        "Flaky": lock.flaky,
        "Fixed": lock.fixed,
        "Removed": [*lock.removed],
    }.items():
        shown = ids if verbose else ids[:_FAILURES_SHOWN]
        yield from (
            StyledLine(shorten(f"{title} {id}: {queries.get(id, '')}", _WIDTH)) for id in shown
        )
        if hidden := len(ids) - len(shown):
            yield StyledLine(f"And {hidden:,} more. --verbose shows them all.")
    is_stale = lock.fixed or lock.removed or lock.added or not lock.passed
    if is_stale and not lock.updated and not run.errors:
        yield StyledLine(f"To accept these results: {_update_command(run.setup)}")


def _update_command(setup: Setup) -> str:
    """The run again. A shard's own flag is left out, since the whole renews the lock as well."""
    default, words = Setup(type="e2e"), ["cli-eval"]
    words += [word for dataset in setup.datasets for word in ("--dataset", dataset)]
    for name, option in _REPEATED_OPTIONS.items():
        if (value := getattr(setup, name)) != getattr(default, name):
            words += [option] if value is True else [option, str(value)]
    for name, on in setup.features.items():
        words += ["--feature", f"{name}={str(on).lower()}"]
    return shlex.join([*words, "--update-lock"])


def _shard(run: Run) -> str:
    return " (shard {}/{})".format(*run.setup.shard) if run.setup.shard else ""


def _verdict(run: Run) -> Iterator[StyledLine]:
    outcomes = Counter(result.status for result in run.items)
    tally = f"{outcomes['pass']:,} passed, {outcomes['fail']:,} failed, "
    tally += count(run.errors, "error")
    yield StyledLine(f"\nRun {run.run_id}{_shard(run)}: {tally}.")
    if run.sites:
        yield StyledLine(f"Ran on {describe_sites(run.sites)}.")
    if run.errors:
        yield StyledLine("BROKEN: errors count as wrong. --resume tries them again.", "yellow")
    elif run.lock and run.lock.updated:
        yield StyledLine(f"UPDATED {run.setup.lock}", "green")
    elif run.lock and not run.lock.passed:
        yield StyledLine(f"FAILED: {run.lock.tally}.", "red")
    elif short := run.shortfalls:
        yield StyledLine(f"FAILED: under the pass mark in {' and '.join(short)}.", "red")
    else:
        yield StyledLine("PASSED", "green")


def comparison_lines(comparison: "Comparison", *, verbose: bool) -> Iterator[StyledLine]:
    from cli_chat.evals.report.comparison import comparison_report  # loads numpy

    report = comparison_report(comparison)
    yield from map(StyledLine, [*aligned(report.contenders), ""])
    yield from _flips(report, verbose)
    table = aligned(metric_table(report.metrics, report.columns))
    for text, tone in zip(table, ["", *(each.tone for each in report.metrics)], strict=True):
        yield StyledLine(text, _TONE_COLOURS.get(tone))
    yield from map(StyledLine, ["", *figure_lines(report), ""])
    yield from (StyledLine(note, "yellow") for note in report.notes)
    yield StyledLine(f"{report.verdict}.", _TONE_COLOURS[report.tone])
    yield StyledLine(textwrap.fill(report.explanation, _WIDTH, break_on_hyphens=False))


def _flips(report: Report, verbose: bool) -> Iterator[StyledLine]:
    for group in ("worse", "better"):
        rows = [row for row in report.notable if row.group == group]
        shown = rows if verbose else rows[:_FLIPS_SHOWN]
        for row in shown:
            title = f"{group.upper()} {row.id}: {row.query}"
            yield StyledLine(title if verbose else shorten(title, _WIDTH), _TONE_COLOURS[row.tone])
            why = f"{' → '.join(side.outcome for side in row.sides)}; {row.remark}"
            yield StyledLine(f"  {why if verbose else shorten(why, 2 * _WIDTH)}")
        if hidden := len(rows) - len(shown):
            yield StyledLine(f"And {hidden:,} more that got {group}. --verbose shows them all.")
        if rows:
            yield StyledLine()
