"""Metrics, from any list of results. An error stays in every denominator.

Each result gives a tally, tallies add up, and the metrics follow from their sum. So resampling
results is weighting their tallies.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import Any

from cli_chat.bot.base import capabilities_of
from cli_chat.core.turn import NO_INTENT, Score
from cli_chat.evals.datasets.item import EXPECTED_FIELD
from cli_chat.evals.runs.results import Result, Setup

Tally = Mapping[tuple[str, str], float]
"""Counts, keyed by what is counted and by the intent that it is counted for, or ""."""

NO_PREDICTION = "(error)"

_TRIES, _PASSES = ("tries", ""), ("passes", "")
_SCORED, _SCORE = ("scored", ""), ("score", "")
_CHECKED, _CHECKS_MET = ("checked", ""), ("checks met", "")
# Scores have three decimals, so no other value can do better.
_CANDIDATES = [thousandths / 1000 for thousandths in range(1001)]


def measure(setup: Setup, results: Iterable[Result]) -> dict[str, float]:
    """Return the run's metrics by name, the chief one first."""
    total: dict[tuple[str, str], float] = defaultdict(float)
    for result in results:
        for key, amount in tally(setup, result).items():
            total[key] += amount
    return metrics_of(setup, total)


def tally(setup: Setup, result: Result) -> Tally:
    counts: dict[tuple[str, str], float] = {_TRIES: 1, _PASSES: result.status == "pass"}
    if setup.type == "intent-classifier":
        expected, actual = (_labels(each, "intent") for each in _outputs(result))
        counts |= {("expected", name): 1 for name in expected}
        counts |= {("chosen", name): 1 for name in actual}
        counts |= {("right", name): 1 for name in expected & actual}
    elif setup.type == "skill-selector":
        expected, actual = (_labels(each, "skills") for each in _outputs(result))
        counts["expected", ""], counts["chosen", ""] = len(expected), len(actual)
        counts["right", ""] = len(expected & actual)
    if EXPECTED_FIELD[setup.type] in result.expected_output:
        counts |= {_SCORED: 1, _SCORE: result.score}
    if result.checks_met is not None:
        counts |= {_CHECKED: 1, _CHECKS_MET: result.checks_met}
    return counts


def metrics_of(setup: Setup, total: Tally) -> dict[str, float]:
    """Return the metrics for which a sum of tallies has data."""
    if not total.get(_TRIES):
        return {}
    if setup.type == "intent-classifier":
        intents = {name for (_, name), amount in total.items() if name and amount}
        metrics = {"macro_f1": fmean(_f1(total, name) for name in intents)}
    elif setup.type == "skill-selector":
        metrics = {
            "micro_f1": _f1(total, ""),
            "recall": _share(total["right", ""], total["expected", ""]),
            "precision": _share(total["right", ""], total["chosen", ""]),
        }
    else:
        metrics = {"pass_rate": total[_PASSES] / total[_TRIES]}
    if total.get(_SCORED) and (setup.judge or setup.type == "intent-classifier"):
        metrics["accuracy"] = total[_SCORE] / total[_SCORED]
    if total.get(_CHECKED):
        metrics["checks"] = total[_CHECKS_MET] / total[_CHECKED]
    return metrics


def pass_marks(setup: Setup, *, defaults: bool = True) -> dict[str, float]:
    """Return what each deciding metric must reach. Without `defaults`, only the given marks."""
    if setup.type == "intent-classifier":
        marks = dict.fromkeys(("macro_f1", "checks"), (setup.threshold, 0.80))
    elif setup.type == "skill-selector":
        marks = dict.fromkeys(("recall", "checks"), (setup.threshold, 0.90))
        marks["micro_f1"] = setup.micro_f1_threshold, 0.75
    else:
        marks = {"pass_rate": (setup.threshold, 1.0)}
    return {
        name: default if given is None else given
        for name, (given, default) in marks.items()
        if defaults or given is not None
    }


def confusion(results: Iterable[Result]) -> Counter[tuple[str, str]]:
    """Count each pair of an expected and an actual intent, with one spelling for each label."""
    pairs = [
        (expected["intent"], actual.get("intent") or NO_PREDICTION)
        for expected, actual in map(_outputs, results)
    ]
    spelling = {name.casefold(): name for side in (0, 1) for name in (p[side] for p in pairs)}
    return Counter((spelling[one.casefold()], spelling[other.casefold()]) for one, other in pairs)


def _outputs(result: Result) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    return result.expected_output, result.actual_output


def _labels(output: Mapping[str, Any], field: str) -> set[str]:
    value = output.get(field) or []
    return {name.casefold() for name in ([value] if isinstance(value, str) else value)}


def _f1(total: Tally, name: str) -> float:
    expected, chosen, right = (total.get((w, name), 0) for w in ("expected", "chosen", "right"))
    return _share(2 * right, expected + chosen)


def _share(part: float, whole: float) -> float:
    """Return part / whole, or 1.0 if whole is 0."""
    return part / whole if whole else 1.0


@dataclass(frozen=True, slots=True)
class BestThreshold:
    value: float
    accuracy: float


def best_threshold(results: Sequence[Result]) -> BestThreshold | None:
    """Return the intent threshold that gets most results right, or None if none depends on one.

    Of equally good values, it takes a short one from their middle.
    """
    tops = [(result, _top_intent(result)) for result in results]
    if not any(top for _, top in tops):
        return None
    right_anyway = sum(result.score == 1 for result, top in tops if not top)
    right_if_chosen = sorted(top.score for each, top in tops if top and _expects(each, top.name))
    right_if_refused = sorted(top.score for each, top in tops if top and _expects(each, NO_INTENT))

    def right(threshold: float) -> int:
        chosen = len(right_if_chosen) - bisect_left(right_if_chosen, threshold)
        return right_anyway + chosen + bisect_left(right_if_refused, threshold)

    most = max(map(right, _CANDIDATES))
    best = [value for value in _CANDIDATES if right(value) == most]
    short = [value for value in best if value == round(value, 2)]
    return BestThreshold(median_low(short or best), most / len(results))


def _top_intent(result: Result) -> Score | None:
    """Return the best-scoring intent, or None after an error or if no threshold chose it."""
    turn = None if result.status == "error" else result.turn
    is_thresholded = turn and turn.ranking.intent_threshold is not None
    if turn and is_thresholded and capabilities_of(turn.bot).uses_site_examples:
        return next(iter(turn.ranking.intents), None)
    return None


def _expects(result: Result, intent: str) -> bool:
    return str(result.expected_output["intent"]).casefold() == intent.casefold()
