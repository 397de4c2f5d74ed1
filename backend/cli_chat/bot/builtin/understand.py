"""The first stage: work out what the visitor wants, once for the whole turn."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.addresses import offered_address
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.model_classifier import classify_with_model
from cli_chat.bot.builtin.resources import Resources
from cli_chat.core.events import (
    Classified,
    Event,
    FilesRead,
    Notice,
    StageStarted,
)
from cli_chat.core.features import Features


@dataclass(frozen=True, slots=True)
class Understanding:
    language: Language
    wants: Literal["person", "booking"] | None
    email: str | None
    """The address that the message offers."""


def understand(request: Request) -> Understanding:
    language, message = Language.of(request), request.message
    email = offered_address(message, language)
    if language.asks_for("person", message):
        return Understanding(language, "person", email)
    last_reply = request.history[-1].content if request.history else ""
    offer = re.split(r"[.!\n]", last_reply.strip())[-1]
    was_offered = offer.endswith("?") and language.finds("demo", offer)
    accepts = was_offered and language.is_only(["agreement"], message)
    wants_demo = accepts or language.asks_for("demo", message)
    return Understanding(language, "booking" if wants_demo else None, email)


def features_of(request: Request) -> Features:
    return Features(**{**request.site.config.features, **request.features})


def classify(
    request: Request, resources: Resources, *, locally: bool = False
) -> Generator[Event, None, Classified | None]:
    """Choose the message's intent and skills. The legacy system has neither, and gets None."""
    site, features = request.site, features_of(request)
    if not features.enable_new_agentic_system:
        return None
    classifier = (yield from resources.for_site(site)).classifier
    yield StageStarted("classify")
    yield FilesRead(site.digests(site.intents_file), "intent")
    yield FilesRead(site.selector_digests(), "skills")
    asks_model = features.model_classifier and not locally
    classified = (yield from _ask_model(request, resources)) if asks_model else None
    if classified is None:
        classified = yield from classifier.classify(site, request.message)
    yield classified
    yield FilesRead(site.instruction_digests(classified.skills))
    return classified


def _ask_model(request: Request, resources: Resources) -> Generator[Event, None, Classified | None]:
    if (model := resources.open_model(request.model)) is None:
        yield Notice("model_classifier needs a model, so the local classifier served.")
        return None
    prompt = yield from resources.prompts.get(request.site, "classify", is_served=request.is_served)
    if (classified := (yield from classify_with_model(request, model, prompt))) is None:
        yield Notice("The model named no known intent, so the local classifier served.")
    return classified
