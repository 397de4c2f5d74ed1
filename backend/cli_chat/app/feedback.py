"""What comes back from visitors: their ratings."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from typing import Literal

from cli_chat.chat.service import Service
from cli_chat.core.turn import Turn
from cli_chat.history.base import History, Summary
from cli_chat.history.shared_state import SharedState, open_shared_state

Rating = Literal["up", "down"]

SERVED_PREFIX = "web_"

_RATINGS = "ratings"


def turn_key(turn: Turn) -> str:
    """Names a turn among the ratings."""
    return f"{turn.session_id} {turn.id}"


def save_rating(shared: SharedState, turn: Turn, rating: Rating) -> None:
    shared.put(_RATINGS, turn_key(turn), rating)


def erase_feedback(service: Service, session_ids: Collection[str]) -> None:
    """Erase those conversations' ratings."""
    with closing(open_shared_state(service.settings)) as shared:
        for key in shared.read(_RATINGS):
            if _session_of(key) in session_ids:
                shared.remove(_RATINGS, key)


def sweep_ratings(shared: SharedState, history: History) -> None:
    """Remove those whose conversation has expired."""
    for key in shared.read(_RATINGS):
        if history.summary(_session_of(key)) is None:
            shared.remove(_RATINGS, key)


def find_rated(
    service: Service, summaries: Iterable[Summary], rating: Rating
) -> Iterator[tuple[Summary, list[Turn]]]:
    """The conversations that have a turn with that rating, each with those turns."""
    with closing(open_shared_state(service.settings)) as shared:
        keys = {key for key, value in shared.read(_RATINGS).items() if value == rating}
    session_ids = set(map(_session_of, keys))
    for summary in summaries:
        if summary.session_id in session_ids:
            turns = service.history.turns(summary.session_id)
            if rated := [turn for turn in turns if turn_key(turn) in keys]:
                yield summary, rated


def _session_of(key: str) -> str:
    return key.partition(" ")[0]
