"""Undo and fork stored conversations, which needs no site."""

from dataclasses import replace

from cli_chat.core.errors import UsageError
from cli_chat.core.text import count
from cli_chat.core.turn import Turn
from cli_chat.history.base import History


def drop_last_turn(history: History, session_id: str) -> Turn:
    """Drop the last turn and return it. The caller holds the conversation's lock."""
    last = next(iter(history.turns(session_id, last=1)), None)
    if last is None:
        raise UsageError("There is no turn to undo. Send a message first.")
    require_local_history(last, "undo")
    history.truncate(session_id, last.number - 1)
    return last


def copy_turns(history: History, session_id: str, new_id: str, at: int | None) -> list[Turn]:
    """Store the first `at` turns, or all, as a new conversation."""
    turns = history.turns(session_id)
    if at is not None and not 1 <= at <= len(turns):
        raise UsageError(
            f"{session_id} has {count(len(turns), 'turn')}, so it cannot be forked at {at}. "
            "Choose one of its turns."
        )
    if history.summary(new_id):
        raise UsageError(f"There is already a conversation {new_id}. Choose another id.")
    if turns:
        require_local_history(turns[-1], "fork")
    copies = [replace(turn, session_id=new_id) for turn in turns[:at]]
    history.append(copies)
    return copies


def require_local_history(last: Turn, action: str) -> None:
    if last.bot_session:
        raise UsageError(
            f"{last.bot} remembers the conversation for itself, so we cannot {action} it. "
            "Start a new one."
        )
