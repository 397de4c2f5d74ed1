"""Choose between answering and redirecting."""

from cli_chat.core.events import Routed

SUPPORT = "SUPPORT"
OFF_TOPIC = "OFFTOPIC"
CONTEXT = "CONTEXT"

_NEAR_AGAINST_INTENT = 0.5


def choose_route(
    intent: str | None, *, is_pleasantry: bool, nearness: float, has_tools: bool
) -> Routed:
    """The first rule that fits decides, and evidence comes before intent."""
    if is_pleasantry:
        return Routed("ANSWER", "the message is a greeting, thanks or a goodbye")
    if intent not in (SUPPORT, OFF_TOPIC):
        return Routed("ANSWER", f"the intent {intent} is not one that is redirected")
    if nearness >= _NEAR_AGAINST_INTENT:
        return Routed("ANSWER", f"the intent is {intent}, but a page may answer this")
    if has_tools:
        return Routed("ANSWER", f"the intent is {intent}, but the model has a tool for it")
    return Routed("REDIRECT", f"the intent is {intent}, and no page is near")
