"""Pacing and retrying one model's requests, so that a 429 to one thread slows them all."""

import threading
import time
from collections import deque
from contextlib import suppress

from msgspec import Struct

from cli_chat.core import http
from cli_chat.core.errors import ModelAccessError, ModelError
from cli_chat.models.errors import RequestError

_MARGIN = 1.04
# The share by which a step shortens the spacing. Probing too eagerly costs a pause each time.
_MIN_SPEED_UP, _MAX_SPEED_UP, _SPEED_UP_GROWTH = 0.00005, 0.25, 1.03
_STEPS_PER_SECOND = 5
_REMEMBERED_REQUESTS = 1_000
_MAX_LOST_TURNS = 20


class Slot(Struct, frozen=True, eq=False):
    """Permission to send one request."""

    time: float
    interval: float
    """The spacing of requests at that time."""


class RateLimiter:
    """Spaces requests, from the first 429 on, at the rate that got through.

    Each accepted request shortens the spacing, and more so the longer no 429 comes, in case the
    limit is higher than it seemed.
    """

    def __init__(self) -> None:
        self.accepted = 0
        self.pauses = 0
        """One for each wave of 429s, however many threads it met."""
        self.fruitless_pauses = 0
        """Those since a request was last accepted."""
        self._lock = threading.Lock()
        self._queue = threading.Lock()
        self._recent: deque[Slot] = deque(maxlen=_REMEMBERED_REQUESTS)
        self._paused_at = self._next_at = float("-inf")
        self._interval = 0.0
        self._speed_up = _MAX_SPEED_UP

    def acquire(self, deadline: float | None = None) -> Slot:
        """Wait for a turn. One that would come after the deadline raises at once."""
        no_turn = RequestError("is over its rate limit", "Try again later.")
        patience = -1 if deadline is None else max(deadline - time.monotonic(), 0)
        if not self._queue.acquire(timeout=patience):
            raise no_turn
        try:
            while (wait := self._next_at - time.monotonic()) > 0:
                if deadline is not None and self._next_at > deadline:
                    raise no_turn
                time.sleep(wait)
            with self._lock:
                self._recent.append(slot := Slot(time.monotonic(), self._interval))
                self._next_at = max(self._next_at, slot.time + self._interval)
                return slot
        finally:
            self._queue.release()

    def on_accepted(self, slot: Slot) -> None:
        with self._lock:
            self.accepted += 1
            self.fruitless_pauses = 0
            if slot.time > self._paused_at:
                step = min(self._interval * _STEPS_PER_SECOND, 1)
                self._interval *= 1 - self._speed_up * step
                self._speed_up = min(self._speed_up * _SPEED_UP_GROWTH**step, _MAX_SPEED_UP)

    def on_refused(self, slot: Slot, retry_after: float | None) -> float:
        """Hold every request back, and return for how many seconds."""
        with self._lock:
            now = time.monotonic()
            if slot.time > self._paused_at:
                self._paused_at = now
                self.pauses += 1
                self.fruitless_pauses += 1
            # A Retry-After of 0 is a fraction of a second that was rounded down.
            wait = http.retry_delay(max(self.fruitless_pauses, 1), retry_after or None)
            self._next_at = max(self._next_at, now + wait)
            with suppress(ValueError):
                self._recent.remove(slot)
            window = max(wait, 1)
            passed = sum(each.time > self._paused_at - window for each in self._recent)
            # Once paced, we were only just too fast, so the refused request counts too.
            estimate = window / (passed + bool(slot.interval)) if passed else min(wait, 1)
            self._interval = max(estimate, slot.interval) * _MARGIN
            # One request that passed says little about the limit; five say a lot.
            self._speed_up = max(_MAX_SPEED_UP / max(passed, self.pauses) ** 5, _MIN_SPEED_UP)
            return wait


class RetryBudget:
    """The retries of one call."""

    def __init__(self, allowed: int, limiter: RateLimiter) -> None:
        self.used = 0
        self._allowed = allowed
        self._limiter = limiter
        self._lost_turns = 0
        self._accepted, self._pauses = limiter.accepted, limiter.pauses

    def spend(self, failure: RequestError, cause: str) -> float:
        """Return the wait before the next attempt, or raise if there is to be none."""
        is_limited, requested = failure.status == 429, failure.retry_after
        if requested and requested > http.MAX_RETRY_SECONDS:
            remedy = f"Its Retry-After of {requested:,.0f} s is too long to wait for. Try then."
            raise (ModelAccessError if is_limited else ModelError)(f"{cause}. {remedy}")
        if is_limited:
            self._count_rate_limit()
        else:
            self.used += 1
        # As many as two calls in a row may use up: one alone may be refused for its size.
        if is_limited and self._limiter.fruitless_pauses >= 2 * (self._allowed + 1):
            remedy = "It refuses every request. Check the quota, or raise CLI_CHAT_RETRIES."
            raise ModelAccessError(f"{cause}. {remedy}")
        if self.used > self._allowed:
            raise ModelError(f"{cause}. {failure.remedy}")
        return http.retry_delay(self.used, requested)

    def _count_rate_limit(self) -> None:
        """Count each pause as a retry, but not a turn lost while other calls get through."""
        limiter = self._limiter
        if limiter.accepted > self._accepted and self._lost_turns < _MAX_LOST_TURNS:
            self.used, self._lost_turns = 1, self._lost_turns + 1
        else:
            self.used += max(limiter.pauses - self._pauses, 1)
        self._accepted, self._pauses = limiter.accepted, limiter.pauses
