"""Convert a conversation from version 1 of the stores.

It kept each turn as JSON, and the ratings among the server's state.
"""

from collections.abc import Mapping, Sequence

from cli_chat.core.errors import FileError
from cli_chat.core.turn import Turn
from cli_chat.history.base import Change
from cli_chat.history.packing import PackedTurn, pack
from cli_chat.history.summary import Rating, Summary, TurnSummary

_RATINGS: dict[str | None, Rating] = {"up": "up", "down": "down"}


def converted(
    old: Summary, records: Sequence[bytes], ratings: Mapping[str, str], ttl: float | None
) -> Change:
    """Return the change that stores the conversation anew. A damaged turn is kept as it is."""
    id, turns = old.session_id, []
    for number, record in enumerate(records, start=1):
        try:
            turn = Turn.from_json(record)
            turn.number = number
            turns.append(pack(turn, _RATINGS.get(ratings.get(f"{id} {turn.id}"))))
        except FileError:
            query = old.first_query if number == 1 else ""
            stub = TurnSummary(
                id="", number=number, created_at=old.last_message_at, query=query, status="damaged"
            )
            turns.append(PackedTurn(id, old.site_name, stub, record, {}))
    if not turns:  # Redis had evicted them
        return Change(None, Summary(id, old.site_name, "", old.last_message_at, 0, ""), ttl=ttl)
    summary = Summary.of(id, turns[0].site_name, [each.summary for each in turns])
    return Change(None, summary, turns, ttl)
