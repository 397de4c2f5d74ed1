"""The kinds of value that a question can ask for, and where a text has one."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from cli_chat.text.found import Found

ANSWER_TYPES = ("price", "phone", "email", "contact", "hours", "address", "number")
"""The most specific comes first. A locale has a pattern for each, such as `asks_price`."""


def find_answers(answer_type: str, text: str) -> list[tuple[int, int]]:
    """Return the start and the end of each value of that type in a text."""
    # Loaded here, since a search of a current index reads no values.
    from cli_chat.text.contacts import POSTCODE, find_emails, find_phones
    from cli_chat.text.money import find_amounts
    from cli_chat.text.times import find_times
    from cli_chat.text.values import find_values

    def find_figures(text: str) -> list[Found[Any]]:
        return [each for each in find_values(text) if each.kind in ("quantity", "time", "date")]

    if answer_type == "address":
        return [match.span() for match in re.finditer(POSTCODE, text)]
    if answer_type == "contact":
        return sorted(find_answers("phone", text) + find_answers("email", text))
    finders: dict[str, Callable[[str], Sequence[Found[Any]]]] = {
        "price": find_amounts,
        "phone": find_phones,
        "email": find_emails,
        "hours": find_times,
        "number": find_figures,
    }
    return [(each.start, each.end) for each in finders[answer_type](text)]


def answer_type_bits(text: str) -> int:
    """Return a bit for each type of value that the text has."""
    return sum(bit_of(name) for name in ANSWER_TYPES if find_answers(name, text))


def bit_of(answer_type: str) -> int:
    return 1 << ANSWER_TYPES.index(answer_type)
