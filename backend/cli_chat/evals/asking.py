"""Ask a model for one whole reply, as the judge and the simulated visitor do."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass

import orjson

from cli_chat.core.events import Event, Notice, Progress, Text
from cli_chat.core.messages import Message, ReplyDetails, Usage
from cli_chat.core.text import well_formed
from cli_chat.models.base import Model


@dataclass(slots=True)
class ModelUse:
    """What the calls to a model took."""

    calls: int = 0
    reused: int = 0
    """Replies that came from the cache or a cassette, and so needed no call."""
    tokens: int = 0
    cost: float | None = 0.0
    """In US dollars. None if a call's price is unknown."""

    def add(self, other: "ModelUse") -> None:
        self.calls += other.calls
        self.reused += other.reused
        self.tokens += other.tokens
        self.cost = None if self.cost is None or other.cost is None else self.cost + other.cost


def ask_model(
    model: Model, messages: list[Message], use: ModelUse | None = None
) -> Generator[Event, None, str]:
    """Return the text of the model's reply, and add what it took to `use`."""
    pieces, tokens = [], 0
    with closing(model.stream(messages)) as stream:
        for delta in stream:
            match delta:
                case Text(text):
                    pieces.append(text)
                case Progress() | Notice():
                    yield delta
                case Usage():
                    tokens = delta.input + delta.output
                case ReplyDetails(replayed=True) if use:
                    use.reused += 1
                case ReplyDetails(cost=cost) if use:
                    use.add(ModelUse(calls=1, tokens=tokens, cost=cost))
    return well_formed("".join(pieces))


def json_object_in(reply: str) -> dict[str, object]:
    """Return the object in a model's reply, whatever stands around it, or an empty one."""
    with suppress(orjson.JSONDecodeError):
        return dict(orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1]))
    return {}
