"""A lead, and how far its delivery has come."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from cli_chat.core.clock import timestamp

VERSION = 1

Kind = Literal["booking", "handoff"]
Status = Literal["new", "done", "withdrawn"]

COLUMNS = (
    *("id", "kind", "created_at", "site_name", "session_id", "turn", "email", "redirect_url"),
    *("first_message", "phone", "name", "request", "status", "source", "updated_at", "revision"),
    *("delivered", "delivery_error"),
)
"""The fields that owners see, in JSON and CSV."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """A lead's progress towards one receiver."""

    received: int = 0
    """The latest revision that the receiver has accepted."""
    attempts: int = 0
    due_at: float | None = 0
    """When to try next, in Unix time. None once it has arrived or was given up."""
    error: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    version: int = VERSION
    id: str
    kind: Kind
    created_at: str
    site_name: str
    session_id: str
    turn: int
    number: int
    """With the conversation and the kind, it is how a later turn finds this lead."""
    email: str | None = None
    redirect_url: str | None = None
    first_message: str = ""
    phone: str | None = None
    name: str | None = None
    request: str = ""
    """What the visitor wanted, in their own words."""
    status: Status = "new"
    source: Literal["visitor", "command"] = "command"
    updated_at: str = ""
    revision: int = 1
    """It grows with each change that receivers must be told of."""
    delivered: bool | None = None
    """None if there is nothing to send, as for a test conversation."""
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    """By the digest of each receiver's address."""
    expires_at: float | None = None

    @property
    def contact(self) -> str:
        return ", ".join(filter(None, [self.name, self.email, self.phone]))

    @property
    def delivery_error(self) -> str | None:
        return " ".join(each.error for each in self.deliveries.values() if each.error) or None

    @property
    def is_undelivered(self) -> bool:
        """True if it has neither reached every receiver nor been marked as done."""
        return self.delivered is False and self.status != "done"

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}

    def revised(self, **changes: Any) -> Self:
        """Return the lead with the visitor's changes, due to be sent again if any is new."""
        if (changed := replace(self, **changes)) == self:
            return self
        return replace(changed, updated_at=timestamp(), revision=self.revision + 1).unsent()

    def unsent(self) -> Self:
        """Return the lead as due now to every receiver that lacks this revision."""
        deliveries = {
            key: each if each.received == self.revision else Delivery(each.received)
            for key, each in self.deliveries.items()
        }
        delivered = False if self.source == "visitor" else None
        return replace(self, delivered=delivered, deliveries=deliveries)
