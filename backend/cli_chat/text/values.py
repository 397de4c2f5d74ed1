"""Every value in a text: amounts, quantities, times, dates, contacts and links."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from msgspec.structs import replace

from cli_chat.text.contacts import find_emails, find_phones
from cli_chat.text.dates import find_dates
from cli_chat.text.found import Found, blanked
from cli_chat.text.links import find_links
from cli_chat.text.money import find_amounts
from cli_chat.text.numbers import PADDING, has_digit, with_digits
from cli_chat.text.quantities import Quantity, find_quantities
from cli_chat.text.times import find_times

Value = Found[Hashable]


def find_values(text: str, region: str | None = None) -> list[Value]:
    """Return the values of plain text or Markdown, in order. Each is found as one kind only.

    A number in words counts where it has a unit or a currency, as in `thirty days`.
    """
    found: list[Value] = []
    rest = text
    new: Sequence[Value]
    finders: list[Callable[[str], Sequence[Value]]] = [find_links, find_emails]
    if has_digit(text):
        finders += [partial(find_phones, region=region), find_dates]
    for find in finders:
        found += (new := find(rest))
        rest = blanked(rest, new)
    rest = in_digits = with_digits(rest)
    for find_figures in find_amounts, find_times, find_quantities:
        new = find_figures(rest)
        found += filter(None, (_as_written(each, text, in_digits) for each in new))
        rest = blanked(rest, new)
    return sorted(found, key=lambda each: each.start)


def _as_written(found: Value, text: str, in_digits: str) -> Value | None:
    """Give a number its words back. One that measures nothing, as in `no one`, is no value."""
    start = found.start
    while start and in_digits[start - 1] == PADDING:
        start -= 1
    if (written := text[start : found.end]) == found.text:
        return found
    value = found.value
    if isinstance(value, Quantity) and (value.unit is None or value.written == 1):
        return None
    return replace(found, text=written, start=start)
