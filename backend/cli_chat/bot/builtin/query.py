"""Turn a message and the turns before it into a search query."""

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.language import Language
from cli_chat.knowledge.answer_types import ANSWER_TYPES
from cli_chat.knowledge.search import Query

_MESSAGES_READ = 8
_SITE_FACTS = ("address", "contact", "hours")
"""They are searched for by name, since "where are you" has no word of its answer."""


def query_for(request: Request, language: Language) -> Query:
    message = request.message
    earlier = [each.content for each in request.history[-_MESSAGES_READ:] if each.role == "user"]
    asked = [text for text in earlier if _has_subject(text, language)]
    if language.finds("overview", message):
        return Query(request.site.title, language.code, wants_overview=True)
    if asked and language.finds("more", message):
        message = asked.pop()
    # A chain of follow-ups goes back to the message that named the subject.
    previous: list[str] = []
    while asked and (not previous or language.finds("follow_up", previous[0])):
        previous.insert(0, asked.pop())
    is_follow_up = language.finds("follow_up", message) or not language.content_words(message)
    wanted = next((name for name in ANSWER_TYPES if language.finds(f"asks_{name}", message)), None)
    if wanted in _SITE_FACTS:
        message, is_follow_up = f"{message} {language.say(f'{wanted}_query')}", False
    return Query(
        message,
        language.code,
        previous=" ".join(previous),
        is_follow_up=bool(previous) and is_follow_up,
        answer_type=wanted,
    )


def _has_subject(text: str, language: Language) -> bool:
    is_chatter = language.pleasantry(text) or language.finds("more", text)
    return not is_chatter and "@" not in text and bool(language.content_words(text))
