"""The limit on requests from one address."""

from dataclasses import dataclass
from typing import Literal

from cli_chat.app.visitors.counters import Counters
from cli_chat.app.visitors.errors import TooFastError
from cli_chat.core.files import digest

_READS_PER_MESSAGE = 10


@dataclass(frozen=True, slots=True)
class Throttle:
    site_name: str
    counters: Counters
    messages_per_minute: int

    def count(self, action: Literal["start", "send", "read"], address: str) -> None:
        """Count one request, and raise `TooFastError` if it is over this minute's limit."""
        used, seconds = self.counters.add(f"{action}:{self.site_name}:{digest(address)}", 1, 60)
        if used > self.messages_per_minute * (_READS_PER_MESSAGE if action == "read" else 1):
            raise TooFastError(seconds)
