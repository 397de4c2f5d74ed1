"""Turn a message and the turns before it into a search query."""

from datetime import date

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.language import Language
from cli_chat.knowledge.answer_types import ANSWER_TYPES
from cli_chat.knowledge.search import Query

_MESSAGES_READ = 40
_FOLLOW_UPS_JOINED = 4
_ELLIPSIS_WORDS = 2
_SITE_FACTS = ("address", "contact", "hours")
"""They are searched for by name, since "where are you" has no word of its answer."""


def query_for(request: Request, language: Language, today: date) -> Query:
    message, history = request.message, request.history[-_MESSAGES_READ:]
    if language.finds("overview", message):
        return Query(request.site.title, language.code, today, wants_overview=True)
    asked = [
        each.content
        for each in reversed(history)
        if each.role == "user" and _has_subject(each.content, language)
    ]
    if asked and language.finds("more", message):
        message = asked.pop(0)
    # A chain of follow-ups goes back to the question that began it.
    chain: list[str] = []
    for question in asked[:_FOLLOW_UPS_JOINED]:
        chain.insert(0, question)
        if not language.finds("follow_up", question):
            break
    was_asked_which = bool(history) and language.say("which") in history[-1].content
    is_choice = was_asked_which and not language.is_question(message)
    is_follow_up = bool(chain) and (is_choice or _refers_back(message, language))
    wanted = _answer_type(message, language)
    if wanted in _SITE_FACTS:
        message, is_follow_up = f"{message} {language.say(f'{wanted}_query')}", False
    is_short = len(language.content_words(message)) <= _ELLIPSIS_WORDS
    is_elliptical = is_short and not language.finds("question", message)
    if is_follow_up and not wanted and (is_choice or is_elliptical):  # "and on Saturdays?"
        wanted = next(filter(None, (_answer_type(each, language) for each in chain[::-1])), None)
    return Query(
        message,
        language.code,
        today,
        previous=" ".join(chain),
        earlier=tuple(asked),
        is_follow_up=is_follow_up,
        answer_type=wanted,
    )


def is_vague(query: Query, language: Language) -> bool:
    """True for "Can I change it?" when nothing was said before: its one word is all there is."""
    is_short = len(language.content_words(query.text)) <= 1
    has_no_clue = not (query.previous or query.answer_type or query.wants_overview)
    return is_short and has_no_clue and _refers_back(query.text, language)


def _refers_back(message: str, language: Language) -> bool:
    return language.finds("follow_up", message) or not language.content_words(message)


def _answer_type(message: str, language: Language) -> str | None:
    return next((name for name in ANSWER_TYPES if language.finds(f"asks_{name}", message)), None)


def _has_subject(text: str, language: Language) -> bool:
    is_chatter = language.pleasantry(text) or language.finds("more", text)
    return not is_chatter and "@" not in text and bool(language.content_words(text))
