"""The first stage: work out what the visitor wants, once for the whole turn."""

import re
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from msgspec import Struct, field

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.buttons import booking_button
from cli_chat.bot.builtin.details import Details, Mentions, find_name, find_owners, recognise_name
from cli_chat.bot.builtin.labeller import SUBJECTS
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.model_classifier import classify_with_model
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.wishes import Wish, find_wish
from cli_chat.core.events import (
    Classified,
    Event,
    FilesRead,
    Notice,
    StageStarted,
    Started,
)
from cli_chat.core.features import Features
from cli_chat.core.turn import OFFLINE, Booking, Handoff
from cli_chat.site.site import Site, tool_sources

_CHARACTERS_READ = 2_000
"""At each end of a long message."""
_WORDS_OF_A_VAGUE_QUESTION = 3
_QUESTIONS_READ = 4
_WORDS_BESIDE_A_NAME = 7
_MESSAGES_READ_FOR_A_NAME = 20
_CLAUSE_END = re.compile(r"(?<=[.!?;,])\s|\s[-–—]\s|\n|(?<=EMAIL)|(?<=PHONE)")


class Understanding(Struct, frozen=True):
    language: Language
    wish: Wish | None = None
    own: Details = field(default_factory=Details)
    """The visitor's details that the message gives."""
    unclear: Details = field(default_factory=Details)
    """Details that may be someone else's."""
    names_the_site: bool = False
    """It holds the site's own address or number."""
    question: str | None = None
    """What it asks beside a wish or contact details."""


def understand(request: Request, resources: Resources) -> Generator[Event, None, Understanding]:
    site, language, message = request.site, Language.of(request), request.message
    if request.cta is not None:
        return Understanding(language)
    if len(message) > 2 * _CHARACTERS_READ:
        message = f"{message[:_CHARACTERS_READ]}\n{message[-_CHARACTERS_READ:]}"
    mentions = Mentions.of(message, site.config.region)
    wish = yield from find_wish(mentions.without_them, site, language, resources)
    if wish and wish.label == "booking" and _may_book_with_tools(request, language):
        wish = None

    has_wish = wish is not None and wish.is_sure
    may_be_name = len(message.split()) <= _WORDS_BESIDE_A_NAME and not language.is_question(message)
    may_be_details = may_be_name or bool(mentions.found)
    expected = has_wish or (may_be_details and _expects_details(request, language))
    owners = yield from find_owners(mentions, site, language, resources, expected=expected)
    if has_wish or {"visitor", "unclear"} & {*owners} or (expected and may_be_name):
        # A stray word must not replace a name that is known.
        alone = bool(mentions.found) or not any(form.name for form in forms_of(request))
        name = yield from recognise_name(mentions, site, language, resources, alone=alone)
    else:
        name = find_name(mentions, language, expected=False)
    own = replace(mentions.details(owners, "visitor"), name=name)
    if not name and (own.contact or (expected and language.says_yes(message))):
        own = replace(own, name=(yield from _earlier_name(request, resources)))

    question = None
    if has_wish or own.contact:
        question = yield from _question_beside(mentions, site, language, resources, has_wish)
    unclear = mentions.details(owners, "unclear")
    return Understanding(language, wish, own, unclear, "site" in owners, question)


def _may_book_with_tools(request: Request, language: Language) -> bool:
    """True if no button offers the booking, and the model has tools that may make it."""
    site = request.site
    if request.model.lower() == OFFLINE or booking_button(site, language, request.message):
        return False
    return bool(tool_sources(site, (), everything=True))


def last_reply(request: Request) -> str:
    return request.history[-1].content if request.history else ""


def was_offered(request: Request, language: Language) -> bool:
    """True if the last reply invited the visitor to leave their details."""
    offers = ("offer_reply", "offer_to_pass_on", "ask_to_pass_on", "ask_contact")
    return any(language.said(sentence, last_reply(request)) for sentence in offers)


def has_just_confirmed(request: Request) -> bool:
    """True if the last reply repeated the visitor's details, so that they may correct them."""
    details = filter(
        None, (each for form in forms_of(request) for each in (form.email, form.phone))
    )
    return any(each in last_reply(request) for each in details)


def forms_of(request: Request) -> list[Booking | Handoff]:
    """Return the booking and the handoff that the conversation has."""
    return [form for form in (request.state.booking, request.state.handoff) if form]


def _expects_details(request: Request, language: Language) -> bool:
    waits = any(form.step == "awaiting_email" for form in forms_of(request))
    return waits or was_offered(request, language) or has_just_confirmed(request)


def _earlier_name(request: Request, resources: Resources) -> Generator[Event, None, str | None]:
    """Return the latest name that the visitor gave before any form could keep it."""
    site = request.site
    if any(form.name or form.email or form.phone for form in forms_of(request)):
        return None
    said = [each.content for each in request.history if each.role == "user"]
    for text in reversed(said[-_MESSAGES_READ_FOR_A_NAME:]):
        mentions = Mentions.of(text[:_CHARACTERS_READ], site.config.region)
        then, is_signed = Language.of_texts(site, [text]), bool(mentions.found)
        if name := (yield from recognise_name(mentions, site, then, resources, alone=is_signed)):
            return name
    return None


def _question_beside(
    mentions: Mentions, site: Site, language: Language, resources: Resources, has_wish: bool
) -> Generator[Event, None, str | None]:
    """Return what else the message asks, as in "pat@example.com - and how much is it?"."""
    clauses = [each.strip(" -–—,") for each in _CLAUSE_END.split(mentions.masked)]
    others = [each for each in clauses if each and not re.search("EMAIL|PHONE", each)]
    asked = [x for x in others if language.is_question(x) or language.finds("asks_price", x)]
    if has_wish:
        # A wish is often put as a question, or across several clauses. So only a whole question
        # that could not be the wish counts.
        others = []
        for clause in asked[:_QUESTIONS_READ] if len(clauses) > 1 else ():
            is_whole = "?" in clause and language.finds("question", clause)
            if is_whole and not (yield from find_wish(clause, site, language, resources)):
                others.append(clause)
    rest = " ".join(others)
    has_subject = language.content_words(rest) or len(rest.split()) > _WORDS_OF_A_VAGUE_QUESTION
    return rest if asked and has_subject and not language.pleasantry(rest) else None


def features_of(request: Request) -> Features:
    return Features(**{**request.site.config.features, **request.features})


def introduce(request: Request) -> Events:
    """Report which system answers, and the files that bear on every stage."""
    site, is_new = request.site, features_of(request).enable_new_agentic_system
    yield Started(system="new" if is_new else "legacy")
    examples = filter(Path.is_file, (site.folder / f"{each}.jsonl" for each in SUBJECTS))
    files = site.folder / "site.toml", *site.locales.own_files, *examples
    yield FilesRead(site.digests(*files), "everything")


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
