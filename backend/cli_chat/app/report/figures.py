"""Count a period's turns, as a whole and step by step."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from math import ceil
from statistics import median
from typing import Literal, Self

from cli_chat.app.review.questions import Asked
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import UsageError

Unit = Literal["hour", "day", "week", "month"]

_LONGEST: dict[Unit, timedelta] = {
    "hour": timedelta(hours=36),
    "day": timedelta(days=45),
    "week": timedelta(weeks=30),
    "month": timedelta(days=3_660),
}


@dataclass(frozen=True, slots=True)
class Period:
    """It includes `since` and not `until`. Both are in the site's time zone."""

    since: datetime
    until: datetime

    @classmethod
    def between(cls, since: datetime, until: datetime, zone: tzinfo) -> Self:
        if not timedelta() < until - since <= _LONGEST["month"] or since.year < 1970:
            raise UsageError(
                "A report's period must start before it ends, and last at most ten years. "
                "Choose another --since."
            )
        return cls(since.astimezone(zone), until.astimezone(zone))

    @property
    def length(self) -> timedelta:
        return self.until.astimezone(UTC) - self.since.astimezone(UTC)

    @property
    def previous(self) -> "Period":
        since = self.since.astimezone(UTC) - self.length
        return Period(since.astimezone(self.since.tzinfo), self.since)

    @property
    def holds(self) -> Callable[[str], bool]:
        """Return a test of whether a timestamp is in the period."""
        low, high = timestamp(self.since), timestamp(self.until)
        return lambda at: low <= at < high

    @property
    def unit(self) -> Unit:
        """Return what one bar of its charts stands for."""
        return next(unit for unit, longest in _LONGEST.items() if self.length <= longest)


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    conversations: int
    turns: int
    answered: int
    """Turns of any kind that got an answer."""
    questions: int
    """Turns other than greetings, remarks and the steps of a form."""
    questions_answered: int
    share_answered: float | None
    """Of the questions, from 0 to 1."""
    rated_up: int
    rated_down: int
    leads: int
    stopped: int
    """Turns in which the check stopped a claim."""
    failed: int
    median_ms: float | None
    """The time from a question to the end of its reply."""
    p95_ms: float | None
    cost: float | None
    """In US dollars. None if no turn has a known cost."""


@dataclass(frozen=True, slots=True)
class Step:
    """One hour, day, week or month of a period. The first and the last may be partial."""

    start: datetime
    conversations: int
    """Each counts where its first turn of the period is."""
    conversations_before: int
    questions: int
    questions_answered: int


def figures_of(asked: Sequence[Asked], questions: Sequence[Asked], leads: int) -> Figures:
    flags = Counter(flag for each in asked for flag in each.turn.flags)
    answered = sum(each.turn.answered for each in questions)
    finished = (each.turn for each in questions if each.turn.status == "ok")
    times = sorted(turn.total_ms for turn in finished if turn.total_ms is not None)
    costs = [each.turn.cost for each in asked if each.turn.cost is not None]
    return Figures(
        conversations=len({each.session_id for each in asked}),
        turns=len(asked),
        answered=flags["answered"],
        questions=len(questions),
        questions_answered=answered,
        share_answered=round(answered / len(questions), 4) if questions else None,
        rated_up=flags["up"],
        rated_down=flags["down"],
        leads=leads,
        stopped=flags["stopped"],
        failed=flags["failed"],
        median_ms=round(median(times), 1) if times else None,
        p95_ms=round(times[ceil(0.95 * len(times)) - 1], 1) if times else None,
        cost=round(sum(costs), 6) if costs else None,
    )


def steps_of(
    period: Period, asked: Sequence[Asked], questions: Sequence[Asked], before: Sequence[Asked]
) -> list[Step]:
    """Count by the calendar of the period. The turns `before` it are moved on by its length."""
    starts = _starts(period)

    def counted(turns: Sequence[Asked], shift: timedelta = timedelta()) -> Counter[int]:
        edges = [timestamp(each.astimezone(UTC) - shift) for each in starts]
        return Counter(bisect_right(edges, each.turn.created_at) - 1 for each in turns)

    def openings(turns: Sequence[Asked]) -> list[Asked]:
        return list({each.session_id: each for each in reversed(turns)}.values())

    counts = (
        counted(openings(asked)),
        counted(openings(before), period.length),
        counted(questions),
        counted([each for each in questions if each.turn.answered]),
    )
    return [Step(start, *(each[at] for each in counts)) for at, start in enumerate(starts)]


def _starts(period: Period) -> list[datetime]:
    unit = period.unit
    start = period.since.replace(minute=0, second=0, microsecond=0)
    if unit != "hour":
        days_in = {"day": 0, "week": start.weekday(), "month": start.day - 1}[unit]
        start = start.replace(hour=0) - timedelta(days=days_in)
    starts = []
    while start < period.until:
        starts.append(start)
        if unit == "month":
            start = (start + timedelta(days=31)).replace(day=1)
        else:
            start += timedelta(**{f"{unit}s": 1})
    return starts
