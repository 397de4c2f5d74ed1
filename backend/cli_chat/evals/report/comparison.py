"""The report on a comparison. A is the earlier run, and the verdict is about B."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cli_chat.core.text import count
from cli_chat.evals.datasets.item import EvalType
from cli_chat.evals.report import breakage, content, run
from cli_chat.evals.report.breakage import Broken
from cli_chat.evals.report.content import (
    Estimate,
    Figure,
    Matrix,
    Metric,
    Place,
    Report,
    ReportRow,
    Tone,
    metric_title,
    signed,
)
from cli_chat.evals.runs.comparison import (
    Comparison,
    Cost,
    MetricChange,
    Pair,
    Verdict,
    passes,
)
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.statistics import FEWEST_CHANGES

_VERDICTS: dict[Verdict, tuple[str, Tone]] = {
    "better": ("B is better than A", "good"),
    "worse": ("B is worse than A", "bad"),
    "cannot tell": ("Cannot tell with this many items", "unsure"),
}
_GROUPS: dict[str, Tone] = {
    "worse": "bad",
    "better": "good",
    "still failing": "unsure",
    "still passing": "plain",
}
_OUTCOMES = Matrix(title="Outcomes", down="A", across="B", tones={"pass": "good", "fail": "bad"})
_CONFUSIONS = "Confusion in A", "Confusion in B"


def comparison_report(comparison: Comparison) -> Report:
    kind = comparison.after.setup.type
    steady = (pair for pair in comparison.pairs if not pair.gain)
    pairs = [*comparison.flipped, *sorted(steady, key=_group)]
    rows = [_row(kind, pair) for pair in pairs]
    broken = list(map(_broken, comparison.broken))
    verdict, tone = _VERDICTS[comparison.trend]
    if broken:
        verdict, tone = f"{len(broken):,} of {count(len(pairs), 'test')} broke", "bad"
    if comparison.is_baseline_check and not comparison.after.passed:
        own, listed = breakage.broken_in(comparison.after), {each.id for each in broken}
        verdict, tone = verdict if broken else breakage.headline(comparison.after, own), "bad"
        paired = {pair.id for pair in pairs}
        broken += [
            replace(each, label=each.label or ("also in A" if each.id in paired else "not in A"))
            for each in own
            if each.id not in listed
        ]
    return Report(
        kind="Comparison",
        subject=run.subject(comparison.after),
        verdict=verdict,
        tone=tone,
        explanation=" ".join(_explanation(comparison)),
        broken=broken,
        advice=breakage.advice(comparison.after) if comparison.is_baseline_check else (),
        notes=[*comparison.notes, *_lock_verdict(comparison), *breakage.caveats(comparison.after)],
        figures=_figures(comparison),
        metrics=list(map(_metric, comparison.metrics)),
        matrices=[_OUTCOMES, *map(run.confusion_matrix, _CONFUSIONS)],
        rows=rows,
        notable=rows[: len(comparison.flipped)],
        columns=["A", "B"],
        setup=run.setup_of(comparison.before, comparison.after),
    )


def _broken(pair: Pair) -> Broken:
    before, after = pair.shown
    return breakage.described(after, earlier_reply=before.actual_output.get("response"))


def _lock_verdict(comparison: Comparison) -> Iterator[str]:
    if lock := comparison.after.lock:
        yield f"B against the lock: {lock.tally}."


def _explanation(comparison: Comparison) -> Iterator[str]:
    moved = [
        f"{metric_title(each.name)} {verb} by {abs(each.shift.difference):.3f}"
        for verb, metrics in (("fell", comparison.fell), ("rose", comparison.rose))
        for each in metrics
    ]
    if moved:
        yield f"{'. '.join(moved)}. That is more than chance explains."
        return
    if comparison.broken:
        yield "A test broke if it passed in A and fails in B."
        return
    changed = max(each.shift.changed for each in comparison.metrics)
    if not changed:
        yield "No score changed."
    elif changed < FEWEST_CHANGES:
        conversations = count(changed, "conversation")
        yield f"A score changed in {conversations}, and a verdict takes at least {FEWEST_CHANGES}."
    else:
        yield "Chance alone could explain the difference."
    chief = comparison.metrics[0]
    low, high = signed(chief.shift.interval.low), signed(chief.shift.interval.high)
    yield f"{metric_title(chief.name)} may truly differ by anything from {low} to {high}."
    yield "More items would narrow that."


def _metric(metric: MetricChange) -> Metric:
    shift = metric.shift
    return Metric(
        name=metric_title(metric.name),
        tone=("good" if shift.difference > 0 else "bad") if shift.is_real else "plain",
        levels=[run.estimate(metric.before), run.estimate(metric.after)],
        change=Estimate(shift.difference, shift.interval.low, shift.interval.high),
        p_value=shift.p_value,
    )


def _figures(comparison: Comparison) -> list[Figure]:
    conversations = count(comparison.conversations, "conversation")
    better = sum(pair.gain > 0 for pair in comparison.flipped)
    worse = len(comparison.flipped) - better
    return [
        Figure("Paired items", f"{len(comparison.pairs):,}", f"in {conversations}"),
        Figure("Got better", f"{better:,}", tone="good" if better else "plain"),
        Figure("Got worse", f"{worse:,}", tone="bad" if worse else "plain"),
        _cost("Time per item", comparison.time_ms, content.duration),
        _cost("Tokens per item", comparison.tokens, content.tokens),
        *(
            Figure(f"{label} in B", cost, details)
            for label, cost, details in breakage.costs(comparison.after)
        ),
    ]


def _cost(label: str, cost: Cost, written: Callable[[float], str]) -> Figure:
    before, after = ("unknown" if x is None else written(x) for x in (cost.before, cost.after))
    if cost.before and cost.after is not None:
        return Figure(label, after, f"{cost.after / cost.before - 1:+.0%} from {before}")
    return Figure(label, after, "" if before == after else f"was {before}")


def _cells(kind: EvalType, pair: Pair) -> Iterator[Place]:
    if kind == "e2e":
        yield _OUTCOMES.title, _outcome(pair.before), _outcome(pair.after)
    for title, tries in zip(_CONFUSIONS, (pair.before, pair.after), strict=True):
        yield from run.confusions(title, kind, tries)


def _outcome(tries: Sequence[Result]) -> str:
    statuses = {each.status for each in tries}
    return statuses.pop() if len(statuses) == 1 else "mixed"


def _group(pair: Pair) -> str:
    if pair.gain:
        return "better" if pair.gain > 0 else "worse"
    return "still passing" if passes(pair.after) == len(pair.after) else "still failing"


def _row(kind: EvalType, pair: Pair) -> ReportRow:
    before, after = pair.shown
    return ReportRow(
        id=pair.id,
        query=after.query,
        group=_group(pair),
        tone=_GROUPS[_group(pair)],
        stage=pair.difference.stage if pair.gain and pair.difference else "",
        remark=pair.cause if pair.gain else "; ".join(after.reasons),
        expected=run.expectations(after),
        history=run.history(after),
        sides=[
            run.side("A", kind, before, pair.before),
            run.side("B", kind, after, pair.after),
        ],
        cells=lambda: _cells(kind, pair),
    )
