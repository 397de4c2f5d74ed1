"""The report on one run, with the parts that a comparison's report reuses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePath
from statistics import median
from typing import Any

from cli_chat.core.text import count, shorten, some_of
from cli_chat.evals.datasets.item import EXPECTED_FIELD, EvalType
from cli_chat.evals.report import breakage, content
from cli_chat.evals.report.content import (
    Estimate,
    Figure,
    Matrix,
    Metric,
    Place,
    Report,
    ReportRow,
    Side,
    Tone,
    level,
    listed,
    metric_title,
)
from cli_chat.evals.runs.comparison import mean_tokens, passes
from cli_chat.evals.runs.lock import KNOWN_FAILURE
from cli_chat.evals.runs.metrics import NO_PREDICTION, confusion
from cli_chat.evals.runs.provenance import describe_sites
from cli_chat.evals.runs.results import ItemStatus, Result, by_item, spell
from cli_chat.evals.runs.run import Run
from cli_chat.evals.runs.statistics import Numbering, Ratios, interval_of, ratios_of

_MATRIX = "Confusion matrix"
_WORST_FIRST = ("error", "regression", "new failure", "fail", "changed", KNOWN_FAILURE, "pass")
TONES: dict[ItemStatus, Tone] = {"pass": "good", "fail": "bad", "error": "unsure"}

_NONE = "(none)"
_CHECKS = {
    "contains": "Must contain",
    "not_contains": "Must not contain",
    "pages": "Pages",
    "answerable": "Answerable",
    "page_says": "The page says",
}


def run_report(run: Run) -> Report:
    kind, numbering = run.setup.type, Numbering(run.items)
    rows = [_row(kind, tries) for tries in by_item(run.items).values()]
    labels = run.lock.labels if run.lock else {}
    rows = [replace(row, group=labels.get(row.id, row.group)) for row in rows]
    rows = [replace(row, tone="plain") if row.group == KNOWN_FAILURE else row for row in rows]
    rows.sort(key=lambda row: _WORST_FIRST.index(row.group))
    broken = breakage.broken_in(run)
    tone, explanation = _verdict(run)
    return Report(
        kind="Run",
        subject=subject(run),
        verdict=breakage.headline(run, broken) if run.complete else "Unfinished",
        tone=tone,
        explanation=explanation,
        broken=broken,
        advice=breakage.advice(run),
        notes=[*_lock_notes(run), *breakage.caveats(run)],
        figures=_figures(run, len(rows), numbering.conversations) if rows else [],
        metrics=[
            Metric(
                name=metric_title(name),
                tone=_tone(run, name),
                levels=[estimate(ratios)],
                pass_mark=run.thresholds.get(name),
            )
            for name, ratios in ratios_of(run.setup, run.items, numbering).items()
        ],
        matrices=[confusion_matrix(_MATRIX)],
        rows=rows,
        columns=["Run"],
        setup=setup_of(run),
    )


def _verdict(run: Run) -> tuple[Tone, str]:
    if not run.complete:
        return "unsure", f"It has {len(run.items):,} of {run.planned:,} results."
    marks = " ".join(
        f"{metric_title(name)} is {level(run.metrics[name])}, "
        f"{'under' if name in run.shortfalls else 'which meets'} its pass mark of {mark:.2f}."
        for name, mark in run.thresholds.items()
        if mark < 1
    )
    if run.lock:
        marks = f"Against the lock: {run.lock.tally}. {marks}".strip()
    if run.errors:
        return "unsure", f"The run is broken by {count(run.errors, 'error')}. {marks}".strip()
    tone: Tone = "good" if run.passed else "bad"
    return tone, f"The run {'passes' if run.passed else 'fails'}. {marks}".strip()


def _lock_notes(run: Run) -> Iterator[str]:
    if lock := run.lock:
        queries = {result.id: repr(shorten(result.query, 60)) for result in run.items}
        for title, ids in {"Flaky": lock.flaky, "Fixed": lock.fixed}.items():
            yield from [f"{title}: {some_of([queries[id] for id in ids])}."] * bool(ids)
        if lock.updated or lock.refused:
            yield f"The lock was {'' if lock.updated else 'not '}updated."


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
        *(Figure(*each) for each in breakage.costs(run)),
    ]


def _row(kind: EvalType, tries: Sequence[Result]) -> ReportRow:
    worst = breakage.worst_of(tries)
    return ReportRow(
        id=worst.id,
        query=worst.query,
        group=worst.outcome,
        tone=TONES[worst.status],
        remark="; ".join(worst.reasons),
        expected=expectations(worst),
        history=history(worst),
        sides=[side("Actual", kind, worst, tries)],
        cells=lambda: confusions(_MATRIX, kind, tries),
    )


def estimate(ratios: Ratios) -> Estimate:
    interval = interval_of(ratios)
    return Estimate(ratios.value, interval.low, interval.high)


def subject(run: Run) -> str:
    return " · ".join(filter(None, [_file_names(run), run.setup.type]))


def _file_names(run: Run) -> str:
    return listed(PurePath(name).name for name in run.setup.datasets)


def setup_of(*runs: Run) -> dict[str, list[str]]:
    """Return each setting's value in each run, but for the settings that no run has."""
    settings = [_settings(run) for run in runs]
    table = {name: [each[name] for each in settings] for name in settings[0]}
    return {name: values for name, values in table.items() if any(values)}


def _settings(run: Run) -> dict[str, str]:
    setup = run.setup
    return {
        "Run": run.run_id,
        "Started": run.created_at[:16].replace("T", " ") + " UTC",
        "Dataset": _file_names(run),
        "Site": setup.site or "",
        "Ran on": describe_sites(run.sites),
        "Bot": setup.bot or "",
        "Model": setup.model,
        "Judge": setup.judge or "",
        "Features": listed(f"{name}={str(on).lower()}" for name, on in setup.features.items()),
        "Repeats": str(setup.repeat) if setup.repeat > 1 else "",
    }


def side(title: str, kind: EvalType, shown: Result, tries: Sequence[Result]) -> Side:
    passed = f"{passes(tries)} of {len(tries)} passed"
    return Side(
        title=title,
        text=_text(shown.actual_output.get(EXPECTED_FIELD[kind], "")),
        outcome=shown.outcome if len(tries) == 1 else passed,
        tone=TONES[shown.status],
        reasons=shown.reasons,
        turn=lambda: shown.turn,
    )


def expectations(result: Result) -> list[tuple[str, str]]:
    checks = {title: result.metadata.get(name) for name, title in _CHECKS.items()}
    return [
        *((f"Expected {name}", _text(value)) for name, value in result.expected_output.items()),
        *((title, _text(value)) for title, value in checks.items() if value not in (None, [])),
    ]


def history(result: Result) -> list[tuple[str, str]]:
    return [(each["role"], each["content"]) for each in result.metadata.get("history", [])]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return spell(value) if isinstance(value, list) else value or ""


def confusion_matrix(title: str) -> Matrix:
    return Matrix(title=title, down="Expected", across="Actual")


def confusions(title: str, kind: EvalType, tries: Sequence[Result]) -> list[Place]:
    return [(title, *cell) for result in tries for cell in _confusions(kind, result)]


def _confusions(kind: EvalType, result: Result) -> Iterator[tuple[str, str]]:
    """Yield what was expected of one try, each with what came."""
    if kind == "intent-classifier":
        yield from confusion([result])
    elif kind == "skill-selector":
        expected, actual = _skills(result.expected_output), _skills(result.actual_output)
        missed, extra = sorted(expected - actual), sorted(actual - expected)
        nothing = NO_PREDICTION if result.status == "error" else _NONE
        yield from ((name, name) for name in sorted(expected & actual))
        if missed or extra or not expected:
            yield from product(missed or [_NONE], extra or [nothing])
    elif (answerable := result.metadata.get("answerable")) is not None:
        turn = None if result.status == "error" else result.turn
        yield _answers(answerable), _answers(turn.answered) if turn else NO_PREDICTION


def _skills(output: Mapping[str, Any]) -> set[str]:
    return {name.casefold() for name in output.get("skills") or []}


def _answers(answers: bool) -> str:
    return "answers" if answers else "declines"
