"""What the forms make of one message."""

from dataclasses import dataclass
from enum import IntEnum

from cli_chat.bot.base import Events
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.events import Notice, Routed, StageStarted, StateChanged, Text
from cli_chat.core.turn import State
from cli_chat.site.site import Site

_CLOSE = 0.8
"""The nearness from which a page is plainly on the message's subject."""


class Evidence(IntEnum):
    """What the site has on a question, from the least to the most."""

    NONE = 0
    NEAR = 1
    CLOSE = 2
    SURE = 3
    APPROVED = 4

    @classmethod
    def of(cls, found: Found, site: Site) -> "Evidence":
        if found.approved:
            return cls.APPROVED
        if not found.is_near:
            return cls.NONE
        if found.retrieval.confidence >= site.config.min_confidence:
            return cls.SURE
        return cls.CLOSE if found.retrieval.nearness >= _CLOSE else cls.NEAR


@dataclass(frozen=True, slots=True)
class Step:
    state: State
    question: str | None = None
    """What the later stages must answer. The form's `reply` follows that answer."""
    reply: str = ""
    routed: Routed | None = None
    """Set if the forms have acted on the message."""
    notice: str = ""
    needs: Evidence = Evidence.NONE
    otherwise: "Step | None" = None
    """The step to take instead if the site has less on the question than this one `needs`."""

    def given(self, evidence: Evidence) -> "Step":
        """Return the step to take, now that the site has been searched."""
        return self.otherwise.given(evidence) if self.otherwise and evidence < self.needs else self

    def commit(self) -> Events:
        """Announce the new state. Whoever keeps leads stores one before the turn goes on."""
        if self.routed:
            yield StateChanged(self.state)

    def say(self) -> Events:
        yield from self.commit()
        if self.routed and not self.question:
            yield StageStarted(self.routed.route.lower())
            yield self.routed
        if self.reply:
            yield Text(self.reply)
        if self.notice:
            yield Notice(self.notice)
