"""Asking a model whether an answer says what was expected."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass

import orjson

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Event, Notice, Progress, Text
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.core.text import shorten, well_formed
from cli_chat.evals.datasets.items import Item
from cli_chat.models.base import Model
from cli_chat.site.site import Site

_EARLIER_MESSAGES = 6
_REMINDER = 'Reply with JSON alone, and briefly: {"correct": true or false, "reason": "..."}'
# A key that begins a line or a field, so not one that the reason quotes.
_CORRECT = re.compile(
    r"""(?:^|[{,])[ \t*"']*correct[*"']*\s*:[\s*"']*(true|false)\b""", re.I | re.M
)


@dataclass(frozen=True, slots=True)
class Verdict:
    correct: bool
    reason: str = ""


def ask_judge(
    model: Model, prompt: Prompt, site: Site, item: Item, answer: str
) -> Generator[Event, None, Verdict]:
    """A reply that cannot be read is asked for once more."""
    case = {
        "conversation": [{each.role: each.content} for each in item.history[-_EARLIER_MESSAGES:]],
        "question": item.query,
        "expected": item.response,
        "actual": answer,
    }
    instructions = prompt.render(site_title=site.title)
    problems = []
    for system in (instructions, f"{instructions}\n\n{_REMINDER}"):
        messages = [Message("system", system), Message("user", orjson.dumps(case).decode())]
        try:
            reply = yield from _reply(model, messages)
        except ModelError as error:
            problems.append(f"The judge failed. {error}")
            continue
        if verdict := read_verdict(reply):
            return verdict
        problems.append(f"The judge gave no verdict: {shorten(reply, 100)!r}. Try another --judge.")
    raise ModelError(problems[0])


def read_verdict(reply: str) -> Verdict | None:
    """Fences and prose around the JSON do no harm, nor does a cut that spares the verdict."""
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1]):
            case {"correct": bool(correct), "reason": str(reason)}:
                return Verdict(correct, reason)
    found = {word.lower() for word in _CORRECT.findall(reply)}
    echoes_the_form = "true or false" in reply
    return Verdict(found == {"true"}) if len(found) == 1 and not echoes_the_form else None


def _reply(model: Model, messages: list[Message]) -> Generator[Event, None, str]:
    pieces = []
    with closing(model.stream(messages)) as stream:
        for delta in stream:
            if isinstance(delta, Text):
                pieces.append(delta.text)
            elif isinstance(delta, Progress | Notice):
                yield delta
    return well_formed("".join(pieces))
