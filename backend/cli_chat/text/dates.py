"""Dates: `9 May 2027`, `May 9th, 2027`, `9. Mai 2027` and `2027-05-09` are one value."""

import re
from collections.abc import Iterator, Set

from msgspec import Struct

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.text.found import Found
from cli_chat.text.numbers import NUMBER_START, SPACE, TO

_MONTH_NAMES = (
    "january jan janvier janv januar jänner enero ene gennaio januari janeiro",
    "february feb février févr fév februar febrero febbraio februari fevereiro",
    "march mar mars märz mär marzo maart março",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mei maio",
    "june jun juin juni junio giugno junho",
    "july jul juillet juil juli julio luglio julho",
    "august aug août agosto augustus",
    "september sep sept septembre septiembre settembre setembro",
    "october oct octobre oktober okt octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec décembre déc dezember dez diciembre dic dicembre dezembro",
)
_MONTHS = {fold(name): n for n, row in enumerate(_MONTH_NAMES, start=1) for name in row.split()}
# They are also verbs, so English takes them for months only with a capital.
_VERBS = ("may", "march")

_WEEKDAY_NAMES = (
    "monday lundi montag lunes",
    "tuesday mardi dienstag martes",
    "wednesday mercredi mittwoch miercoles",
    "thursday jeudi donnerstag jueves",
    "friday vendredi freitag viernes",
    "saturday samedi samstag sabado",
    "sunday dimanche sonntag domingo",
)
_WEEKDAYS = {name: n for n, row in enumerate(_WEEKDAY_NAMES) for name in row.split()}

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)"
_ORDINAL = r"(?:st|nd|rd|th|er|º|\.)?"
_YEAR = r"(?:19|20)\d\d(?!\d)"
_NAME = r"[^\W\d_]{3,10}\b"
_OF = rf"{SPACE}(?:(?:of|del?)[ ])?"
_AND = rf"(?:{TO}|[ ](?:and|et|und|y|&)[ ])"
_NO_CLOCK = r"(?![:.,]\d|[ ]?[ap]\.?m\b)"
_DAY_FIRST = lazy(
    rf"{NUMBER_START}(?:(?P<other>{_DAY}){_ORDINAL}{_AND})?"
    rf"(?P<date>(?P<day>{_DAY}){_ORDINAL}{_OF}(?P<month>{_NAME})(?:\.?,?{_OF}(?P<year>{_YEAR}))?)"
)
_MONTH_FIRST = lazy(
    rf"\b(?P<date>(?P<month>{_NAME})\.?{_OF}(?:(?P<day>{_DAY}){_NO_CLOCK}(?:st|nd|rd|th)?"
    rf"(?:{_AND}(?P<other>{_DAY}){_NO_CLOCK}(?:st|nd|rd|th)?(?![ ][A-Z]))?)?"
    rf"(?:(?:,?{SPACE})?(?P<year>{_YEAR}))?)(?<![\s.])"
)
_IN_DIGITS = lazy(
    rf"(?<![\w./])(?<!\b\d\d-\d\d-)(?:(?P<year>{_YEAR})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    rf"|(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(?P<last>{_YEAR}|\d\d))"
    r"(?!\d|[./]\d|(?P=mark)\d)"
)
# Without a year, only the word before it tells `am 19.07.` or `le 19/07` from another number.
_WITHOUT_A_YEAR = lazy(
    rf"\b(?i:am|vom|zum|de[mn]|ab|bis|le|du|au|el|del|al)[ ]\**"
    rf"(?P<date>(?P<day>{_DAY})(?:(?P<dot>\.)|/(?=\d\d))(?P<month>1[0-2]|0?[1-9])(?(dot)\.))(?![\d/])"
)


class Date(Struct, frozen=True):
    """The year, or the day, is None where the text leaves it out."""

    year: int | None
    month: int
    day: int | None


def find_dates(text: str) -> list[Found[Date]]:
    """Return the dates in a text. `3–5 May` gives two."""
    found: list[Found[Date]] = []
    candidates = [*_in_digits(text), *_named(_DAY_FIRST, text), *_named(_MONTH_FIRST, text)]
    for each in sorted(candidates, key=lambda each: each.start):
        if not found or each.start >= found[-1].end or each.start == found[-1].start:
            found.append(each)
    return found


def months_in(words: Set[str]) -> set[int]:
    """Return the months that any of these folded words name. January is 1."""
    return {_MONTHS[word] for word in _MONTHS.keys() & words}


def weekdays_in(words: Set[str]) -> set[int]:
    """Return the days of the week that any of these folded words name. Monday is 0."""
    return {_WEEKDAYS[word] for word in _WEEKDAYS.keys() & words}


def _named(pattern: re.Pattern[str], text: str) -> Iterator[Found[Date]]:
    for match in pattern.finditer(text):
        month = None if match["month"] in _VERBS else _MONTHS.get(fold(match["month"]))
        if month is None or not (match["day"] or match["year"]):
            continue
        year = int(match["year"]) if match["year"] else None
        day = int(match["day"]) if match["day"] else None
        yield Found.at("date", match, Date(year, month, day), group="date")
        if match["other"]:
            group = "other" if pattern is _DAY_FIRST else "date"
            yield Found.at("date", match, Date(year, month, int(match["other"])), group=group)


def _in_digits(text: str) -> Iterator[Found[Date]]:
    for match in _IN_DIGITS.finditer(text):
        if match["year"]:
            dates = [Date(int(match["year"]), int(match["month"]), int(match["day"]))]
        else:
            first, second, year = int(match["first"]), int(match["second"]), int(match["last"])
            if year < 100 and match["mark"] != "/" and len(match[0]) < 8:  # a version
                continue
            year += 2000 if year < 100 else 0
            dates = [Date(year, second, first), Date(year, first, second)]
            dates = dates[: 1 if match["mark"] == "." else 2]
        if real := [each for each in dates if 1 <= each.month <= 12 and 1 <= (each.day or 0) <= 31]:
            yield Found.at("date", match, real[0], real[1:])
    for match in _WITHOUT_A_YEAR.finditer(text):
        yield Found.at(
            "date", match, Date(None, int(match["month"]), int(match["day"])), group="date"
        )
