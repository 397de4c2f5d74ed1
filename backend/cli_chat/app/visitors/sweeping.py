"""Remove what expired conversations leave behind."""

import time
from concurrent.futures import ThreadPoolExecutor

from cli_chat.app.feedback import sweep_ratings
from cli_chat.history.base import History
from cli_chat.history.shared_state import SharedState

_INTERVAL_SECONDS = 3_600


class Sweeper:
    def __init__(self, shared: SharedState, history: History) -> None:
        self._shared, self._history = shared, history
        self._thread = ThreadPoolExecutor(1, "sweeper")
        self._due_at = time.monotonic()

    def sweep_if_due(self) -> None:
        """Start a sweep in the background, at most once an hour."""
        if (now := time.monotonic()) >= self._due_at:
            self._due_at = now + _INTERVAL_SECONDS
            self._thread.submit(sweep_ratings, self._shared, self._history)

    def close(self) -> None:
        self._thread.shutdown()
