"""Let turns compute one at a time.

Only one thread runs Python at once anyway. When hundreds are ready to, they wake each other at
every system call, which doubles the processor time of a turn.
"""

import threading
import time
from collections.abc import Generator
from contextlib import closing

from cli_chat.core.events import Event, ModelAsked, Progress

_STEP_SECONDS, _MAX_STEPS = 0.01, 10
_BUSY = 0.8
"""The share of one core from which this process has no time to spare."""


class Turnstile:
    """Admits a turn once the one before it has begun to wait for something, or has had its time."""

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._passed = threading.Event()
        self._passed.set()

    def admit(self, events: Generator[Event, None, None]) -> Generator[Event, None, None]:
        with self._queue:
            _wait_while_busy(self._passed)
            passed = self._passed = threading.Event()
        try:
            with closing(events):
                for event in events:
                    if isinstance(event, ModelAsked | Progress):
                        passed.set()
                    yield event
        finally:
            passed.set()


def _wait_while_busy(passed: threading.Event) -> None:
    """Wait for an earlier turn, unless it leaves the processor idle, as when it calls a server."""
    for _ in range(_MAX_STEPS):
        used = time.process_time()
        if passed.wait(_STEP_SECONDS) or time.process_time() - used < _BUSY * _STEP_SECONDS:
            return
