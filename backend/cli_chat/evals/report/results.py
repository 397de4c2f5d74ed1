"""The parts that the reports on a run and on a comparison share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import PurePath
from typing import Any

from cli_chat.evals.comparing.comparison import passes
from cli_chat.evals.comparing.statistics import Ratios, interval_of
from cli_chat.evals.datasets.items import EXPECTED_FIELD, EvalType
from cli_chat.evals.report.content import Estimate, Matrix, Place, Side, Tone, listed
from cli_chat.evals.runs.metrics import NO_PREDICTION, confusion
from cli_chat.evals.runs.results import Outcome, Result, spell
from cli_chat.evals.runs.run import Run

TONES: dict[Outcome, Tone] = {"pass": "good", "fail": "bad", "error": "unsure"}

_NONE = "(none)"
_CHECKS = {
    "contains": "Must contain",
    "not_contains": "Must not contain",
    "pages": "Pages",
    "answerable": "Answerable",
}


def estimate(ratios: Ratios) -> Estimate:
    interval = interval_of(ratios)
    return Estimate(ratios.value, interval.low, interval.high)


def subject(run: Run) -> str:
    return " · ".join(filter(None, [PurePath(run.setup.dataset).name, run.setup.type]))


def setup_of(*runs: Run) -> dict[str, list[str]]:
    """Settings that no run has are left out."""
    settings = [_settings(run) for run in runs]
    table = {name: [each[name] for each in settings] for name in settings[0]}
    return {name: values for name, values in table.items() if any(values)}


def _settings(run: Run) -> dict[str, str]:
    setup = run.setup
    return {
        "Run": run.run_id,
        "Started": run.created_at[:16].replace("T", " ") + " UTC",
        "Dataset": PurePath(setup.dataset).name,
        "Site": setup.site or "",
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
        outcome=shown.status if len(tries) == 1 else passed,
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
    """What was expected of one try, against what came."""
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
