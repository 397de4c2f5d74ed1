"""How far a metric, or its change between two runs, can be put down to chance.

The unit of evidence is the conversation: its turns and their repeats rise and fall together.
docs/comparing.md names the methods and gives their measured error rates.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from cli_chat.evals.runs.metrics import measure, tally
from cli_chat.evals.runs.results import Result, Setup

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

ALPHA = 0.05
FEWEST_CHANGES = 6
"""Five coins land alike more often than ALPHA, so five changed conversations prove nothing."""

_Z = 1.959964
_EXACT_UP_TO = 13
_SWAPS = 2**_EXACT_UP_TO
_BITS_AT_ONCE = 2**16
_ROUNDING = 1e-9
_F1 = {"right": (2, 0), "expected": (0, 1), "chosen": (0, 1)}

# What each count of a result's tally adds to a metric's hits, and to its total.
_WORTH = {
    "accuracy": {"score": (1, 0), "scored": (0, 1)},
    "pass_rate": {"passes": (1, 0), "tries": (0, 1)},
    "checks": {"checks met": (1, 0), "checked": (0, 1)},
    "macro_f1": _F1,
    "micro_f1": _F1,
    "recall": {"right": (1, 0), "expected": (0, 1)},
    "precision": {"right": (1, 0), "chosen": (0, 1)},
}


@dataclass(frozen=True, slots=True)
class Ratios:
    """A metric, entry by entry: the mean, over groups, of a group's hits over its total.

    Accuracy, recall and micro F1 have one group. Macro F1 has one for each label.
    """

    conversation: Indices
    group: Indices
    hits: Floats
    total: Floats

    @property
    def value(self) -> float:
        hits, total = np.bincount(self.group, self.hits), np.bincount(self.group, self.total)
        return float(np.mean(hits[total > 0] / total[total > 0])) if total.any() else 1.0


@dataclass(frozen=True, slots=True)
class Interval:
    """A 95% confidence interval."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Shift:
    """How one metric moved from one run to the other."""

    difference: float
    interval: Interval
    p_value: float
    """It is adjusted for the other metrics that were tested with it."""
    changed: int
    """How many conversations moved it."""

    @property
    def is_real(self) -> bool:
        return self.p_value < ALPHA


def interval_of(ratios: Ratios) -> Interval:
    """Return Wilson's interval, with the sample size adjusted for correlated items."""
    value, conversations = ratios.value, np.unique(ratios.conversation[ratios.total > 0])
    if len(conversations) < 2:
        return Interval(0.0, 1.0)
    influence = _jackknife_influence(ratios, int(ratios.conversation.max()) + 1)[conversations]
    variance = float(np.var(influence)) * (len(influence) - 1)
    size = value * (1 - value) / variance if variance > _ROUNDING**2 else len(conversations)
    spread = _student(len(conversations) - 1) ** 2 / max(size, 1)
    centre, reach = value + spread / 2, sqrt(spread * (value * (1 - value) + spread / 4))
    return Interval(
        min(max((centre - reach) / (1 + spread), 0.0), value),
        max(min((centre + reach) / (1 + spread), 1.0), value),
    )


def shifts(metrics: Sequence[tuple[Ratios, Ratios]], conversations: int) -> list[Shift]:
    """Test each metric's change from before to after, at one 5% risk for all together."""
    gains = np.column_stack([_gains(*pair, conversations) for pair in metrics])
    found = []
    for (before, after), gain, p_value in zip(metrics, gains.T, _p_values(gains), strict=True):
        difference = after.value - before.value
        # The test weighs macro F1 by its slope, which rare labels can turn against its change.
        p = float(p_value) if difference * gain.sum() > 0 else 1.0
        influence = _jackknife_influence(after, conversations) - _jackknife_influence(
            before, conversations
        )
        interval = _agreeing(_paired_interval(difference, influence), difference, p)
        found.append(Shift(difference, interval, p, int(np.count_nonzero(gain))))
    return found


def _jackknife_influence(ratios: Ratios, conversations: int) -> Floats:
    """Return how much lower the metric would be without each conversation."""
    if not ratios.total.any():
        return np.zeros(conversations)
    hits, total = np.bincount(ratios.group, ratios.hits), np.bincount(ratios.group, ratios.total)
    cells, cell_of = np.unique(ratios.conversation * len(total) + ratios.group, return_inverse=True)
    conversation, group = np.divmod(cells, len(total))
    other_hits = hits[group] - np.bincount(cell_of, ratios.hits)
    other_total = total[group] - np.bincount(cell_of, ratios.total)
    with_it = _ratio(hits, total)[group]
    # A label that only this conversation has would leave the mean, as if it stood at the mean.
    without_it = np.where(other_total > _ROUNDING, _ratio(other_hits, other_total), ratios.value)
    influence = np.where(total[group] > 0, with_it - without_it, 0) / np.count_nonzero(total)
    return _sums(conversation, influence, conversations)


def _paired_interval(difference: float, influence: Floats) -> Interval:
    """Return Bonett and Price's interval for a paired difference.

    It adds one won and one lost conversation, so that ten unchanged ones prove no equality.
    """
    count = len(influence)
    if count < 2:
        return Interval(-1.0, 1.0)
    changes = np.append(difference + (count - 1) * (influence - influence.mean()), [-1.0, 1.0])
    centre = float(changes.mean())
    reach = _student(count - 1) * float(changes.std()) / sqrt(len(changes))
    return Interval(
        min(max(centre - reach, -1.0), difference), max(min(centre + reach, 1.0), difference)
    )


def _agreeing(interval: Interval, difference: float, p_value: float) -> Interval:
    """Move the interval's end to zero where it disagrees with the test, which is more exact."""
    if p_value >= ALPHA:
        return Interval(min(interval.low, 0.0), max(interval.high, 0.0))
    if difference > 0:
        return Interval(max(interval.low, 0.0), interval.high)
    return Interval(interval.low, min(interval.high, 0.0))


def _gains(before: Ratios, after: Ratios, conversations: int) -> Floats:
    """Return what each conversation adds to the difference, up to a common factor.

    Both runs are weighed by their pooled counts, so swapping a conversation's two sides does
    nothing but change its sign. That keeps the test valid for ratios, however few the items.
    """
    group = np.concatenate([before.group, after.group])
    hits, total = np.append(before.hits, after.hits), np.append(before.total, after.total)
    pooled_hits, pooled_total = np.bincount(group, hits), np.bincount(group, total)
    worth = _ratio(hits - _ratio(pooled_hits, pooled_total)[group] * total, pooled_total[group])
    worth[: len(before.group)] *= -1
    gains = _sums(np.concatenate([before.conversation, after.conversation]), worth, conversations)
    return np.where(np.abs(gains) > _ROUNDING / conversations, gains, 0.0)


def _p_values(gains: Floats) -> Floats:
    """Return how often swapping the runs at random moves any metric as far as each one moved."""
    gains = gains[gains.any(axis=1)]
    scaled = _ratio(gains, np.linalg.norm(gains, axis=0))
    total = scaled.sum(axis=0)
    swapped = np.hstack([scaled.T @ swaps for swaps in _swaps(len(gains))])
    by_chance = np.sort(np.abs(total[:, None] - 2 * swapped).max(axis=0))
    # Ties count half. Counted whole, they would make a test at 5% behave like one at 3%.
    smaller = np.searchsorted(by_chance, [abs(total) - _ROUNDING, abs(total) + _ROUNDING])
    p_values = 1 - smaller.mean(axis=0) / len(by_chance)
    all_alike = np.maximum(2.0 ** (1 - np.count_nonzero(gains, axis=0)), 1 / _SWAPS)
    return np.asarray(np.minimum(np.maximum(p_values, all_alike), 1.0))


def _swaps(count: int) -> Iterator[NDArray[np.integer]]:
    """Yield all ways to swap the runs within conversations, or a sample, one way to a column."""
    if count <= _EXACT_UP_TO:
        yield np.arange(2**count) >> np.arange(count)[:, None] & 1
        return
    seeded = np.random.default_rng(0)
    width = max(_BITS_AT_ONCE >> count.bit_length(), 8)
    for _ in range(_SWAPS // width):
        bits = np.unpackbits(np.frombuffer(seeded.bytes(count * width // 8), np.uint8))
        yield bits.reshape(count, width)


def _student(freedom: int) -> float:
    """Return the 97.5th percentile of Student's t, by the Cornish-Fisher series."""
    if freedom <= 2:
        return (12.706, 4.303)[freedom - 1]
    return _Z + 2.37227 / freedom + 2.82250 / freedom**2 + 2.55585 / freedom**3 + 1.59 / freedom**4


def _sums(index: Indices, values: Floats, length: int) -> Floats:
    return np.bincount(index, values, length).astype(np.float64)


def _ratio(above: NDArray[np.number], below: NDArray[np.number]) -> Floats:
    """Divide, giving 0 where the divisor is 0."""
    return np.asarray(np.divide(above, below, out=np.zeros(above.shape), where=below > 0))


class Numbering:
    """Numbers for conversations and labels, which both runs of a comparison must share."""

    def __init__(self, results: Sequence[Result]) -> None:
        names = {result.id: result.conversation or result.id for result in results}
        numbers = {name: number for number, name in enumerate(sorted(set(names.values())))}
        self.conversations = len(numbers)
        self.conversation_of: Mapping[str, int] = {id: numbers[name] for id, name in names.items()}
        self._labels: dict[str, int] = {}

    def label(self, name: str) -> int:
        return self._labels.setdefault(name, len(self._labels))


def ratios_of(setup: Setup, results: Sequence[Result], numbering: Numbering) -> dict[str, Ratios]:
    """Return each metric's ratios. An item weighs the same however often it was tried."""
    tries = Counter(result.id for result in results)
    counts = defaultdict(list)
    for result in results:
        conversation = numbering.conversation_of[result.id]
        for (kind, label), amount in tally(setup, result).items():
            counts[kind].append((conversation, numbering.label(label), amount / tries[result.id]))

    def ratios(metric: str) -> Ratios:
        entries = [
            (conversation, label, amount * hits, amount * total)
            for kind, (hits, total) in _WORTH[metric].items()
            for conversation, label, amount in counts[kind]
        ]
        table = np.array(entries, dtype=float).reshape(-1, 4).T
        return Ratios(table[0].astype(np.intp), table[1].astype(np.intp), table[2], table[3])

    return {metric: ratios(metric) for metric in measure(setup, results)}
