"""Work out a conversation's state from its messages, for a caller that keeps nothing else."""

from dataclasses import replace

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.forms import Forms
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.step import Evidence
from cli_chat.bot.builtin.understand import understand
from cli_chat.core.threads import result_of
from cli_chat.core.turn import State

_MESSAGES_REPLAYED = 100


def recall(request: Request, resources: Resources) -> State:
    """Run the forms over the latest messages again."""
    state, history = State(), request.history
    for place in range(max(len(history) - _MESSAGES_REPLAYED, 0), len(history)):
        if history[place].role == "user":
            message, earlier = history[place].content, history[:place]
            then = replace(request, message=message, history=earlier, state=state)
            step = Forms(then, result_of(understand(then, resources))).next_step()
            state = step.given(Evidence.NEAR).state
    return state
