"""A turn's ids in Langfuse. They follow from the turn, so an item can link to an unsent trace."""

from hashlib import sha256

from cli_chat.core.files import digest
from cli_chat.core.turn import Turn


def trace_id(turn: Turn) -> str:
    """A fork's copy of a turn is in another session, so it is another trace."""
    identity = f"{turn.session_id}\n{turn.number}\n{turn.id}\n{turn.created_at}"
    return sha256(identity.encode()).hexdigest()[:32]


def observation_id(turn: Turn, place: int = 0) -> str:
    """The root is at place 0."""
    return digest(f"{trace_id(turn)}\n{place}")
