"""Choosing between answering and redirecting. The first rule that fits decides."""

from collections.abc import Callable

from cli_chat.bot.utterances import pleasantry
from cli_chat.core.events import Classified, Routed

SUPPORT = "SUPPORT"
OFF_TOPIC = "OFFTOPIC"
CONTEXT = "CONTEXT"


def choose_route(
    message: str, classified: Classified, *, site_answers: Callable[[], bool], has_tools: bool
) -> Routed:
    intent = classified.intent
    if pleasantry(message):
        return Routed("ANSWER", "the message is a greeting, thanks or a goodbye")
    if intent not in (SUPPORT, OFF_TOPIC):
        return Routed("ANSWER", f"the intent {intent} is not one that is redirected")
    if site_answers():
        return Routed("ANSWER", f"the intent is {intent}, but the site answers this well")
    if has_tools:
        return Routed("ANSWER", f"the intent is {intent}, but the model has a tool for it")
    return Routed("REDIRECT", f"the intent is {intent}, and the site has no good answer")
