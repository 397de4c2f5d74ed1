"""Note how an answer ended, since the forms have the last word."""

from collections.abc import Generator
from contextlib import closing

from msgspec import Struct

from cli_chat.bot.base import Events
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.events import Classified, Event, Routed, Text, Unanswered
from cli_chat.core.turn import RULE_ROUTES, Route


class Outcome(Struct):
    intent: str | None
    wants_offer: bool
    """It is an approved answer that ends in the offer to pass the question on."""
    has_text: bool = False
    is_unanswered: bool = False
    form: Route | None = None
    """The form that the model asked for."""


def watch(
    answer: Events, found: Found, classified: Classified | None
) -> Generator[Event, None, Outcome]:
    """Pass an answer's events on, and return how it ended."""
    intent = classified.intent if classified else None
    outcome = Outcome(intent, bool(found.approved and found.approved.approved.handoff))
    with closing(answer):
        for event in answer:
            outcome.has_text |= isinstance(event, Text)
            outcome.is_unanswered |= isinstance(event, Unanswered)
            if isinstance(event, Routed) and event.route in RULE_ROUTES:
                outcome.form = event.route
            yield event
    return outcome
