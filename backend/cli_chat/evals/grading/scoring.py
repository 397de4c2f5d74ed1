"""Score a reply against the expected one: by its labels, its words, or a judge model."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import orjson

from cli_chat.core.errors import ModelAccessError, ModelError
from cli_chat.core.events import Event, Notice, Progress, Text
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.core.text import shorten, well_formed
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.grading.checks import Checks, check_turn
from cli_chat.evals.grading.reply_match import ReplyMatch
from cli_chat.models.base import Model
from cli_chat.site.locales import Locales
from cli_chat.site.site import Site

SIMILAR_ENOUGH = 0.70
_MIN_SHARED_WORDS = 0.5
_EARLIER_MESSAGES = 6
_REMINDER = 'Reply with JSON alone, and briefly: {"correct": true or false, "reason": "..."}'
# A key that begins a line or a field, so not one that the reason quotes.
_CORRECT = re.compile(
    r"""(?:^|[{,])[ \t*"']*correct[*"']*\s*:[\s*"']*(true|false)\b""", re.I | re.M
)


@dataclass(frozen=True, slots=True)
class Grade:
    score: float
    reasons: list[str] = field(default_factory=list)
    """Why the item fails. With none, it passes."""


def grade_intent(expected: str, turn: Turn) -> Grade:
    if expected.casefold() == (turn.intent or "").casefold():
        return Grade(1.0)
    return Grade(0.0, [f"The intent is {turn.intent}, not {expected}."])


def grade_skills(expected: list[str], turn: Turn) -> Grade:
    """The score is the item's own F1."""
    wanted, chosen = ({name.casefold(): name for name in each} for each in (expected, turn.skills))
    reasons = [f"The skill {wanted[key]} is missing." for key in wanted if key not in chosen]
    reasons += [f"The skill {chosen[key]} is not expected." for key in chosen if key not in wanted]
    return Grade(1 - len(reasons) / (len(wanted) + len(chosen) or 1), reasons)


def grade_wording(
    expected: str, turn: Turn, language: str, locales: Locales | None = None
) -> Grade:
    """With no judge. A reply that passes scores at least the pass mark of `similarity`."""
    if expected == turn.response:
        return Grade(1.0)
    match = ReplyMatch(expected, turn.response, language, turn.query, locales)
    if contradiction := match.contradiction():
        return Grade(0.0, [contradiction])
    if (share := match.shared_words()) < _MIN_SHARED_WORDS:
        return Grade(share, [f"The answer holds only {share:.0%} of the expected words."])
    return Grade(max(share, SIMILAR_ENOUGH))


def missed_checks(item: Item, turn: Turn) -> list[str]:
    """Why the turn fails the item's checks. One cited page is enough."""
    declined_wrongly = item.answerable and not turn.answered  # that says it all
    checks = Checks(
        contains=item.contains,
        not_contains=item.not_contains,
        answerable=item.answerable,
        pages=[item.pages] if item.pages and not declined_wrongly else [],
    )
    return [miss.reason for miss in check_turn(turn, checks, accept_retrieved=True)]


@dataclass(frozen=True, slots=True)
class Judgement:
    correct: bool
    reason: str = ""


def ask_judge(
    model: Model, prompt: Prompt, site: Site, item: Item, answer: str
) -> Generator[Event, None, Judgement]:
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
            reply = yield from ask_model(model, messages)
        except ModelAccessError:
            raise
        except ModelError as error:
            problems.append(f"The judge failed. {error}")
            continue
        if verdict := read_judgement(reply):
            return verdict
        problems.append(f"The judge gave no verdict: {shorten(reply, 100)!r}. Try another --judge.")
    raise ModelError(problems[0])


def read_judgement(reply: str) -> Judgement | None:
    """Fences and prose around the JSON do no harm, nor does a cut that spares the verdict."""
    match json_object_in(reply):
        case {"correct": bool(correct), "reason": str(reason)}:
            return Judgement(correct, reason)
    found = {word.lower() for word in _CORRECT.findall(reply)}
    echoes_the_form = "true or false" in reply
    return Judgement(found == {"true"}) if len(found) == 1 and not echoes_the_form else None


def json_object_in(reply: str) -> dict[str, object]:
    """The object in a model's reply, whatever stands around it. Empty if there is none."""
    with suppress(orjson.JSONDecodeError):
        return dict(orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1]))
    return {}


def ask_model(model: Model, messages: list[Message]) -> Generator[Event, None, str]:
    pieces = []
    with closing(model.stream(messages)) as stream:
        for delta in stream:
            if isinstance(delta, Text):
                pieces.append(delta.text)
            elif isinstance(delta, Progress | Notice):
                yield delta
    return well_formed("".join(pieces))
