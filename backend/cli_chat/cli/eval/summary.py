"""A run or a comparison as text: what broke, the metrics, then the verdict."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cli_chat.cli.eval.broken import Line, broken_lines, screen_width
from cli_chat.cli.output import aligned
from cli_chat.core.text import count, shorten
from cli_chat.evals.report import breakage
from cli_chat.evals.report.breakage import Broken
from cli_chat.evals.report.content import figure_lines, metric_table
from cli_chat.evals.runs.lock import LockResult
from cli_chat.evals.runs.metrics import confusion
from cli_chat.evals.runs.provenance import describe_sites
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run

if TYPE_CHECKING:
    from cli_chat.evals.runs.comparison import Comparison

_ITEMS_SHOWN = 10
_CONFUSIONS_SHOWN = 15
_MEANINGS = {"pass_rate": "items that pass", "checks": "items that meet their checks"}
_TONE_COLOURS = {"good": "green", "bad": "red", "unsure": "yellow"}


def summary_of(run: Run, *, verbose: bool) -> Iterator[Line]:
    broken = breakage.broken_in(run)
    yield Line(f"{breakage.headline(run, broken)}.\n", "green" if run.passed else "red")
    if verbose:
        labels = run.lock.labels if run.lock else {}
        every = (breakage.described(each, labels.get(each.id, "")) for each in run.items)
        broken = [*every, *(each for each in broken if each.outcome == "removed")]
    yield from _listed(broken, verbose)
    if run.setup.type == "intent-classifier" and run.items:
        yield from map(Line, [*_confusion_table(run.items, screen_width()), ""])
    yield from _metrics(run)
    yield from _threshold_advice(run)
    if run.lock:
        yield from _lock_lines(run, run.lock, verbose)
    yield from _totals(run)
    yield from (Line(f"{condition}: {command}") for condition, command in breakage.advice(run))
    yield _verdict(run)


def run_row(run: Run) -> tuple[str, ...]:
    """Return the cells of a line of `cli-eval runs`."""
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


def _listed(broken: Sequence[Broken], verbose: bool) -> Iterator[Line]:
    """Yield the first items, with one error for each cause, and say how many more there are."""
    by_cause: dict[object, Broken] = {}
    for each in broken:
        by_cause.setdefault(tuple(each.reasons) if each.outcome == "error" else each.id, each)
    shown = broken if verbose else list(by_cause.values())[:_ITEMS_SHOWN]
    for each in shown:
        yield from broken_lines(each, in_full=verbose)
    if hidden := len(broken) - len(shown):
        yield Line(f"And {hidden:,} more. --verbose shows them all.\n")


def _confusion_table(results: Sequence[Result], width: int) -> list[str]:
    """Return a grid of the intents if it fits, and else the commonest mistakes."""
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


def _metrics(run: Run) -> Iterator[Line]:
    marks = {name: f"needs {mark:g}" for name, mark in run.thresholds.items()}
    rows = [
        [name, f"{value:.3f}", marks.get(name, ""), _MEANINGS.get(name, "")]
        for name, value in run.metrics.items()
    ]
    for name, text in zip(run.metrics, aligned(rows), strict=True):
        yield Line(text, "red" if name in run.shortfalls else None)


def _threshold_advice(run: Run) -> Iterator[Line]:
    if best := run.best_intent_threshold:
        gain = "" if best.accuracy > run.metrics["accuracy"] else ", no better than now"
        yield Line(
            f"\nBest for these items: intent_threshold = {best.value:g} in site.toml "
            f"(accuracy {best.accuracy:.3f}{gain})."
        )


def _lock_lines(run: Run, lock: LockResult, verbose: bool) -> Iterator[Line]:
    queries = {result.id: result.query for result in run.items}
    yield Line(f"\nLock {run.setup.lock}: {lock.tally}.")
    for title, ids in {"Flaky": lock.flaky, "Fixed": lock.fixed}.items():
        shown = ids if verbose else ids[:_ITEMS_SHOWN]
        yield from (Line(shorten(f"{title}: {queries[id]}", screen_width())) for id in shown)
        if hidden := len(ids) - len(shown):
            yield Line(f"And {hidden:,} more. --verbose shows them all.")


def _shard(run: Run) -> str:
    return " (shard {}/{})".format(*run.setup.shard) if run.setup.shard else ""


def _totals(run: Run) -> Iterator[Line]:
    outcomes = Counter(result.outcome for result in run.items)
    parts = [f"{outcomes['pass']:,} passed", f"{outcomes['fail']:,} failed"]
    parts += [f"{outcomes['changed']:,} changed"] * bool(outcomes["changed"])
    yield Line(
        f"\nRun {run.run_id}{_shard(run)}: {', '.join(parts)}, {count(run.errors, 'error')}."
    )
    if run.sites:
        yield Line(f"Ran on {describe_sites(run.sites)}.")
    yield from (Line("{}: {} ({}).".format(*each)) for each in breakage.costs(run))
    yield from (Line(textwrap.fill(text, screen_width())) for text in breakage.caveats(run))


def _verdict(run: Run) -> Line:
    lock = run.lock
    if run.errors:
        return Line("BROKEN: errors count as wrong. --resume tries them again.", "yellow")
    if lock and lock.updated:
        return Line(f"UPDATED {run.setup.lock}", "green")
    if lock and lock.refused:
        return Line(
            f"NOT UPDATED: it would switch off {count(len(lock.regressed), 'test')} that passed.\n"
            "Mend the bot, or change what is expected: by hand, with cli-eval accept for a "
            "reply, or with cli-site suite for a generated test.",
            "red",
        )
    if lock and not lock.passed:
        return Line(f"FAILED: {lock.tally}.", "red")
    if run.passed:
        return Line("PASSED", "green")
    if run.setup.type == "e2e" and run.setup.threshold is None:
        return Line(
            "FAILED: every test must pass, unless --lock or --threshold allows less.", "red"
        )
    return Line(f"FAILED: under the pass mark in {' and '.join(run.shortfalls)}.", "red")


def comparison_lines(comparison: "Comparison", *, verbose: bool) -> Iterator[Line]:
    from cli_chat.evals.report.comparison import comparison_report  # loads numpy

    report, width = comparison_report(comparison), screen_width()
    verdict = Line(f"{report.verdict}.", _TONE_COLOURS[report.tone])
    if not comparison.is_baseline_check:  # else the run's own summary has just shown them
        yield from (verdict, Line(), *_listed(report.broken, verbose))
    yield from map(Line, [*aligned(report.contenders), ""])
    shown = report.notable if verbose else report.notable[: 2 * _ITEMS_SHOWN]
    for row in shown:
        yield Line(shorten(f"{row.group.upper()}: {row.query}", width), _TONE_COLOURS[row.tone])
        why = f"{' → '.join(side.outcome for side in row.sides)}; {row.remark}"
        yield Line(f"  {why if verbose else shorten(why, 2 * width)}")
    if hidden := len(report.notable) - len(shown):
        yield Line(f"And {hidden:,} more that flipped. --verbose shows them all.")
    yield from [Line()] * bool(shown)
    table = aligned(metric_table(report.metrics, report.columns))
    for text, tone in zip(table, ["", *(each.tone for each in report.metrics)], strict=True):
        yield Line(text, _TONE_COLOURS.get(tone))
    yield from map(Line, ["", *figure_lines(report), ""])
    yield from (Line(note, "yellow") for note in report.notes)
    yield verdict
    yield Line(textwrap.fill(report.explanation, width, break_on_hyphens=False))
