"""Gather what the visitor wanted from their earlier messages."""

from collections.abc import Sequence

from cli_chat.bot.builtin.details import Mentions
from cli_chat.bot.builtin.language import Language
from cli_chat.core.text import shorten

_MESSAGES_QUOTED = 8
_QUOTE_CHARACTERS = 1_000


def what_was_wanted(messages: Sequence[str], language: Language) -> str:
    """Return the messages that say something, one to a line. Of many, the first and the last."""

    def says_something(text: str) -> bool:
        words = Mentions.of(text, None).without_them
        is_courtesy = language.pleasantry(words) or language.is_yes_or_no(words)
        return any(map(str.isalpha, words)) and not is_courtesy

    quoted = dict.fromkeys(shorten(each, _QUOTE_CHARACTERS) for each in messages)
    lines = list(filter(says_something, quoted))
    return "\n".join([*lines[:1], *lines[1:][1 - _MESSAGES_QUOTED :]])
