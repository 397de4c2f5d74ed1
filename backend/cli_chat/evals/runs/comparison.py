"""Whether one run is better than another, on the items that both have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from math import comb
from statistics import fmean, median
from typing import Any, Literal

from cli_chat.core.errors import DatasetError
from cli_chat.core.text import count, shorten
from cli_chat.evals.runs.differences import Difference, first_difference
from cli_chat.evals.runs.metrics import pass_marks
from cli_chat.evals.runs.provenance import changes
from cli_chat.evals.runs.results import Result, Setup, by_item
from cli_chat.evals.runs.run import Run
from cli_chat.evals.runs.statistics import ALPHA, Numbering, Ratios, Shift, ratios_of, shifts

VERSION = 1

Verdict = Literal["better", "worse", "cannot tell"]

_IDS_NAMED = 3


@dataclass(frozen=True)
class Pair:
    """Every try of one item, in each run."""

    id: str
    before: list[Result]
    after: list[Result]

    @cached_property
    def gain(self) -> float:
        """Return the change in the share of the item's tries that passed."""
        return passes(self.after) / len(self.after) - passes(self.before) / len(self.before)

    def broke(self, alpha: float) -> bool:
        """True if it always passed and now never does, or fell by more than chance explains.

        For repeats, that is Fisher's exact test at the level `alpha`.
        """
        was, now, tried = passes(self.before), passes(self.after), len(self.after)
        if self.gain >= 0 or self.gain == -1:
            return self.gain == -1
        ways = (comb(tried, n) * comb(len(self.before), was + now - n) for n in range(now + 1))
        return sum(ways) / comb(len(self.before) + tried, was + now) < alpha

    @property
    def shown(self) -> tuple[Result, Result]:
        """Return a try from each run: if the item flipped, one that passed and one that did not."""
        if not self.gain:
            return self.before[0], self.after[0]
        old, new = (min, max) if self.gain > 0 else (max, min)
        return old(self.before, key=_passed), new(self.after, key=_passed)

    @cached_property
    def difference(self) -> Difference | None:
        before, after = (result.turn for result in self.shown)
        return first_difference(before, after) if before and after else None

    @property
    def cause(self) -> str:
        """Say why the item flipped, as far as the runs tell."""
        if self.difference:
            return in_words(self.difference)
        if broken := next((each for each in self.shown if each.status == "error"), None):
            return f"error: {'; '.join(broken.reasons)}"
        return "no stage differs, so the scoring did"


@dataclass(frozen=True, slots=True)
class MetricChange:
    name: str
    before: Ratios
    after: Ratios
    shift: Shift


@dataclass(frozen=True, slots=True)
class Cost:
    """What one try took in each run, or None where that is unknown."""

    before: float | None
    after: float | None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    before: Run
    after: Run
    pairs: list[Pair]
    conversations: int
    metrics: list[MetricChange]
    only_before: list[str]
    only_after: list[str]
    is_baseline_check: bool = False
    """It is part of the later run's own verdict, as with `--baseline`."""

    @property
    def rose(self) -> list[MetricChange]:
        return [each for each in self.metrics if each.shift.is_real and each.shift.difference > 0]

    @property
    def fell(self) -> list[MetricChange]:
        return [each for each in self.metrics if each.shift.is_real and each.shift.difference < 0]

    @property
    def verdict(self) -> Verdict:
        """Return `worse` if any item broke, and else the trend."""
        return "worse" if self.broken else self.trend

    @cached_property
    def broken(self) -> list[Pair]:
        return [pair for pair in self.flipped if pair.broke(ALPHA / len(self.pairs))]

    @property
    def trend(self) -> Verdict:
        """Return what the statistics say. Against a rise, a fall counts if it has a pass mark."""
        if self.rose and not any(each.name in pass_marks(self.after.setup) for each in self.fell):
            return "better"
        return "worse" if self.fell else "cannot tell"

    @cached_property
    def flipped(self) -> list[Pair]:
        """Return the items that got better or worse, the worst first."""
        return sorted((pair for pair in self.pairs if pair.gain), key=lambda pair: pair.gain)

    @property
    def tries(self) -> tuple[list[Result], list[Result]]:
        return _tries(self.pairs)

    @property
    def time_ms(self) -> Cost:
        """Return the median time of a try. The mean would count the wait for models to load."""
        return Cost(*(median(each.duration_ms for each in side) for side in self.tries))

    @property
    def tokens(self) -> Cost:
        return Cost(*map(mean_tokens, self.tries))

    @property
    def notes(self) -> list[str]:
        """Return what a reader must know before trusting the verdict."""
        return list(_notes(self))

    def to_data(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "version": VERSION,
            "verdict": self.verdict,
            "trend": self.trend,
            "broken": [pair.id for pair in self.broken],
            "before": self.before.run_id,
            "after": self.after.run_id,
            "paired": len(self.pairs),
            "conversations": self.conversations,
            "unpaired": {"before": self.only_before, "after": self.only_after},
            "metrics": {
                each.name: {
                    "before": each.before.value,
                    "after": each.after.value,
                    "difference": each.shift.difference,
                    "interval": [each.shift.interval.low, each.shift.interval.high],
                    "p_value": each.shift.p_value,
                }
                for each in self.metrics
            },
            "flipped": [
                {
                    "id": pair.id,
                    "query": pair.after[0].query,
                    "before": passes(pair.before) / len(pair.before),
                    "after": passes(pair.after) / len(pair.after),
                    "difference": pair.difference,
                }
                for pair in self.flipped
            ],
            "time_ms": asdict(self.time_ms),
            "tokens": asdict(self.tokens),
            "notes": self.notes,
        }


def compare(before: Run, after: Run, *, is_baseline_check: bool = False) -> Comparison:
    old, new = by_item(before.items), by_item(after.items)
    require_comparable(before, after.setup, new)
    pairs = [Pair(id, old[id], tries) for id, tries in new.items() if id in old]
    old_tries, new_tries = _tries(pairs)
    numbering = Numbering(new_tries)
    was = ratios_of(before.setup, old_tries, numbering)
    now = ratios_of(after.setup, new_tries, numbering)
    names = [name for name in now if name in was]
    found = shifts([(was[name], now[name]) for name in names], numbering.conversations)
    return Comparison(
        before=before,
        after=after,
        pairs=pairs,
        conversations=numbering.conversations,
        metrics=[MetricChange(n, was[n], now[n], s) for n, s in zip(names, found, strict=True)],
        only_before=[id for id in old if id not in new],
        only_after=[id for id in new if id not in old],
        is_baseline_check=is_baseline_check,
    )


def require_comparable(baseline: Run, setup: Setup, ids: Iterable[str]) -> None:
    """Raise if a run with this setup and these items could not be compared with the baseline."""
    name, other = baseline.run_id, baseline.setup
    if other.type != setup.type:
        raise DatasetError(
            f"The run {name} is of type {other.type}, and the other is of type {setup.type}. "
            "Compare runs of one type."
        )
    if {result.id for result in baseline.items}.isdisjoint(ids):
        raise DatasetError(
            f"The run {name} has no item id in common with the other. Compare runs of one dataset."
        )


def in_words(difference: Difference) -> str:
    files = f"; edited: {', '.join(difference.files)}" if difference.files else ""
    return f"{difference.stage}: {difference.detail}{files}"


def passes(tries: Iterable[Result]) -> int:
    return sum(map(_passed, tries))


def mean_tokens(tries: Iterable[Result]) -> float | None:
    known = [each.tokens for each in tries if each.tokens is not None]
    return fmean(known) if known else None


def _passed(result: Result) -> bool:
    return result.status == "pass"


def _tries(pairs: Sequence[Pair]) -> tuple[list[Result], list[Result]]:
    return [each for p in pairs for each in p.before], [each for p in pairs for each in p.after]


def _notes(comparison: Comparison) -> Iterator[str]:
    runs = comparison.before, comparison.after
    unpaired = comparison.only_before, comparison.only_after
    if runs[0].run_id == runs[1].run_id:
        yield "A and B are the same run."
    for letter, run, alone, tries in zip("AB", runs, unpaired, comparison.tries, strict=True):
        if alone:
            yield f"Left out: {count(len(alone), 'item')} that only {letter} has ({_some(alone)})."
        if not run.complete:
            yield f"{letter} is unfinished: it has {len(run.items):,} of {run.planned:,} results."
        if errors := sum(each.status == "error" for each in tries):
            yield f"{letter} has {count(errors, 'error')}. An error counts as a failure."
    if edited := [p.id for p in comparison.pairs if _case(p.before[0]) != _case(p.after[0])]:
        items = count(len(edited), "item")
        yield f"The query or the expected output was edited in {items} ({_some(edited)})."
    if runs[0].setup.repeat != runs[1].setup.repeat:
        yield "The runs differ in their repeats, which makes the test less exact."
    for change in changes(runs[0].sites, runs[1].sites):
        yield f"From A to B, {change}."
    if runs[0].setup.judge != runs[1].setup.judge:
        yield "The runs did not have the same judge, which alone can move the scores."


def _case(result: Result) -> object:
    return result.query, result.expected_output


def _some(ids: Sequence[str]) -> str:
    named = ", ".join(shorten(id, 40) for id in ids[:_IDS_NAMED])
    return named + (", …" if len(ids) > _IDS_NAMED else "")
