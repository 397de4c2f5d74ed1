"""A run's metrics in the form that the statistics need."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cli_chat.evals.comparing.statistics import Ratios
from cli_chat.evals.runs.metrics import measure, tally
from cli_chat.evals.runs.results import Result, Setup

_PASSES = {"passes": (1, 0), "tries": (0, 1)}
_F1 = {"right": (2, 0), "expected": (0, 1), "chosen": (0, 1)}

# What each count of a result's tally adds to a metric's hits, and to its total.
_WORTH = {
    "accuracy": _PASSES,
    "pass_rate": _PASSES,
    "similarity": {"similarity": (1, 0), "compared": (0, 1)},
    "checks": {"checks met": (1, 0), "checked": (0, 1)},
    "macro_f1": _F1,
    "micro_f1": _F1,
    "recall": {"right": (1, 0), "expected": (0, 1)},
    "precision": {"right": (1, 0), "chosen": (0, 1)},
}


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
    """By metric. An item weighs the same however often it was tried."""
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
