"""What one text says, so that a value of a reply can be looked up in it."""

import re
from collections.abc import Hashable
from datetime import time
from decimal import Decimal
from functools import cached_property, lru_cache

from msgspec.structs import replace

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.text.contacts import PHONE_SHAPE, Phone, find_emails, find_spelt_emails
from cli_chat.text.dates import Date, months_in
from cli_chat.text.found import blanked
from cli_chat.text.links import Link, find_links
from cli_chat.text.money import Amount, currencies_in
from cli_chat.text.numbers import TO, numbers_in, with_digits
from cli_chat.text.quantities import Quantity, quantity
from cli_chat.text.values import Value, find_values

_WORD = lazy(r"[^\W\d_]{3,}")
# "9-5", "at 9" and "9.30", which only their meaning makes times.
_LIKE_A_TIME = lazy(
    rf"\b\d\d?(?:\.\d\d)?[ap]?{TO}\d\d?(?:\.\d\d)?[ap]?\b|\b\d\d?\.\d\d\b"
    r"|\b(?:at|from|until|till|by|between|um|ab|bis|zwischen|entre|las|dès)[ \x01]+\d\d?\b"
)
_STEM = 5
_BEFORE_A_PERIOD = ("", "per", "pro", "par", "por", "a", "each")
_MIN_PHONE_DIGITS = 6
_SMALL = 10


class Evidence:
    """A passage, a page, a tool's result or a message. It is parsed only as far as needed."""

    def __init__(self, text: str) -> None:
        self.text = text

    def supports(self, found: Value) -> bool:
        """True if the text holds the value, in any spelling."""
        match value := found.value:
            case Link():
                return self._has_link(value)
            case Phone():
                return self._has_phone(value, found.text)
            case str():
                return value in self._emails
            case Quantity(unit=None):
                return value.number in self.numbers
        if not self._readings.isdisjoint(found.readings):
            return True
        # A table or a list may name the currency, the unit or the month once, for all its numbers.
        return any(map(self._has_bare_number, found.readings))

    @cached_property
    def values(self) -> list[Value]:
        return find_values(self.text)

    @cached_property
    def numbers(self) -> set[Decimal]:
        prose = blanked(self.text, (each for each in self.values if each.kind == "link"))
        hours = (each.value.hour for each in self.values if isinstance(each.value, time))
        return numbers_in(prose) | {Decimal(n) for hour in hours for n in (hour, hour % 12 or 12)}

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(fold(self.text)))

    @cached_property
    def stems(self) -> set[str]:
        return {word[:_STEM] for word in self.words}

    @cached_property
    def has_prices(self) -> bool:
        return bool(currencies_in(self.text))

    @cached_property
    def quantities(self) -> list[Quantity]:
        return [each.value for each in self.values if isinstance(each.value, Quantity)]

    @cached_property
    def _readings(self) -> set[Hashable]:
        # "A year" and "per hour" are one of that unit.
        uncounted = self.words - {each.noun for each in self.quantities}
        ones = (quantity(Decimal(1), word) for word in uncounted)
        written = (reading for each in self.values for reading in each.readings)
        return {*written, *(one for one in ones if one.unit)}

    def _has_bare_number(self, value: Hashable) -> bool:
        bare = {each.number for each in self.quantities if each.unit is None}
        alone = {each.written for each in self.quantities if each.noun in _BEFORE_A_PERIOD}
        match value:
            case Amount(number, currency):
                named = currencies_in(self.text)
                is_there = number in alone or ("cents" in self.words and number * 100 in bare)
                return is_there and (currency in named or not named)
            case Quantity():
                # "2 riders" is no "2 days", but a larger number is rarely there by chance.
                return value.written in bare and (value.written > _SMALL or value.written in alone)
            case time(hour=hour, minute=minute):
                return self._has_bare_time(hour, minute, bare)
            case Date():
                return self._has_date(value, bare)
        return False

    def _has_bare_time(self, hour: int, minute: int, bare: set[Decimal]) -> bool:
        exact, on_the_dial = (Decimal(f"{each}.{minute:02}") for each in (hour, hour % 12 or 12))
        for written in _LIKE_A_TIME.findall(with_digits(self.text).lower()):
            numbers = numbers_in(written)
            # "9-5" ends in the afternoon, but "9-17" does not begin in the evening.
            is_24_hour = any(13 <= each <= 24 for each in numbers) or "uhr" in self.words
            if exact in numbers & bare or (on_the_dial in numbers & bare and not is_24_hour):
                return True
        return False

    def _has_date(self, date: Date, bare: set[Decimal]) -> bool:
        """Find a date that the text gives in more detail, or in pieces."""
        dates = [each for each in self._readings if isinstance(each, Date)]
        has_year = date.year is None or date.year in self.numbers
        if any(
            each.month == date.month
            and date.day in (None, each.day)
            and (date.year in (None, each.year) or (each.year is None and has_year))
            for each in dates
        ):
            return True
        if date.day is None:
            return has_year and date.month in months_in(self.words)
        short = rf"\b(?:0?{date.day}[./]0?{date.month}|0?{date.month}/0?{date.day})\b"
        in_pieces = date.day in bare and date.month in months_in(self.words)
        return has_year and (in_pieces or bool(re.search(short, self.text)))

    @cached_property
    def _emails(self) -> set[str]:
        text = self.text.replace("\\", "")
        return {each.value for each in (*find_emails(text), *find_spelt_emails(text))}

    @cached_property
    def _links(self) -> set[Link]:
        links = {each.value for each in find_links(self.text)}
        hosts = {each.host for each in links}
        links |= {replace(each, host=host) for each in links if not each.host for host in hosts}
        return links | {Link(address.rpartition("@")[2]) for address in self._emails}

    def _has_link(self, link: Link) -> bool:
        """Find the address itself, the same page with a query, or a page of a bare host."""
        return any(
            link.host in (each.host, "")
            and link.path in (each.path, "")
            and link.query in (each.query, "")
            for each in self._links
        )

    def _has_phone(self, phone: Phone, written: str) -> bool:
        runs = {
            ("+" in run, re.sub(r"\(0\)|\D", "", run).lstrip("0"))
            for run in PHONE_SHAPE.findall(self.text)
        }
        same = {
            (is_international, digits)
            for is_international, digits in runs
            if len(digits) >= _MIN_PHONE_DIGITS and digits.endswith(phone.national)
        }
        whole = {digits for is_international, digits in same if is_international}
        if whole and "+" in written:
            return re.sub(r"\(0\)|\D", "", written) in whole
        return bool(same)


@lru_cache(maxsize=4096)
def evidence_of(text: str) -> Evidence:
    """Return the evidence of a site's text, which the next turn is likely to need again."""
    return Evidence(text)
