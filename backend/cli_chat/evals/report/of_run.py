"""The report on one run."""

from collections.abc import Sequence
from statistics import median

from cli_chat.core.text import count
from cli_chat.evals.comparing.comparison import by_item, mean_tokens, passes
from cli_chat.evals.comparing.ratios import Numbering, ratios_of
from cli_chat.evals.datasets.items import EvalType
from cli_chat.evals.report import content, results
from cli_chat.evals.report.content import Figure, Metric, Report, Row, Tone, level, metric_title
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run

_MATRIX = "Confusion matrix"
_WORST_FIRST = ("error", "fail", "pass")


def run_report(run: Run) -> Report:
    kind, numbering = run.setup.type, Numbering(run.items)
    rows = [_row(kind, tries) for tries in by_item(run.items).values()]
    rows.sort(key=lambda row: _WORST_FIRST.index(row.group))
    verdict, tone, explanation = _verdict(run)
    return Report(
        kind="Run",
        subject=results.subject(run),
        verdict=verdict,
        tone=tone,
        explanation=explanation,
        figures=_figures(run, len(rows), numbering.conversations) if rows else [],
        metrics=[
            Metric(
                name=metric_title(name),
                tone=_tone(run, name),
                levels=[results.estimate(ratios)],
                pass_mark=run.thresholds.get(name),
            )
            for name, ratios in ratios_of(run.setup, run.items, numbering).items()
        ],
        matrices=[results.confusion_matrix(_MATRIX)],
        rows=rows,
        notable=[row for row in rows if row.group != "pass"],
        notable_title="Items that did not pass",
        columns=["Run"],
        setup=results.setup_of(run),
    )


def _verdict(run: Run) -> tuple[str, Tone, str]:
    if not run.complete:
        return "Unfinished", "unsure", f"It has {len(run.items):,} of {run.planned:,} results."
    marks = " ".join(
        f"{metric_title(name)} is {level(run.metrics[name])}, "
        f"{'under' if name in run.shortfalls else 'which meets'} its pass mark of {mark:.2f}."
        for name, mark in run.thresholds.items()
    )
    if run.errors:
        return "Broken run", "unsure", f"It has {count(run.errors, 'error')}. {marks}"
    return ("Passed", "good", marks) if run.passed else ("Fell short", "bad", marks)


def _tone(run: Run, metric: str) -> Tone:
    if metric not in run.thresholds:
        return "plain"
    return "bad" if metric in run.shortfalls else "good"


def _figures(run: Run, items: int, conversations: int) -> list[Figure]:
    time = median(each.duration_ms for each in run.items)
    return [
        Figure("Items", f"{items:,}", f"in {count(conversations, 'conversation')}"),
        Figure("Passed", f"{passes(run.items):,}", f"of {count(len(run.items), 'result')}"),
        Figure("Errors", f"{run.errors:,}", tone="unsure" if run.errors else "plain"),
        Figure("Time per item", content.duration(time), "median"),
        Figure("Tokens per item", content.tokens(mean_tokens(run.items))),
    ]


def _row(kind: EvalType, tries: Sequence[Result]) -> Row:
    worst = min(tries, key=lambda each: _WORST_FIRST.index(each.status))
    return Row(
        id=worst.id,
        query=worst.query,
        group=worst.status,
        tone=results.TONES[worst.status],
        remark="; ".join(worst.reasons),
        expected=results.expectations(worst),
        history=results.history(worst),
        sides=[results.side("Actual", kind, worst, tries)],
        cells=lambda: results.confusions(_MATRIX, kind, tries),
    )
