"""What every bot offers."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cli_chat.core.events import Event
from cli_chat.core.messages import Message
from cli_chat.core.turn import State
from cli_chat.site.site import Site

Events = Generator[Event, None, None]


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that a bot is given for one turn."""

    site: Site
    message: str
    history: Sequence[Message] = ()
    state: State = field(default_factory=State)
    features: Mapping[str, bool] = field(default_factory=dict)
    """Overrides of the site's features."""
    cta: int | None = None
    model: str = "offline"


class Bot(Protocol):
    def respond(self, request: Request) -> Events:
        """Answer, event by event. Closing the generator cancels the work."""

    def close(self) -> None: ...
