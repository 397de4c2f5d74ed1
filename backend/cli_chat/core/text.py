"""Small operations on text that came from users, pages or models."""

import re
import unicodedata
from collections.abc import Sequence

# Control characters but tab and line feed; line separators; the overrides of text direction.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LINE_ENDS = {"\r": "", "\x85": "\n", "\u2028": "\n", "\u2029": "\n"}
_SURROGATES = re.compile("[\ud800-\udfff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNCOMPOSED = str.maketrans({"’": "'", "‘": "'", "œ": "oe", "æ": "ae"})
# `[1]` and `[1, 3]` in an answer: the numbers of its sources.
CITATION = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")


def printable(text: str) -> str:
    """Return text that cannot command a terminal: control characters are spelt out."""

    def spell(match: re.Match[str]) -> str:
        return _LINE_ENDS.get(match[0], match[0].encode("unicode_escape").decode())

    return _UNPRINTABLE.sub(spell, well_formed(text))


def well_formed(text: str) -> str:
    """Return text that UTF-8 can encode: what is left of an invalid byte becomes U+FFFD."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def fold(text: str) -> str:
    """Return text for comparing: no case, no accents, straight apostrophes."""
    if text.isascii():
        return text.lower()
    return without_accents(text.casefold().translate(_UNCOMPOSED))


def without_accents(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def mentions(text: str, phrase: str) -> bool:
    """True if the text holds the phrase, whatever their case, spacing and apostrophes."""

    def plain(words: str) -> str:
        composed = unicodedata.normalize("NFKC", words.casefold().translate(_UNCOMPOSED))
        return " ".join(composed.split())

    return plain(phrase) in plain(text)


def shorten(text: str, width: int) -> str:
    """Return the text as one line of at most `width` characters."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    """Return a number with its noun: `1 page`, `2 pages`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], shown: int = 3) -> str:
    """List the first few names: `a, b, c and 4 more`."""
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")


def numbers_in(citation: re.Match[str]) -> list[int]:
    return [int(number) for number in citation[1].split(",")]


def cited_numbers(answer: str) -> set[int]:
    """Return the numbers that an answer cites. Between backticks, `rows[1]` is code."""
    prose = " ".join(answer.split("`")[::2])
    return {number for citation in CITATION.finditer(prose) for number in numbers_in(citation)}
