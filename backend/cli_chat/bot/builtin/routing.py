"""Choose between answering and redirecting."""

from collections.abc import Sequence

from cli_chat.core.events import Routed

SUPPORT = "SUPPORT"
OFF_TOPIC = "OFFTOPIC"
CONTEXT = "CONTEXT"

_NEAR_AGAINST_INTENT = 0.5


def choose_route(
    intent: str | None,
    *,
    is_pleasantry: bool,
    nearness: float,
    has_tools: bool,
    always_redirected: Sequence[str] = (),
) -> Routed:
    """Return the route of the first rule that fits. Evidence comes before a guessed intent."""
    if is_pleasantry:
        return Routed("ANSWER", "the message is a greeting, thanks or a goodbye")
    if is_among(intent, always_redirected):
        return Routed("REDIRECT", f"site.toml redirects the intent {intent}")
    if intent not in (SUPPORT, OFF_TOPIC):
        return Routed("ANSWER", f"the intent {intent} is not one that is redirected")
    if nearness >= _NEAR_AGAINST_INTENT:
        return Routed("ANSWER", f"the intent is {intent}, but a page may answer this")
    if has_tools:
        return Routed("ANSWER", f"the intent is {intent}, but the model has a tool for it")
    return Routed("REDIRECT", f"the intent is {intent}, and no page is near")


def is_among(intent: str | None, names: Sequence[str]) -> bool:
    return any(name.strip().upper() == (intent or "").upper() for name in names)
