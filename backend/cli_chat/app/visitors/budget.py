"""The daily limit on a site's model calls."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cli_chat.app.visitors.counters import Counters
from cli_chat.app.visitors.log import log

_DAY_SECONDS = 86_400


@dataclass(slots=True)
class Reservation:
    is_granted: bool
    """False if today's calls are used up."""
    calls: int = 0
    """The calls that the turn made. The caller sets it."""


@dataclass(frozen=True, slots=True)
class Budget:
    site_name: str
    counters: Counters
    daily_calls: int

    @contextmanager
    def reserve(self, calls: int) -> Iterator[Reservation]:
        """Set calls aside for a turn, then settle for those that it made.

        They are counted first, so that turns side by side cannot all take the last one.
        """
        counter = f"calls:{self.site_name}:{int(time.time() // _DAY_SECONDS)}"
        is_granted = not calls or self._add(counter, calls) <= self.daily_calls
        if not is_granted and self._add(f"{counter}:told", 1) == 1:
            log.warning(
                "Today's model calls are used up for %s, so the offline answerer serves.",
                self.site_name,
            )
        reservation = Reservation(is_granted)
        try:
            yield reservation
        finally:
            if reservation.calls != calls:
                self._add(counter, reservation.calls - calls)

    def _add(self, counter: str, amount: int) -> int:
        return self.counters.add(counter, amount, _DAY_SECONDS)[0]
