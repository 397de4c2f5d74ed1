"""Gather ranked passages into sources: runs of neighbouring passages from one section."""

from collections.abc import Iterable, Sequence
from itertools import groupby

Run = list[int]
"""The positions of a source's passages, in order."""

_SOURCES_WITH_NEIGHBOURS = 15


def best_runs(order: Iterable[int], sections: Sequence[int], limit: int) -> list[Run]:
    """Take the best passages, the first few with their neighbours, and join those that touch."""
    runs: list[set[int]] = []
    run_of: dict[int, set[int]] = {}
    for position in order:
        if position in run_of:
            continue
        around = with_neighbours([position], sections)
        added = around - run_of.keys() if len(runs) < _SOURCES_WITH_NEIGHBOURS else {position}
        run = next((run_of[each] for each in sorted(around) if each in run_of), None)
        if run is None:
            if len(runs) == limit:
                continue
            runs.append(run := set())
        run |= added
        run_of |= dict.fromkeys(added, run)
    return [sorted(run) for run in runs]


def whole_sections(sections: Sequence[int]) -> list[Run]:
    return [list(run) for _, run in groupby(range(len(sections)), sections.__getitem__)]


def with_neighbours(positions: Iterable[int], sections: Sequence[int]) -> set[int]:
    """Add the passage before and after each, where that is in the same section."""
    return {
        other
        for position in positions
        for other in range(max(position - 1, 0), min(position + 2, len(sections)))
        if sections[other] == sections[position]
    }
