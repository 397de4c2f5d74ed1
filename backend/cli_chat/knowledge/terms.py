"""Words as the keyword search compares them: no case, accents, endings or function words."""

import re
from functools import lru_cache

import Stemmer

from cli_chat.core.text import fold
from cli_chat.knowledge.language import FUNCTION_WORDS

# Chinese and Japanese have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{1,40}")


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def content_words(text: str, language: str) -> list[str]:
    skipped = FUNCTION_WORDS.get(language, frozenset())
    return [word for word in words(text) if word not in skipped]


def terms(text: str, language: str) -> list[str]:
    return [stem(word, language) for word in content_words(text, language)]


@lru_cache(maxsize=50_000)
def stem(word: str, language: str) -> str:
    try:
        # A stemmer costs a microsecond to make, and threads cannot share one.
        return str(Stemmer.Stemmer(language, 0).stemWord(word)) or word
    except (KeyError, UnicodeError):
        return word
