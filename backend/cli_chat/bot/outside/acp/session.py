"""One of the agent's sessions, as far as we have heard."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from acp import schema

from cli_chat.bot.outside.acp.updates import notice_of
from cli_chat.core.events import Notice

if TYPE_CHECKING:
    from cli_chat.bot.outside.acp.exchange import Exchange

_NOTICES_KEPT = 20


@dataclass
class Session:
    id: str
    is_open: bool = False
    model: str | None = None
    exchange: "Exchange | None" = None
    busy: threading.Lock = field(default_factory=threading.Lock)
    """Held from a prompt to its answer, which may come well after we have cancelled it."""
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=_NOTICES_KEPT))
    """Those that came between turns."""

    def hear(self, update: object) -> None:
        """Between turns the rest is dropped, and with it the replay of `session/load`."""
        if isinstance(update, schema.ConfigOptionUpdate):
            self.configure(update.config_options)
        if self.exchange:
            self.exchange.hear(update)
        elif isinstance(update, schema.SessionUpdateNotice):
            self.notices.append(notice_of(update))

    def configure(self, options: Sequence[object] | None) -> None:
        selects = (o for o in options or () if isinstance(o, schema.SessionConfigOptionSelect))
        models = (each.current_value for each in selects if (each.category or each.id) == "model")
        self.model = next(models, self.model)
