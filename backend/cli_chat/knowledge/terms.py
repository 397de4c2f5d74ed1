"""What keyword search sees of a text: stems, character n-grams, and kinds of answer."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import Stemmer

from cli_chat.core.text import fold
from cli_chat.text.contacts import POSTCODE

_NGRAM = 4
# Thai, Lao, Myanmar, Khmer, Japanese and Chinese.
_NO_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_NO_SPACES}]|[\u0900-\u0dff])"  # Indic vowel signs are not \w
# A sign that ends a word is part of a name: Care+, C++, C#.
_WORD = re.compile(rf"[{_NO_SPACES}]+|{_LETTER}{{1,40}}(?:[+#]{{1,2}}(?!\w))?")
# As in "Plan A" or "vitamin d?", where it is no article and no part of a contraction.
_LETTER_AS_NAME = re.compile(r"(?<=\w )(?:[A-HJ-Z](?![\w'’])|[a-z](?=[?.!]*$))")
HYPHENATED = re.compile(r"\b[^\W\d_]{1,20}[-\u2011][^\W\d_]{1,20}\b")
_UNSPACED = re.compile(f"[{_NO_SPACES}]")

_CURRENCY = r"(?:[$€£¥₹]|(?<![a-z])(?:usd|eur|gbp|chf|euros?|dollars?)\b)"
_PHONE = r"(?<![\w.-])(?!\d{4}-\d\d-)\d(?:[ ()./-]{0,2}\d){6,14}"
_EMAIL = r"\w@\w"

ANSWER_TYPES = {
    "price": re.compile(rf"{_CURRENCY}\s?\d|\d\s?{_CURRENCY}", re.IGNORECASE),
    "phone": re.compile(_PHONE),
    "email": re.compile(_EMAIL),
    "contact": re.compile(f"{_PHONE}|{_EMAIL}"),
    "hours": re.compile(r"\d[:h]\d\d|\d ?(?:[ap]\.?m|h|uhr)\b", re.IGNORECASE),
    "address": re.compile(POSTCODE),
    "number": re.compile(r"\d"),
}
"""Most specific first. A locale's pattern `asks_price` tells a question that wants a price."""


def words(text: str) -> list[str]:
    """With no case or accents. In a script without spaces, each pair of characters is a word."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        found += map("".join, pairwise(word)) if word[1:] and _UNSPACED.match(word) else [word]
    return found


def terms_of(text: str, language: str, skipped: Collection[str]) -> list[int]:
    """Hashes of the stems and n-grams of the text's words, but for those in `skipped`."""
    letters = {fold(each) for each in _LETTER_AS_NAME.findall(text)}
    kept = (word for word in words(text) if word not in skipped or word in letters)
    return [term for word in kept for term in _terms(word, language)]


def joined_terms(text: str, language: str) -> list[int]:
    """The stems of its hyphenated words as one word, so that `wifi` finds `Wi-Fi`."""
    return [stem_term("".join(words(each)), language) for each in HYPHENATED.findall(text)]


def stem_term(word: str, language: str) -> int:
    """The hash of a stem is odd, and that of an n-gram even."""
    return crc32(stem(word, language).encode()) | 1


@lru_cache(maxsize=50_000)
def _terms(word: str, language: str) -> list[int]:
    return [stem_term(word, language), *(crc32(gram.encode()) & ~1 for gram in ngrams(word))]


def ngrams(word: str) -> list[str]:
    """They join a compound to its parts, and a misspelt word to the right one."""
    if _UNSPACED.match(word):
        return list(word)
    padded = f" {word} "
    return [padded[start : start + _NGRAM] for start in range(max(len(padded) - _NGRAM, 0) + 1)]


@lru_cache(maxsize=50_000)
def stem(word: str, language: str) -> str:
    try:
        # A stemmer costs a microsecond to make, and threads cannot share one.
        return str(Stemmer.Stemmer(language, 0).stemWord(word)) or word
    except (KeyError, UnicodeError):
        return word


def answer_type_bits(text: str) -> int:
    return sum(bit_of(name) for name, shape in ANSWER_TYPES.items() if shape.search(text))


def bit_of(answer_type: str) -> int:
    return 1 << list(ANSWER_TYPES).index(answer_type)
