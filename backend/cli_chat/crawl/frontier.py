"""The addresses that a crawl has still to visit, and their order."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass

from cli_chat.crawl.urls import DOCUMENT_SUFFIXES, is_off_site

MAX_SERIES = 25
MAX_ADDRESSES = 50_000

_VARIABLE = re.compile(r"\d+|(?<==)[^&]*")


@dataclass(frozen=True, slots=True, order=True)
class Target:
    key: str
    series: int = 0
    """How many look-alike addresses led here, as the months of a calendar lead to the next."""
    redirects: int = 0
    is_start: bool = False
    """True for the address that the user gave, and for where it redirects to."""

    def link(self, key: str) -> "Target":
        alike = shape_of(key) == shape_of(self.key)
        return Target(key, self.series + 1 if alike else self.series)


class Frontier:
    """The addresses still to visit, in order. Queries, documents and many of one shape wait."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self._shapes: Counter[str] = Counter()
        self._waiting: list[tuple[bool, int, bool, int, Target]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def is_full(self) -> bool:
        return len(self.seen) >= MAX_ADDRESSES

    def add(self, target: Target) -> None:
        key = target.key
        if key in self.seen or self.is_full:
            return
        self.seen.add(key)
        shape = shape_of(key)
        self._shapes[shape] += 1
        rank = -1 if target.redirects else self._shapes[shape] // MAX_SERIES
        waits = "?" in key or key.lower().endswith(DOCUMENT_SUFFIXES)
        heapq.heappush(self._waiting, (is_off_site(key), rank, waits, len(self.seen), target))

    def add_again(self, target: Target) -> None:
        self.seen.discard(target.key)
        self.add(target)

    def pop(self) -> Target:
        return heapq.heappop(self._waiting)[-1]


def shape_of(key: str) -> str:
    """Return an address without its numbers and its query's values."""
    return _VARIABLE.sub("…", key)
