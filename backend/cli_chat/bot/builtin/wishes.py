"""Recognise a request for a person, a call back, a quote or a booking, or its cancellation."""

import re
from collections.abc import Generator
from typing import Literal

from msgspec import Struct

from cli_chat.bot.builtin.labeller import score_labels
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.resources import Resources
from cli_chat.core.events import Event
from cli_chat.site.site import Site

Label = Literal["person", "callback", "quote", "booking", "cancel"]

_REQUESTS: tuple[Label, ...] = ("person", "callback", "quote", "booking")
_SITE_PATTERNS: dict[str, Label] = {"person": "person", "demo": "booking"}
_CERTAIN, _SURE, _POSSIBLE = 0.65, 0.49, 0.42
_SURE_TO_CANCEL = 0.55
_SENTENCES_READ = 4
"""At each end of a long message."""
_SHORT_SENTENCE_WORDS = 6
"""In a longer one, the other clauses could drown out a request."""
# Not text.sentences: visitors often begin a sentence in lower case.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CLAUSE_END = re.compile(r"(?<=[;,:])\s+|\s[-–—]\s")


class Wish(Struct, frozen=True):
    label: Label
    score: float

    @property
    def is_certain(self) -> bool:
        """True if not even a page that seems to answer the message outweighs it."""
        return self.score >= _CERTAIN

    @property
    def is_sure(self) -> bool:
        return self.score >= (_SURE_TO_CANCEL if self.label == "cancel" else _SURE)


def sentences_of(message: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(message) if each.strip()]


def clauses_of(sentence: str) -> list[str]:
    return [each.strip() for each in _CLAUSE_END.split(sentence) if each.strip()]


def find_wish(
    message: str, site: Site, language: Language, resources: Resources
) -> Generator[Event, None, Wish | None]:
    """Return the likeliest wish in any part of the message, if one is at least possible."""
    sentences = list(dict.fromkeys(sentences_of(message)))
    parts = dict.fromkeys([*sentences[:_SENTENCES_READ], *sentences[-_SENTENCES_READ:]])
    for sentence in list(parts):
        if len(sentence.split()) > _SHORT_SENTENCE_WORDS:
            clauses = clauses_of(sentence)
            # Of a list, as in "do you have chat, agent, phone?", no item is a request.
            later = [each for each in clauses[1:] if len(each.split()) > 2]
            parts |= dict.fromkeys([*clauses[:1], *later[-2:]])
    wishes = []
    for part in parts:
        wishes += yield from _wishes_in(part, site, language, resources)
    # "Never mind. Get me a person" asks for something, whichever sentence is the clearer.
    possible = (wish for wish in wishes if wish.score >= _POSSIBLE)
    return max(possible, key=lambda x: (x.is_sure, x.label != "cancel", x.score), default=None)


def _wishes_in(
    text: str, site: Site, language: Language, resources: Resources
) -> Generator[Event, None, list[Wish]]:
    """Score one sentence or clause. A site's own patterns overrule the examples."""
    if language.finds("cancels_booking", text):
        return [Wish("cancel", 1)]
    for name, label in _SITE_PATTERNS.items():
        if language.finds(f"not_a_{name}_request", text):
            return []
        if language.finds(f"{name}_request", text):
            return [Wish(label, 1)]
    is_bad_address = "@" in text and " " not in text
    if is_bad_address or language.pleasantry(text) or not any(map(str.isalpha, text)):
        return []
    scores = yield from score_labels("requests", text, site, resources)
    # Whether it is a request matters more than which: "call me with a quote" splits its score.
    total = sum(scores[label] for label in _REQUESTS)
    return [Wish(max(_REQUESTS, key=scores.__getitem__), total), Wish("cancel", scores["cancel"])]
