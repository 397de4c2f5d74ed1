"""Opening hours: which lines give them, and for which days."""

import re
from functools import cache
from itertools import pairwise

from cli_chat.core.text import fold
from cli_chat.crawl.html.words import pattern
from cli_chat.site.locales import reading_tables
from cli_chat.text.times import find_times

_BARE_HOURS = re.compile(r"\d\.\d\d|\b\d\d? ?([–—-]|to|bis|à|a) ?\d\d?\b|24/7")
_DAY_OR_RANGE = re.compile(r"[a-z]+|[-–—]|\d")
_GROUPS = {"daily_words": range(7), "weekday_words": range(5), "weekend_words": (5, 6)}
_RANGE = {"-", "–", "—", "to", "through", "thru", "until", "bis", "au", "a", "al"}


def has_time(text: str) -> bool:
    return bool(_BARE_HOURS.search(text) or find_times(text))


def is_hours(text: str) -> bool:
    """True if a line has two of these: a day, a time, and a word such as "open"."""
    has_day, says_open = pattern("day_words").search(text), pattern("hours_words").search(text)
    if has_day and says_open and len(text) < 80:
        return True
    return bool(has_day or says_open) and has_time(text)


def days_in(text: str) -> set[int]:
    """Return the days that a text names, with Monday as 0. `Fri–Mon` names four."""
    days = {day for key, named in _GROUPS.items() if pattern(key).search(text) for day in named}
    last, is_range = None, False
    for word, following in pairwise([*_DAY_OR_RANGE.findall(fold(text)), ""]):
        day = _day_names().get(word, _day_names().get(word.removesuffix("s")))
        is_in_prose = (
            following.isalpha() and following not in _RANGE and following not in _day_names()
        )
        if is_in_prose and len(word) < 4 and not pattern("day_words").fullmatch(word):
            day = None  # "We are open"
        if day is not None:
            start = last if is_range and last is not None else day
            days.update((start + step) % 7 for step in range((day - start) % 7 + 1))
        is_range = word in _RANGE
        last = last if is_range else day
    return days


@cache
def _day_names() -> dict[str, int]:
    """Return the number of each day's name and abbreviation. English wins a clash, then German."""
    tables = reading_tables()
    return {
        fold(name)[:length]: number
        for language in sorted(tables, key=lambda each: (each == "en", each == "de"))
        for number, name in enumerate(tables[language]["weekdays"])
        for length in range(2 if language in ("en", "de") else 3, len(name) + 1)
    }
