"""The phrases of a passage that a generated question can quote."""

import re
from collections.abc import Iterator
from itertools import groupby

from cli_chat.knowledge.terms import words
from cli_chat.site.locales import Locale

_MAX_WORDS = 7
_MAX_CHARACTERS = 70
_PUNCTUATION = re.compile(r"""[,;:.!?…]+(?!\S)|[()\[\]"“”„«»¿¡|—\n]|\s[-–/]\s|[\uff0c\u3002]""")
_NO_WORD = re.compile(r"\d|@|://")


def phrases(text: str, locale: Locale) -> Iterator[str]:
    """Yield the phrases that lie within a clause, and begin and end with content words.

    None has a figure, an address or a negation: a question must not give its answer away.
    """
    stops = locale.word_set("negation") | locale.word_set("denial")
    stops |= locale.word_set("clause_break")

    def is_neutral(token: str) -> bool:
        parts = words(token)
        return bool(parts) and stops.isdisjoint(parts) and not _NO_WORD.search(token)

    for clause in _PUNCTUATION.split(text):
        for is_usable, tokens in groupby(clause.split(), is_neutral):
            if is_usable:
                found = _spans(list(tokens), locale)
                yield from (each for each in found if len(each) <= _MAX_CHARACTERS)


def _spans(tokens: list[str], locale: Locale) -> Iterator[str]:
    is_content = [not locale.function_words.issuperset(words(token)) for token in tokens] + [False]
    for start in range(len(tokens)):
        if is_content[start] and not is_content[start - 1]:
            for end in range(start + 1, min(start + _MAX_WORDS, len(tokens)) + 1):
                is_cut_anyway = all(is_content[start:end]) and end - start == _MAX_WORDS
                if (is_content[end - 1] and not is_content[end]) or is_cut_anyway:
                    yield " ".join(tokens[start:end])
