"""Summarise turns and conversations, so that lists and reports need not read whole turns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from msgspec import Struct

from cli_chat.core.clock import timestamp
from cli_chat.core.text import shorten
from cli_chat.core.turn import Turn, Unsupported

VISITOR_PREFIX = "web_"
"""The start of the id of each conversation that the server makes."""

Rating = Literal["up", "down"]
Flag = Literal["answered", "unanswered", "stopped", "failed", "up", "down", "lead", "review"]
"""A fact about a turn. A conversation has the flags of all its turns, and is listed by each."""
Outcome = Literal["missing", "lead", "failed", "stopped", "unanswered", "answered"]

_NEEDS_REVIEW: frozenset[Flag] = frozenset({"unanswered", "stopped", "failed", "down"})
_OUTCOMES: tuple[Outcome, ...] = ("lead", "failed", "stopped", "unanswered", "answered")
_QUERY_WIDTH = 120
_UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)


class TurnSummary(Struct, frozen=True, kw_only=True):
    """What reports, searches and the review queue need of a turn. Most fields are the Turn's."""

    id: str
    number: int
    created_at: str
    """In UTC, in the form that sorts."""
    query: str
    response: str = ""
    status: str = "ok"
    answered: bool = False
    unanswered_reason: str | None = None
    intent: str | None = None
    route: str | None = None
    unsupported: list[Unsupported] = []
    error: str | None = None
    """Why the turn failed, or why the model did and the offline reply was given."""
    total_ms: float | None = None
    cost: float | None = None
    pages: list[str] = []
    """The pages that the answer cites."""
    has_lead: bool = False
    """A booking or a handoff was complete when the turn ended."""
    rating: Rating | None = None

    @classmethod
    def of(cls, turn: Turn, rating: Rating | None = None) -> Self:
        forms = (turn.state.booking, turn.state.handoff)
        return cls(
            id=turn.id,
            number=turn.number,
            created_at=time_of(turn),
            query=turn.query,
            response=turn.response,
            status=turn.status,
            answered=turn.answered,
            unanswered_reason=turn.unanswered_reason,
            intent=turn.intent,
            route=turn.route,
            unsupported=turn.unsupported,
            error=turn.error or turn.model_error,
            total_ms=turn.timings_ms.get("total"),
            cost=turn.cost,
            pages=list(dict.fromkeys(source.page for source in turn.sources if source.cited)),
            has_lead=any(form and form.step == "complete" for form in forms),
            rating=rating,
        )

    @property
    def flags(self) -> set[Flag]:
        facts: dict[Flag, object] = {
            "answered": self.answered,
            "unanswered": self.status == "ok" and not self.answered and self.route != "BOOKING",
            "stopped": self.unsupported,
            "failed": self.status == "failed" or self.error,
            "up": self.rating == "up",
            "down": self.rating == "down",
            "lead": self.has_lead,
        }
        flags = {flag for flag, holds in facts.items() if holds}
        return flags | {"review"} if flags & _NEEDS_REVIEW else flags


@dataclass(slots=True)
class Summary:
    """A conversation in brief. One with no turn stands for a conversation that Redis evicted."""

    session_id: str
    site_name: str
    created_at: str
    last_message_at: str
    turn_count: int
    first_query: str
    """Shortened to one line."""
    flags: list[Flag] = field(default_factory=list)
    is_visitor: bool = field(init=False)
    outcome: Outcome = field(init=False)
    """The first of lead, failed, stopped, unanswered and answered that is among the flags."""
    rating: Rating | None = field(init=False)
    """Down if any turn is rated down, else up if any is rated up."""

    def __post_init__(self) -> None:
        self.is_visitor = self.session_id.startswith(VISITOR_PREFIX)
        found = [each for each in _OUTCOMES if each in self.flags]
        self.outcome = found[0] if found else "unanswered" if self.turn_count else "missing"
        self.rating = "down" if "down" in self.flags else "up" if "up" in self.flags else None

    @classmethod
    def of(cls, session_id: str, site_name: str, turns: Sequence[TurnSummary]) -> Self:
        """Summarise a conversation from all its turns."""
        first, last = turns[0], turns[-1]
        query, flags = shorten(first.query, _QUERY_WIDTH), _flags_of(turns)
        return cls(
            session_id, site_name, first.created_at, last.created_at, last.number, query, flags
        )

    def extended(self, turns: Sequence[TurnSummary]) -> "Summary":
        """Return the summary as it is once these turns have followed."""
        last, flags = turns[-1], _flags_of(turns, self.flags)
        start = self.session_id, self.site_name, self.created_at
        return Summary(*start, last.created_at, last.number, self.first_query, flags)

    @property
    def cursor(self) -> str:
        """Its place in a listing. Pass it as `after` to get the conversations that follow it."""
        return f"{self.last_message_at} {self.session_id}"


class Outline(Struct, frozen=True):
    """A conversation's summary, with that of each turn."""

    summary: Summary
    turns: list[TurnSummary]


def time_of(turn: Turn) -> str:
    """Return the turn's time in the form that sorts. An unreadable time counts as 1970."""
    try:
        moment = datetime.fromisoformat(turn.created_at)
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    except (ValueError, OverflowError):
        return timestamp(_UNKNOWN_TIME)


def _flags_of(turns: Iterable[TurnSummary], earlier: Iterable[Flag] = ()) -> list[Flag]:
    return sorted({*earlier, *(flag for turn in turns for flag in turn.flags)})
