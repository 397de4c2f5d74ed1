"""Rewrite a visitor's words as the site spells them."""

import re
from collections.abc import Callable, Collection

from cli_chat.core.text import fold
from cli_chat.knowledge.index import Index
from cli_chat.knowledge.terms import HYPHENATED, VOCABULARY_WORD, stem_term, words

_SPELT_PLUS = re.compile(r"\b(\w+) (?:plus\b|\+)", re.IGNORECASE)
_LETTERS_FOR_ONE_TYPO, _LETTERS_FOR_TWO_TYPOS = 5, 8


def respell(
    text: str, index: Index, language: str, kept: Collection[str], is_word: Callable[[str], bool]
) -> str:
    """Give a text the site's accents, signs and hyphens, and correct its typos.

    Words in `kept` stay as typed, and a word that passes `is_word` is not taken for a typo.
    """

    def is_on_site(word: str) -> bool:
        return index.postings([stem_term(fold(word), language)])[0].size > 0

    def with_sign(match: re.Match[str]) -> str:
        return f"{match[1]}+" if is_on_site(f"{match[1]}+") else match[0]

    def without_hyphen(match: re.Match[str]) -> str:
        parts = words(match[0])
        joined = "".join(parts)
        return joined if is_on_site(joined) and not all(map(is_on_site, parts)) else match[0]

    def spelling(match: re.Match[str]) -> str:
        typed, folded = match[0], fold(match[0])
        if folded in kept:
            return typed
        if known := index.spellings(folded).get(folded):
            return known if typed.islower() or typed.isupper() else typed
        if len(folded) < _LETTERS_FOR_ONE_TYPO or is_on_site(typed) or is_word(typed):
            return typed
        return _nearest(folded, index.spellings(folded[0])) or typed

    text = HYPHENATED.sub(without_hyphen, _SPELT_PLUS.sub(with_sign, text))
    return VOCABULARY_WORD.sub(spelling, text)


def _nearest(word: str, candidates: dict[str, str]) -> str | None:
    """Return the candidate within a typo or two: a letter added, dropped, changed or swapped."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    typos = 2 if len(word) >= _LETTERS_FOR_TWO_TYPOS else 1
    # Two letters more or fewer make another word: "panicking" is no "picking".
    alike = [each for each in candidates if abs(len(each) - len(word)) <= 1]
    found = extractOne(word, alike, scorer=OSA.distance, score_cutoff=typos)
    return candidates[found[0]] if found else None
