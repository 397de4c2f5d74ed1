"""What cli-chat has to say when the bot is not the built-in one."""

from cli_chat.cli.chat.choices import Choices
from cli_chat.cli.output import say, warn
from cli_chat.cli.rendering import Renderer
from cli_chat.core import events
from cli_chat.core.errors import UsageError


def check_options(choices: Choices) -> None:
    """Some options steer only the built-in bot, and must not seem to have worked."""
    if choices.cassette:
        raise UsageError(
            "This bot calls its own model, which --cassette can neither record nor stand in for. "
            "Leave it out."
        )
    given = {"--model": choices.model, "--feature": choices.features, "--open": choices.open_tools}
    for option in filter(given.get, given):
        warn(f"{option} is for the built-in bot. It has no effect on this one.")


class ModelLine(Renderer):
    """Names the model once the bot has reported it, unless that would cut into the answer."""

    def __init__(self) -> None:
        self._is_due = True

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.Text):
            self._is_due = False
        elif self._is_due and isinstance(event, events.Started) and event.model:
            self._is_due = False
            say(f"Model: {event.model}", dim=True)
