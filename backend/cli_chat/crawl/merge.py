"""A three-way merge of the user's edit of a page with the source's change, by sentences."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from cli_chat.text.numbers import NUMBER
from cli_chat.text.sentences import sentence_ends


@dataclass(frozen=True, slots=True, order=True)
class _Change:
    """The base's pieces from `start` up to `end` become `text`."""

    start: int
    end: int
    text: str


def merge(base: str, edited: str, source: str) -> str | None:
    """Return `base` with the changes of both other versions, or None if they collide.

    They collide if both change one sentence or line, or add text at one place, or if the edit
    repeats a figure that the source has dropped.
    """
    pieces = _pieces(base)
    changes = sorted({*_changes(pieces, edited), *_changes(pieces, source)})
    if any(_collide(first, second) for first, second in pairwise(changes)):
        return None
    for change in reversed(changes):
        pieces[change.start : change.end] = [change.text]
    merged = "".join(pieces)
    return None if _repeats_old_figure(base, source, merged) else merged


def _pieces(text: str) -> list[str]:
    """Cut a text into its sentences or lines and the space between them, losing nothing."""
    pieces = []
    for line in re.split(r"(\n+)", text):
        for start, end in pairwise([0, *sentence_ends(line), len(line)]):
            sentence = line[start:end].rstrip()
            pieces += [sentence, line[start + len(sentence) : end]]
    return [piece for piece in pieces if piece]


def _changes(base: list[str], text: str) -> list[_Change]:
    """Return what turns `base` into `text`. White space alone does not part two changes."""
    pieces = _pieces(text)
    changes, start, new_start = [], 0, 0
    for at, new_at, size in Levenshtein.editops(base, pieces).as_matching_blocks():
        is_between_changes = at > start and at + size < len(base)
        if size and is_between_changes and not "".join(base[at : at + size]).strip():
            continue
        if (at, new_at) != (start, new_start):
            changes.append(_Change(start, at, "".join(pieces[new_start:new_at])))
        start, new_start = at + size, new_at + size
    return changes


def _collide(first: _Change, second: _Change) -> bool:
    return second.start < first.end or first.start == second.end


def _repeats_old_figure(base: str, source: str, merged: str) -> bool:
    """True if the source replaced a figure that the edit brings back, as in a new heading."""
    old, new, kept = (Counter(re.findall(NUMBER, text)) for text in (base, source, merged))
    return any(kept[figure] > new[figure] for figure in old - new)
