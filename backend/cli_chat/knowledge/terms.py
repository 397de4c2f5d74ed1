"""Turn a text into the terms of keyword search: stems and character n-grams."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import Stemmer

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold

_NGRAM = 4
# Thai, Lao, Myanmar, Khmer, Japanese and Chinese.
_NO_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_NO_SPACES}]|[\u0900-\u0dff])"  # Indic vowel signs are not \w
# A sign that ends a word is part of a name: Care+, C++, C#.
_WORD = lazy(rf"[{_NO_SPACES}]+|{_LETTER}{{1,40}}(?:[+#]{{1,2}}(?!\w))?")
# As in "Plan A" or "vitamin d?", where it is no article and no part of a contraction.
_LETTER_AS_NAME = re.compile(r"(?<=\w )(?:[A-HJ-Z](?![\w'’])|[a-z](?=[?.!]*$))")
HYPHENATED = re.compile(r"\b[^\W\d_]{1,20}[-\u2011][^\W\d_]{1,20}\b")
VOCABULARY_WORD = re.compile(r"\b[^\W\d_]{3,40}\b")
"""A word whose spelling the index keeps."""
_UNSPACED = lazy(f"[{_NO_SPACES}]")


def words(text: str) -> list[str]:
    """Return the words, folded. In a script without spaces, each pair of characters is one."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        found += map("".join, pairwise(word)) if word[1:] and _is_unspaced(word) else [word]
    return found


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_UNSPACED.match(word))


def terms_of(text: str, language: str, skipped: Collection[str]) -> list[int]:
    """Return hashes of the stems and n-grams of the words that are not in `skipped`."""
    return [term for word in keywords(text, skipped) for term in _terms(word, language)]


def name_terms(text: str, language: str, skipped: Collection[str]) -> dict[str, int]:
    """Return each word's term as a part of a name: a title, a heading or a row's first cell."""
    return {word: crc32(f"={stem(word, language)}".encode()) for word in keywords(text, skipped)}


def keywords(text: str, skipped: Collection[str]) -> list[str]:
    """Return the words that are not in `skipped`, and any single letter that is a name."""
    letters = {fold(each) for each in _LETTER_AS_NAME.findall(text)}
    return [word for word in words(text) if word not in skipped or word in letters]


def joined_terms(text: str, language: str) -> list[int]:
    """Return the stem of each hyphenated word as one word, so that `wifi` finds `Wi-Fi`."""
    return [stem_term("".join(words(each)), language) for each in HYPHENATED.findall(text)]


def stem_term(word: str, language: str) -> int:
    """Return the hash of a word's stem. It is odd, and that of an n-gram is even."""
    return crc32(stem(word, language).encode()) | 1


@lru_cache(maxsize=50_000)
def _terms(word: str, language: str) -> list[int]:
    return [stem_term(word, language), *(crc32(gram.encode()) & ~1 for gram in ngrams(word))]


def ngrams(word: str) -> list[str]:
    """Return a word's n-grams, which match a compound to its parts and survive a typo."""
    if _is_unspaced(word):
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
