"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `forty-seven`."""

import re
from decimal import Decimal

from cli_chat.core.patterns import lazy

SPACE = "[ \xa0\u202f\u2009]"
NUMBER = (
    rf"(?:[1-9]\d{{0,2}}(?:(?:{SPACE}|['’])\d{{3}}){{1,4}}(?:[.,]\d{{1,2}})?(?!\d)"
    r"|\d{1,15}(?:[.,]\d{1,8}){0,5}(?!\d))"
)
"""A pattern for digits with their separators."""
NUMBER_START = r"(?<![^\W_])(?<!\d[.,:])"
"""A pattern for a place that is not inside a name such as `B12`, nor inside another number."""
TO = rf"(?:{SPACE}?[-–—\u2011]{SPACE}?|[ ](?:to|until|till|à|au|bis|a|al|hasta|tot)[ ])"
"""A pattern for what joins the two ends of a range."""

PADDING = "\x01"

_GROUPED = lazy(r"[1-9]\d{0,2}(?:([.,])(?:\d{2,3}\1)*\d{3})")
_UP_TO_TWENTY = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    "deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize",
    "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn "
    "sechzehn siebzehn achtzehn neunzehn",
    "dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince dieciséis "
    "diecisiete dieciocho diecinueve",
)
_TENS = (
    "twenty thirty forty fifty sixty seventy eighty ninety hundred",
    "vingt trente quarante cinquante soixante",
    "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig hundert",
    "veinte treinta cuarenta cincuenta sesenta setenta ochenta noventa cien",
)
_WORDS = (
    {word: n for row in _UP_TO_TWENTY for n, word in enumerate(row.split(), start=2)}
    | {word: n * 10 for row in _TENS for n, word in enumerate(row.split(), start=2)}
    | {"one": 1, "thousand": 1000, "dozen": 12}
)
_WORD = lazy(r"[^\W\d_]+")


def has_digit(text: str) -> bool:
    """True if a text may hold a figure. It spares most text the larger patterns."""
    return bool(re.search(r"\d", text))


def read_number(digits: str) -> Decimal | None:
    """Return the value of a match of `NUMBER`, or None for a version such as `1.2.3`.

    Three digits after a lone separator are thousands, so `3.539` equals `3,539`.
    """
    digits = re.sub(r"[^\d.,]", "", digits)
    if _GROUPED.fullmatch(digits):
        return Decimal(digits.replace(",", "").replace(".", ""))
    cut = max(digits.rfind("."), digits.rfind(","))
    if cut < 0:
        return Decimal(digits)
    whole, mark, fraction = digits[:cut], digits[cut], digits[cut + 1 :]
    if mark in whole:
        return None
    return Decimal(f"{whole.replace(',', '').replace('.', '')}.{fraction}")


def numbers_in(text: str) -> set[Decimal]:
    """Return every number that the text can be read to hold, whatever it counts."""
    text = with_digits(text)
    written = {*re.findall(NUMBER, text), *re.findall(r"\d{1,15}", text)}
    return {number for number in map(read_number, written) if number is not None}


def with_digits(text: str) -> str:
    """Return a text of the same length in which number words are digits, padded on the left."""
    if _WORDS.keys().isdisjoint(_WORD.findall(text.lower())):
        return text
    runs: list[tuple[int, int, int]] = []
    for word in _WORD.finditer(text):
        if (number := _WORDS.get(word[0].lower())) is None:
            continue
        start, end, before = runs[-1] if runs else (0, 0, 0)
        joined = before and _joined(before, text[end : word.start()], number)
        if joined and len(str(joined)) <= word.end() - start:
            runs[-1] = start, word.end(), joined
        else:
            runs.append((*word.span(), number))
    pieces, place = [], 0
    for start, end, number in runs:
        pieces += [text[place:start], str(number).rjust(end - start, PADDING)]
        place = end
    return "".join(pieces) + text[place:]


def _joined(before: int, gap: str, number: int) -> int | None:
    """Return what two number words make together, as in `two hundred` and `forty-seven`."""
    if gap not in (" ", "-", " y ") and not (gap == " and " and before >= 100):
        return None
    if number in (100, 1000) or (before, number) == (4, 20):
        return before * number if before < number else None
    return before + number if before % 10 == 0 and number < before else None
