"""What every bot offers."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cli_chat.core.events import Event
from cli_chat.core.messages import Message
from cli_chat.core.turn import State
from cli_chat.site.site import Site

Events = Generator[Event, None, None]

BUILTIN = "builtin"
OFFLINE = "offline"


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that a bot is given for one turn."""

    site: Site
    message: str
    session_id: str = ""
    number: int = 1
    history: Sequence[Message] = ()
    turns_left_out: int = 0
    """How many turns came before `history`."""
    state: State = field(default_factory=State)
    features: Mapping[str, bool] = field(default_factory=dict)
    """Overrides of the site's features."""
    cta: int | None = None
    model: str = OFFLINE
    classify_only: bool = False
    """Stop once the intent and the skills are known."""


class Bot(Protocol):
    """Safe to share among threads and conversations."""

    @property
    def memory(self) -> int | None:
        """How many earlier turns it can use. None is all of them."""

    def respond(self, request: Request) -> Events:
        """Answer, event by event. Closing the generator cancels the work."""

    def close(self) -> None: ...
