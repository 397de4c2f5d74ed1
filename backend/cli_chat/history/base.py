"""What every store of conversations offers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from cli_chat.core.turn import Turn


@dataclass(frozen=True, slots=True)
class Summary:
    session_id: str
    site_name: str
    created_at: str
    last_message_at: str
    turn_count: int
    first_query: str
    """Shortened to one line."""


class History(Protocol):
    """A conversation exists while it has a turn. Safe to share among threads.

    Every method raises `HistoryError` when the store fails.
    """

    @property
    def name(self) -> str:
        """Which store this is, for people and for comparing. It holds no password."""

    def lock(self, session_id: str) -> AbstractContextManager[None]:
        """Wait until no other thread or process works on this conversation."""

    def summary(self, session_id: str) -> Summary | None: ...

    def turns(self, session_id: str, *, last: int | None = None) -> list[Turn]:
        """Oldest first: all of them, or the last few."""

    def append(self, turns: Sequence[Turn]) -> None:
        """Store one conversation's next turns, all or none. Their numbers must follow on."""

    def replace_last(self, turn: Turn) -> None:
        """Put it in the place of the last turn, whose number it has. On failure the old stays."""

    def truncate(self, session_id: str, keep: int) -> None:
        """Drop all turns after the first `keep`. With 0, the conversation is gone."""

    def summaries(
        self,
        *,
        site_name: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Summary]:
        """By the time of the last message, newest first."""

    def session_ids(self, prefix: str, *, limit: int) -> list[str]:
        """The ids that start with `prefix`, in alphabetical order."""

    def close(self) -> None: ...
