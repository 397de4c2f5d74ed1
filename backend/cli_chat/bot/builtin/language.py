"""The visitor's language: recognise kinds of message in it, and say the bot's own sentences."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from string import Formatter
from typing import Literal, Self

from cli_chat.bot.base import Request
from cli_chat.core.text import fold, without_accents
from cli_chat.knowledge.terms import words
from cli_chat.site.locales import FALLBACK
from cli_chat.site.site import Site

Pleasantry = Literal["goodbye", "hello", "thanks"]

_PLEASANTRIES: tuple[Pleasantry, ...] = ("goodbye", "hello", "thanks")
_MAX_WORDS_OF_A_YES = 6
_NOTHING = "(?!)"
_MAX_CHARACTERS = 600  # a longer message is none of the kinds that the patterns describe


class Language:
    """Reads with the patterns of the visitor's language, the site's, and English."""

    def __init__(self, site: Site, code: str) -> None:
        self.code = code
        self.locale = site.locales[code]
        self._site = site
        codes = dict.fromkeys([code, site.config.language, FALLBACK])
        self._locales = [site.locales[each] for each in codes]

    @classmethod
    def of(cls, request: Request) -> Self:
        """Return the language of the visitor's latest message that shows one, buttons aside."""
        labels = {button.label for button in request.site.config.cta}
        earlier = (each.content for each in reversed(request.history) if each.role == "user")
        typed = (text for text in (request.message, *earlier) if text not in labels)
        return cls.of_texts(request.site, typed)

    @classmethod
    def of_texts(cls, site: Site, texts: Iterable[str]) -> Self:
        """Return the language of the first text that shows one, or else the site's."""
        detected = (site.locales.detect(text, prefer=site.config.language) for text in texts)
        return cls(site, next(filter(None, detected), site.config.language))

    def say(self, sentence: str, **fields: object) -> str:
        template = self._site.locales.sentence(self.code, sentence)
        return template.format(site=self._site.title, **fields)

    def said(self, sentence: str, reply: str) -> bool:
        """True if a reply holds that sentence of the bot's, in any language and with any fields."""
        locales = self._site.locales
        templates = (locales.sentence(code, sentence) for code in locales.codes)
        wordings = ([text for text, *_ in Formatter().parse(each)] for each in templates)
        return any(all(text in reply for text in wording) for wording in wordings)

    def finds(self, kind: str, text: str) -> bool:
        """True if a pattern of that kind matches whole words of the text."""
        return bool(self._compiled(r"\b(?:%s)\b", [kind]).search(_normal(text)))

    def is_only(self, kinds: Iterable[str], text: str) -> bool:
        return bool(self._compiled(r"(?:(?:%s)(?: |$))++", kinds).fullmatch(_normal(text)))

    def words_beside(self, kind: str, text: str) -> list[str]:
        """Return the content words that are left without that kind's phrases and courtesies."""
        pattern = self._compiled(r"\b(?:%s)\b", [kind, *_PLEASANTRIES, "filler", "hedge"])
        return self.content_words(pattern.sub(" ", _normal(text)))

    def says_yes(self, message: str) -> bool:
        """True for "yes please" and "yes, that is mine"; false for a question or mere thanks."""
        is_thanks = self.pleasantry(message) and not _normal(message).startswith("ok")
        is_brief = len(message.split()) <= _MAX_WORDS_OF_A_YES and not self.is_question(message)
        is_plain = self.is_only(["agreement"], message)
        goes_on = is_brief and self.is_only(["agreement"], message.partition(",")[0])
        return not is_thanks and (is_plain or goes_on)

    def is_yes_or_no(self, message: str) -> bool:
        """True for "sure" or "no thanks", in which there is nothing to look up."""
        is_plain = self.is_only(["agreement", "short_answer", "thanks", "hedge"], message)
        return is_plain and "?" not in message

    def is_question(self, message: str) -> bool:
        return "?" in message or self.finds("question", message)

    def pleasantry(self, message: str) -> Pleasantry | None:
        """Return the kind of pleasantry that the message is, if it holds nothing else."""
        if not self.is_only([*_PLEASANTRIES, "filler"], message):
            return None
        return next((kind for kind in _PLEASANTRIES if self.finds(kind, message)), None)

    def content_words(self, text: str) -> list[str]:
        return [word for word in words(text) if word not in self.locale.function_words]

    def _compiled(self, frame: str, kinds: Iterable[str]) -> re.Pattern[str]:
        """Return the frame with any pattern of those kinds in the place of its `%s`."""
        lists = [locale.patterns.get(kind, ()) for locale in self._locales for kind in kinds]
        return _compile(frame, tuple(chain(*lists)), self._site.title)


@lru_cache(maxsize=1_024)
def _compile(frame: str, patterns: tuple[str, ...], title: str) -> re.Pattern[str]:
    any_of = without_accents("|".join(patterns) or _NOTHING)
    return re.compile(frame % any_of.replace("{site}", re.escape(_normal(title))), re.IGNORECASE)


@lru_cache(maxsize=1_024)
def _normal(text: str) -> str:
    """Return the words in lower case, with no accents, and single spaces between them."""
    return " ".join(re.findall(r"[\w']+", fold(text))) if len(text) <= _MAX_CHARACTERS else ""
