"""Finding the visitor's e-mail address in what they wrote."""

import re
from collections.abc import Iterator, Sequence

from cli_chat.bot.utterances import is_question
from cli_chat.core.messages import Message
from cli_chat.core.text import fold

_LONGEST_ADDRESS = 254
_ADDRESS = re.compile(
    r"[\w%+'&=-]+(?:\.[\w%+'&=-]+)*@(?:[^\W_](?:[\w-]*[^\W_])?\.)+[^\W\d_]{2,}",
)
_CLAIMED = re.compile(r"\b(?:my|me|mine|our|i'm|i am|use|mon|ma|moi|notre|je suis|utilisez?r?)\b")
_ATTEMPTED = re.compile(r"@|\b(?:e-?mail|address|adresse|courriel|dot com)\b")


def offered_address(message: str) -> str | None:
    """The address in a reply to "what is your address?", unless it is only being asked about."""
    return _last_address(message) if _is_claimed(message) or not is_question(message) else None


def volunteered_address(history: Sequence[Message]) -> str | None:
    """The latest address that the visitor gave as their own without being asked."""
    said = (each.content for each in reversed(history) if each.role == "user")
    addresses = (_last_address(text) for text in said if "@" in text and _is_claimed(text))
    return next(filter(None, addresses), None)


def attempts_address(message: str) -> bool:
    """Whether a message with no valid address was meant to give one."""
    if len(message.split()) == 1 and "@" in message:
        return True
    is_brief = len(message.split()) <= 3
    return not is_question(message) and (is_brief or bool(_ATTEMPTED.search(fold(message))))


def _is_claimed(message: str) -> bool:
    return len(message.split()) == 1 or bool(_CLAIMED.search(fold(message)))


def _last_address(message: str) -> str | None:
    return next(reversed(list(_addresses(message))), None)


def _addresses(message: str) -> Iterator[str]:
    for word in re.split(r"[\s<>()\[\]:;,]+", message):
        word = word.strip("\"'«»“”‘’*`.!?")
        if len(word) <= _LONGEST_ADDRESS and _ADDRESS.fullmatch(word):
            yield word
