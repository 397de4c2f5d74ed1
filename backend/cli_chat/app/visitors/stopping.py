"""A visitor's request to stop an answer, which may be running in another worker."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass

from cli_chat.app.visitors.counters import Counters
from cli_chat.core import limits
from cli_chat.core.errors import HistoryError
from cli_chat.core.events import Event, Finished
from cli_chat.core.files import digest

_POLL_SECONDS = 1


@dataclass(frozen=True, slots=True)
class StopSignal:
    """Belongs to one message, known by its conversation and its idempotency key."""

    counters: Counters
    session_id: str
    key: str | None

    def send(self) -> None:
        self.counters.add(self._counter, 1, limits.SERVED_TURN_SECONDS)

    def watch(self, events: Generator[Event, None, None]) -> Generator[Event, None, None]:
        """Yield a turn's events, and cancel the turn once the signal is sent."""
        due_at = time.monotonic() + _POLL_SECONDS
        with closing(events):
            for event in events:
                yield event
                if self.key and time.monotonic() >= due_at and not isinstance(event, Finished):
                    with suppress(HistoryError):  # the store may be back before the turn ends
                        if self.counters.count(self._counter):
                            return
                    due_at = time.monotonic() + _POLL_SECONDS

    @property
    def _counter(self) -> str:
        return f"stop:{self.session_id}:{digest(self.key or '')}"
