"""Scores on traces and experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cli_chat.core.errors import LangfuseError
from cli_chat.core.files import digest
from cli_chat.core.text import shorten
from cli_chat.core.turn import Turn
from cli_chat.langfuse.config import StatusError
from cli_chat.langfuse.connection import Connection

_COMMENT_CHARACTERS = 2_000
_REASON_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Score:
    name: str
    value: float
    comment: str | None = None

    def request(
        self, owner: str, time: datetime, environment: str, **target: str
    ) -> dict[str, Any]:
        """Return the fields to send. With the same owner and time, it replaces an earlier one."""
        return {
            "id": score_id(owner, self.name),
            "timestamp": time,
            "name": self.name,
            "value": float(self.value),
            "environment": environment,
            **({"comment": self.comment} if self.comment else {}),
            **target,
        }


def score_id(owner: str, name: str) -> str:
    return digest(f"{owner}\n{name}")


def unsupported_score(turn: Turn) -> Score:
    """Count the values that the check stopped, and name them in the comment."""
    named = "; ".join(f"{each.kind}: {each.text}" for each in turn.unsupported)
    return Score("unsupported", len(turn.unsupported), named)


def send_scores(connection: Connection, requests: Sequence[dict[str, Any]]) -> None:
    """Send scores in one request, and raise if Langfuse rejects any."""
    from cli_chat.langfuse import sdk

    redact, batch = connection.config.redact, []
    for fields in requests:
        if comment := fields.get("comment"):
            fields = fields | {"comment": shorten(redact(comment), _COMMENT_CHARACTERS)}
        batch.append(sdk.api.CreateScoreRequest(**fields))
    try:
        with connection.api() as api:
            reply = api.scores.create(request=batch)
    except StatusError as error:
        if error.status == 400:  # an old server takes no list
            connection.require_supported_version()
        raise
    for rejection in getattr(reply, "errors", []):
        reason = shorten(redact(rejection.message), _REASON_CHARACTERS)
        raise LangfuseError(f"Langfuse rejected a score: {reason}")
