"""What the forms make of one message."""

from dataclasses import dataclass

from cli_chat.bot.base import Events
from cli_chat.core.events import Notice, Routed, StageStarted, StateChanged, Text
from cli_chat.core.turn import State


@dataclass(frozen=True, slots=True)
class Step:
    state: State
    question: str | None = None
    """What the later stages must answer. The form's `reply` follows that answer."""
    reply: str = ""
    routed: Routed | None = None
    """Set if the forms have acted on the message."""
    notice: str = ""
    unless_approved: "Step | None" = None
    """The step to take instead if the question has no approved answer."""
    unless_near: "Step | None" = None
    """The step to take instead if no page is near the question."""

    def given(self, *, is_approved: bool, is_near: bool) -> "Step":
        """Return the step to take, now that the site has been searched."""
        if self.unless_approved and not is_approved:
            return self.unless_approved.given(is_approved=False, is_near=is_near)
        return self.unless_near if self.unless_near and not is_near else self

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
