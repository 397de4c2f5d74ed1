"""The visitor's language: recognise kinds of message in it, and say the bot's own sentences."""

import re
from collections.abc import Iterable
from typing import Literal, Self

from cli_chat.bot.base import Request
from cli_chat.core.text import fold, without_accents
from cli_chat.knowledge.terms import words
from cli_chat.site.locales import FALLBACK
from cli_chat.site.site import Site

Pleasantry = Literal["goodbye", "hello", "thanks"]

_PLEASANTRIES: tuple[Pleasantry, ...] = ("goodbye", "hello", "thanks")
_MAX_CHARACTERS = 600  # a longer message is none of the kinds that the patterns describe
_CLAUSE_END = re.compile(r"[.!?;,\n]")


class Language:
    """Reads with the patterns of the visitor's language, the site's, and English."""

    def __init__(self, site: Site, code: str) -> None:
        self.code = code
        self.locale = site.locales[code]
        self._site = site
        codes = dict.fromkeys([code, site.config.language, FALLBACK])
        self._locales = [site.locales[each] for each in codes]
        self._compiled: dict[str, re.Pattern[str]] = {}

    @classmethod
    def of(cls, request: Request) -> Self:
        """An address or a button's label says nothing of the language; earlier turns may."""
        labels = {button.label for button in request.site.config.cta}
        earlier = (each.content for each in reversed(request.history) if each.role == "user")
        typed = (text for text in (request.message, *earlier) if text not in labels)
        return cls.of_texts(request.site, typed)

    @classmethod
    def of_texts(cls, site: Site, texts: Iterable[str]) -> Self:
        """That of the first text that tells; else the site's."""
        detected = (site.locales.detect(text, prefer=site.config.language) for text in texts)
        return cls(site, next(filter(None, detected), site.config.language))

    def say(self, sentence: str, **fields: object) -> str:
        template = self._site.locales.sentence(self.code, sentence)
        return template.format(site=self._site.title, **fields)

    def finds(self, kind: str, text: str) -> bool:
        """Whether a pattern of that kind matches whole words of the text."""
        if kind not in self._compiled:
            self._compiled[kind] = re.compile(rf"\b(?:{self._pattern([kind])})\b", re.IGNORECASE)
        return bool(self._compiled[kind].search(_normal(text)))

    def is_only(self, kinds: Iterable[str], text: str) -> bool:
        return bool(
            re.fullmatch(rf"(?:(?:{self._pattern(kinds)})(?: |$))++", _normal(text), re.IGNORECASE)
        )

    def asks_for(self, thing: str, message: str) -> bool:
        """True for "Can I book a demo?", and false for "How long does it take to get a demo?"."""
        ends = dict.fromkeys([message[:_MAX_CHARACTERS], message[-_MAX_CHARACTERS:]])
        return any(
            self.finds(f"{thing}_request", clause)
            and not self.finds(f"not_a_{thing}_request", clause)
            for end in ends
            for clause in _CLAUSE_END.split(end)
        )

    def is_question(self, message: str) -> bool:
        return "?" in message or self.finds("question", message)

    def pleasantry(self, message: str) -> Pleasantry | None:
        """Which kind, if the message holds nothing else."""
        if not self.is_only([*_PLEASANTRIES, "filler"], message):
            return None
        return next((kind for kind in _PLEASANTRIES if self.finds(kind, message)), None)

    def content_words(self, text: str) -> list[str]:
        return [word for word in words(text) if word not in self.locale.function_words]

    def _pattern(self, kinds: Iterable[str]) -> str:
        patterns = (
            each
            for locale in self._locales
            for kind in kinds
            for each in locale.patterns.get(kind, [])
        )
        return without_accents("|".join(patterns)).replace(
            "{site}", re.escape(_normal(self._site.title))
        )


def _normal(text: str) -> str:
    """Folded words with single spaces between them."""
    return " ".join(re.findall(r"[\w']+", fold(text))) if len(text) <= _MAX_CHARACTERS else ""
