"""Find the visitor's e-mail address in what they wrote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cli_chat.bot.builtin.language import Language
from cli_chat.core.messages import Message

_MAX_CHARACTERS = 254
_CONTEXT_CHARACTERS = 200
_MAX_MESSAGE_CHARACTERS = 1_000
_CANDIDATE = re.compile(
    r"[^\s<>()\[\]:;,\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]+"
)  # nor Thai or CJK
_ADDRESS = re.compile(r"[\w%+'&=-]+(?:\.[\w%+'&=-]+)*@(?:[^\W_](?:[\w-]*[^\W_])?\.)+[^\W\d_]{2,}")
_CLAUSE_END = re.compile(r"(?<=[.!?;,\n])\s|\s[-–—]\s|\S*@\S*")
_CLAUSE = re.compile(r".*?(?:[.!?;,\n]\s|@\S*|$)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Mention:
    address: str
    before: str
    """The words of its clause, up to another address."""
    after: str


def offered_address(message: str, language: Language) -> str | None:
    """The last address that the visitor neither asks about nor takes back."""
    offered = [each.address for each in _mentions(message) if _is_offered(each, language)]
    return offered[-1] if offered else None


def volunteered_address(history: Sequence[Message], language: Language) -> str | None:
    """The latest address that the visitor gave as their own without being asked."""
    said = (
        each.content for each in reversed(history) if each.role == "user" and "@" in each.content
    )
    own = (text for text in said if gives_own_address(text, language))
    return next(filter(None, (offered_address(text, language) for text in own)), None)


def question_beside_address(message: str, language: Language) -> str | None:
    """What else the message asks, as in "pat@example.com - and how much is it?"."""
    others = [each.strip(" -–—,") for each in clauses(message) if "@" not in each]
    rest, is_asked = " ".join(others).strip(), any(map(language.is_question, others))
    is_asked = is_asked or language.finds("asks_price", rest)
    has_subject = language.content_words(rest) or len(rest.split()) > 3
    return rest if is_asked and has_subject and not language.pleasantry(rest) else None


def clauses(message: str) -> list[str]:
    """Each ends at a punctuation mark, or after an address."""
    return _CLAUSE.findall(message[:_MAX_MESSAGE_CHARACTERS])


def attempts_address(message: str, language: Language) -> bool:
    """Whether a message with no valid address was meant to give one."""
    if len(message.split()) == 1 and "@" in message:
        return True
    speaks_of_one = "@" in message or language.finds("address_attempt", message)
    return speaks_of_one and not language.is_question(message)


def gives_own_address(message: str, language: Language) -> bool:
    return len(message.split()) == 1 or language.finds("own_address", message)


def _is_offered(mention: _Mention, language: Language) -> bool:
    if language.finds("before_a_wrong_address", mention.before):
        return False
    if language.finds("after_a_wrong_address", mention.after):
        return False
    # "Is sales@ read daily?" asks about an address; "Can you send it to pat@?" gives one.
    is_topic = language.content_words(mention.after) or language.finds("writing_to", mention.before)
    is_asked_about = is_topic and language.finds("question", mention.before)
    return not is_asked_about or language.finds("own_address", mention.before)


def _mentions(message: str) -> Iterator[_Mention]:
    for match in _CANDIDATE.finditer(message) if "@" in message else ():
        word = match[0].strip("\"'«»“”‘’*`.!?")
        if len(word) <= _MAX_CHARACTERS and _ADDRESS.fullmatch(word):
            before = message[max(match.start() - _CONTEXT_CHARACTERS, 0) : match.start()]
            after = message[match.end() : match.end() + _CONTEXT_CHARACTERS]
            yield _Mention(word, _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0])
