"""Ask the model for the intent and the skills, in one call."""

from collections import defaultdict
from collections.abc import Generator

import orjson

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.model_call import call_model
from cli_chat.bot.builtin.prompting import PromptBuilder
from cli_chat.core.errors import ModelError
from cli_chat.core.events import Classified, Event
from cli_chat.core.prompts import Prompt
from cli_chat.core.turn import NO_INTENT, Ranking, Score
from cli_chat.models.base import Model
from cli_chat.site.site import Site

_EXAMPLES_SHOWN = 3
_BUILTIN_INTENTS = {
    "LEARN": "wants to know about the company or its product",
    "CONTEXT": "describes their own situation or needs",
    "SUPPORT": "is an existing customer in trouble",
    "OFFTOPIC": "asks about something unrelated to the company",
}


def classify_with_model(
    request: Request, model: Model, prompt: Prompt
) -> Generator[Event, None, Classified | None]:
    """Return the model's choice; None if its reply names no known intent."""
    site = request.site
    intents = _describe_intents(site) | {NO_INTENT: "anything else, such as a greeting"}
    skills = {name: skill.description for name, skill in site.skills.items()}
    builder = PromptBuilder(
        request, model, prompt, [], intents=_listing(intents), skills=_listing(skills)
    )
    composed = yield from builder.compose()
    try:
        said = yield from call_model(model, prompt, composed.messages, is_served=request.is_served)
    except ModelError:
        if request.is_served:
            return None
        raise
    reply = said.text
    try:
        verdict = orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1])
        intent = {name.lower(): name for name in intents}[verdict["intent"].lower()]
        named = {name.lower() for name in verdict.get("skills") or []}
    except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError):
        return None
    chosen = [
        name for name, skill in site.skills.items() if skill.always_on or name.lower() in named
    ]
    return Classified(intent, chosen, Ranking([Score(intent, 1)], [Score(n, 1) for n in chosen]))


def _describe_intents(site: Site) -> dict[str, str]:
    if not site.has_own_intents:
        return _BUILTIN_INTENTS
    examples = defaultdict(list)
    for example in site.intent_examples():
        for label in example.labels:
            examples[label].append(f'"{example.text}"')
    return {
        name: f"such as {', '.join(texts[:_EXAMPLES_SHOWN])}" for name, texts in examples.items()
    }


def _listing(descriptions: dict[str, str]) -> str:
    return "\n".join(f"- {name}: {text}" for name, text in descriptions.items())
