"""Amounts of money: `3.539 €`, `€3,539` and `EUR 3539.00` are one value."""

import re
from decimal import Decimal

from msgspec import Struct

from cli_chat.core.patterns import lazy
from cli_chat.text.found import Found
from cli_chat.text.numbers import NUMBER, NUMBER_START, SPACE, TO, has_digit, read_number

# The currencies that a sign or a word can name, likeliest first.
_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD MXN ARS CLP COP",
    "¥": "JPY CNY",
    "kr": "SEK NOK DKK ISK",
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₪": "ILS",
    "₺": "TRY",
    "₽": "RUB",
    "₱": "PHP",
    "฿": "THB",
    "₴": "UAH",
    "₦": "NGN",
    "₫": "VND",
    "zł": "PLN",
    "Kč": "CZK",
    "US$": "USD",
    "CA$": "CAD",
    "C$": "CAD",
    "AU$": "AUD",
    "A$": "AUD",
    "NZ$": "NZD",
    "S$": "SGD",
    "HK$": "HKD",
    "MX$": "MXN",
    "R$": "BRL",
    "Rs": "INR",
    "Rs.": "INR",
    "Fr.": "CHF",
    "SFr.": "CHF",
    "kr.": "SEK NOK DKK ISK",
    "円": "JPY",
    "元": "CNY",
}
_NAMES = {
    "dollar dollars dólar dólares": _SIGNS["$"],
    "euro euros": "EUR",
    "franc francs franken francos": "CHF",
    "pesos": "MXN ARS CLP COP PHP",
    "rupee rupees": "INR",
    "kronor kroner": _SIGNS["kr"],
    "yen": "JPY",
    "pounds": "GBP",
}
# As words, these mean other things.
_NOT_A_CODE = {"TRY", "PHP", "COP", "RUB"}
_CODES = {*" ".join(_SIGNS.values()).split(), "ZAR", "AED", "HUF", "RON"} - _NOT_A_CODE
_CURRENCIES = (
    {sign.lower(): codes for sign, codes in _SIGNS.items()}
    | {code.lower(): code for code in _CODES}
    | {name: codes for names, codes in _NAMES.items() for name in names.split()}
)
_SCALES = {"k": 3, "thousand": 3, "m": 6, "mio": 6, "million": 6, "bn": 9, "billion": 9}

SYMBOLS = "".join(sign for sign in _SIGNS if len(sign) == 1)
"""The signs of one character."""


def _any_of(words: list[str]) -> str:
    """Return a pattern for any of the words. The lookahead spares trying each at every place."""
    initials = re.escape("".join(sorted({word[0] for word in words})))
    return f"(?=[{initials}])(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})"


_LETTERED = _any_of([*(sign for sign in _SIGNS if len(sign) > 1), *_CODES])
_BEFORE = rf"(?:[{SYMBOLS}]|(?<![a-zA-Z])(?:{_LETTERED})(?![a-zA-Z]))"
_NAMED = _any_of([*" ".join(_NAMES).split(), "usd", "eur", "gbp", "chf"])
CURRENCY = rf"(?:{_BEFORE}|(?<![a-zA-Z])(?i:{_NAMED})(?![^\W\d]))"
"""A pattern for a currency's sign, code or name."""

_GAP = rf"[*_]{{0,2}}{SPACE}?[*_]{{0,2}}"  # Markdown may make only the number bold
_SCALE = rf"(?:[kKM]\b|bn\b|{SPACE}(?i:thousand|mill?ion(?:s|en|es)?|mio|billion)\b)"
_NO_CENTS = r"(?:[.,][-–—]{1,2})?"
_AMOUNT = lazy(
    rf"""(?P<before>{_BEFORE}){_GAP}(?P<first>{NUMBER}|\.\d\d\b)(?P<scale>{_SCALE})?{_NO_CENTS}
        (?:{SPACE}(?P<code>{_any_of([*_CODES])})\b(?!{SPACE}?\d))?
        (?:(?:{SPACE}?[–—]{SPACE}?|-|\ to\ )(?P<high>{NUMBER})(?P<high_scale>{_SCALE})?
           (?![:%]|{SPACE}?(?:%|{CURRENCY})))?
    | {NUMBER_START}(?:(?P<low>{NUMBER}){TO})?
        (?P<last>(?P<number>{NUMBER})(?P<last_scale>{_SCALE})?{_NO_CENTS}{_GAP}
        (?P<after>{CURRENCY})(?:(?<=\d€)(?P<cents>\d\d)\b)?(?!\d))""",
    re.VERBOSE,
)
_ANY_CURRENCY = lazy(CURRENCY)
# Before a time, "Fr." is Friday and no franc.
_FRIDAY = lazy(
    rf"(?:(?<=[-–]Fr\.)|(?<=bis Fr\.)|(?={_GAP}[\d.]+(?:{TO}[\d.]+)?(?::\d\d|{SPACE}?(?:Uhr|h)\b)))"
    rf"{_GAP}[\d.:]+(?:{TO}\d|:\d|{SPACE}?(?:Uhr|h)\b)"
)


class Amount(Struct, frozen=True):
    number: Decimal
    currency: str
    """Its ISO 4217 code."""


def find_amounts(text: str) -> list[Found[Amount]]:
    """Return the amounts in a text. Both ends of `$30–45` are amounts."""
    found: list[Found[Amount]] = []
    for match in _AMOUNT.finditer(text) if has_digit(text) and _ANY_CURRENCY.search(text) else ():
        found += _sign_first(match) if match["before"] else _sign_last(match)
    return found


def has_amount(text: str) -> bool:
    return bool(has_digit(text) and _ANY_CURRENCY.search(text) and _AMOUNT.search(text))


def currencies_in(text: str) -> set[str]:
    """Return the codes of the currencies that a text may name, with or without an amount."""
    named = (_CURRENCIES.get(sign.lower(), "") for sign in _ANY_CURRENCY.findall(text))
    return {code for codes in named for code in codes.split()}


def _sign_first(match: re.Match[str]) -> list[Found[Amount]]:
    sign = match["code"] or match["before"]
    if sign == "Fr." and _FRIDAY.match(match.string, match.end("before")):
        return []
    first = _scaled(match["first"], match["scale"])
    high = _scaled(match["high"], match["high_scale"]) if match["high"] else None
    written = match[0]
    if match["high"]:
        written = match.string[match.start() : match.start("high")].rstrip(" \xa0-–—to")
    found = _found(written, match.start(), first, sign)
    if first is not None and high is not None and high > first:  # not "$30 – 2 nights"
        start = match.start("high")
        found += _found(match.string[start : match.end()], start, high, sign)
    return found


def _sign_last(match: re.Match[str]) -> list[Found[Amount]]:
    last = _scaled(match["number"], match["last_scale"])
    if last is not None and match["cents"]:
        last += Decimal(match["cents"]) / 100
    low = read_number(match["low"]) if match["low"] else None
    found = _found(match["last"], match.start("last"), last, match["after"])
    if low is not None and last is not None and low < last:
        found[:0] = _found(match["low"], match.start(), low, match["after"])
    return found


def _scaled(digits: str, scale: str | None) -> Decimal | None:
    number = read_number(f"0{digits}" if digits.startswith(".") else digits)
    if number is None or not scale:
        return number
    word = scale.strip().lower()
    return number.scaleb(_SCALES.get(word, _SCALES["million"]))


def _found(written: str, start: int, number: Decimal | None, sign: str) -> list[Found[Amount]]:
    if number is None:
        return []
    first, *others = (Amount(number, code) for code in _CURRENCIES[sign.lower()].split())
    return [Found("amount", written, start, first, tuple(others))]
