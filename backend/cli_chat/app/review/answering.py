"""Write an approved answer: draft it, see what it would change, and keep it with its test."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from cli_chat.app.answers import (
    TESTS,
    Draft,
    drop_tests,
    editing,
    find_answer,
    open_draft,
    origin_of,
    prepare_answer,
    write_answer,
)
from cli_chat.app.promote import promote_turn
from cli_chat.app.review.asking import ask, ask_each, cited_pages, with_answer
from cli_chat.app.review.meaning import nearest
from cli_chat.app.review.questions import (
    VISITORS,
    Asked,
    Scope,
    Scrubber,
    by_wording,
    is_question,
    key_of,
    read_recent,
)
from cli_chat.app.review.queue import Item
from cli_chat.app.site_files import find_own_site
from cli_chat.bot.base import capabilities_of, choose_bot
from cli_chat.bot.builtin.language import Language
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.events import Event
from cli_chat.core.turn import OFFLINE, Turn
from cli_chat.evals.datasets.from_turn import Corrections
from cli_chat.history.summary import Outline
from cli_chat.site.answers import FOLDER, ApprovedAnswer

_MAX_WORDINGS = 50
_MIN_COSINE = 0.3
"""Under this, a question has nothing to do with an answer, and is not asked again."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What the bot says to a question with the new answer, and what it last said without."""

    question: str
    reply: str
    uses_the_answer: bool
    answered: bool
    error: str | None = None
    before: str | None = None
    was_answered: bool = False
    count: int = 0
    """How often it was asked of late."""

    @classmethod
    def of(cls, turn: Turn, answer: ApprovedAnswer) -> Self:
        uses_it = f"{FOLDER}/{answer.name}" in cited_pages(turn)
        return cls(
            turn.query, turn.response, uses_it, turn.answered, turn.error or turn.model_error
        )


@dataclass(frozen=True, slots=True)
class Preview:
    answer: ApprovedAnswer
    """As it would be saved."""
    replies: list[Reply]
    """To the answer's own question and its other wordings."""
    changed: list[Reply] = field(default_factory=list)
    """The other recent questions that would get another reply, or could not be asked.

    Those that had an answer come first, since they have most to lose.
    """
    asked: int = 0
    """How many other recent questions were near enough to be asked again."""
    not_asked: int = 0
    """How many more were, past the limit."""


@dataclass(frozen=True, slots=True)
class Kept:
    answer: ApprovedAnswer
    file: Path
    dataset: Path
    problem: str | None = None
    """Why the test was not added. The answer is kept all the same."""


def draft_for(chatbot: Chatbot, item: Item) -> Draft:
    """Start an answer to an item, with the group's other wordings."""
    if item.stale:
        return open_draft(chatbot.site.folder, item.stale.name)
    return _draft_to(chatbot, item.question, item.wordings)


def draft_to_turn(chatbot: Chatbot, asked: Asked) -> Draft:
    """Start an answer to one turn's message."""
    return _draft_to(chatbot, Scrubber(chatbot).question(asked))


def _draft_to(chatbot: Chatbot, question: str, wordings: Sequence[str] = ()) -> Draft:
    """Start an answer to a question, or an edit of the one that it has."""
    site = chatbot.site
    old = find_answer(site.folder, question, or_also=True)
    draft = open_draft(site.folder, old.name) if old else Draft(question=question)
    # "And that one?" would get the answer after any other question too.
    new = [
        each
        for each in wordings
        if len(each) <= limits.QUESTION_CHARACTERS
        and Language.of_texts(site, [each]).content_words(each)
    ]
    return replace(draft, also=_distinct([*draft.also, *new[:_MAX_WORDINGS]], draft.question))


def preview_answer(
    chatbot: Chatbot, draft: Draft, scope: Scope = VISITORS, about: Sequence[Outline] = ()
) -> Generator[Event, None, Preview]:
    """Ask the answer's questions, and the recent ones near it, of a copy of the bot that has it.

    `about` are the conversations that it is written for, whose contacts must stay out of it.
    """
    chatbot = chatbot.fixed_to(site := chatbot.site)
    folder = find_own_site(chatbot.service.settings.workspace, site.name, "change")
    answer = prepare_answer(folder, _checked(chatbot, draft, about))
    own, page = [answer.question, *answer.also], f"{FOLDER}/{answer.name}"

    asked = read_recent(chatbot, scope).asked
    recent = {x.key: x for x in by_wording(x for x in asked if is_question(x.turn, site))}
    own_keys = set(map(key_of, own))
    others = [each for each in recent.values() if each.key not in own_keys]
    had_it = [each for each in others if page in each.asked[0].turn.pages]
    ranked = yield from nearest(chatbot, others, [*own, answer.answer])
    near = {x.key: x for x in (*had_it, *(x for x, cosine in ranked if cosine >= _MIN_COSINE))}
    has_model = (chatbot.model or chatbot.service.model_for(site)) != OFFLINE
    limit = limits.PREVIEW_MODEL_QUESTIONS if has_model else limits.PREVIEW_QUESTIONS
    scrubber = Scrubber(chatbot)
    chosen = {scrubber.question(x.asked[0]): x for x in list(near.values())[:limit]}
    chosen = {text: each for text, each in chosen.items() if key_of(text) not in own_keys}

    with with_answer(chatbot, answer) as trial:
        turns = yield from ask_each(trial, [*own, *chosen])

    replies, changed = [], []
    for question, turn in zip([*own, *chosen], turns, strict=True):
        reply, had_answer = Reply.of(turn, answer), False
        if wording := chosen.get(question) or recent.get(key_of(question)):
            last = wording.asked[0]
            before = scrubber.text(last.turn.response, last.conversation)
            reply = replace(
                reply, before=before, was_answered=last.turn.answered, count=len(wording.asked)
            )
            had_answer = page in last.turn.pages
        if question not in chosen:
            replies.append(reply)
        # A model words every reply anew, so only one that rests on this answer has changed.
        elif reply.error or ((reply.uses_the_answer or had_answer) and reply.reply != reply.before):
            changed.append(reply)
    changed.sort(key=lambda each: (not each.was_answered, -each.count))
    return Preview(answer, replies, changed, len(chosen), max(len(near) - limit, 0))


def keep_answer(chatbot: Chatbot, draft: Draft, about: Sequence[Outline] = ()) -> Kept:
    """Save the answer, and put its test in the site's dataset in place of any earlier one."""
    site, service = chatbot.site, chatbot.service
    workspace, draft = service.settings.workspace, _checked(chatbot, draft, about)
    with editing(workspace, site.name) as folder:
        answer = prepare_answer(folder, draft)
        kept = Kept(answer, write_answer(site, answer), folder / TESTS)
        try:
            turn = replace(
                ask(chatbot, answer.question, OFFLINE), session_id=origin_of(answer.name)
            )
            expected = Corrections(
                response=turn.response if Reply.of(turn, answer).uses_the_answer else answer.answer,
                pages=[f"{FOLDER}/{answer.name}"],
                overwrite=True,
            )
            drop_tests(workspace, folder, answer.name)
            promote_turn(service, [turn], str(kept.dataset), expected, keep_personal=True)
        except (CliChatError, OSError) as error:
            return replace(kept, problem=describe(error))
    return kept


def _checked(chatbot: Chatbot, draft: Draft, about: Sequence[Outline]) -> Draft:
    """Return the draft with stand-ins in its questions. Refuse a visitor's contact in its text."""
    if not capabilities_of(choose_bot(chatbot.bot, chatbot.site)).uses_settings:
        raise UsageError(
            "This site has a bot of its own, which does not read approved answers. "
            "Correct it there, and then ask again or dismiss the question."
        )
    scrubber = Scrubber(chatbot)
    anonymize = scrubber.anonymizer(about).text
    if anonymize(draft.answer) != draft.answer:
        raise UsageError(
            "The answer holds a name or a contact that a visitor wrote, and everyone would get it. "
            "Take it out, or if it is your own, put it on a page of the site first."
        )

    def scrub(question: str) -> str:
        return scrubber.message(anonymize(question))

    question, not_for = scrub(draft.question), _distinct(map(scrub, draft.not_for), draft.question)
    also = _distinct(map(scrub, draft.also), question, *not_for)
    return replace(draft, question=question, also=also, not_for=not_for)


def _distinct(wordings: Iterable[str], *taken: str) -> list[str]:
    """Return the first of each wording that is not blank or among `taken`."""
    seen, kept = set(map(key_of, taken)), []
    for each in filter(str.strip, wordings):
        if (key := key_of(each)) not in seen:
            seen.add(key)
            kept.append(each)
    return kept
