"""Card numbers and IBANs, known by their check digits."""

import re

from cli_chat.core.patterns import lazy
from cli_chat.text.found import Found

_CARD = lazy(
    r"(?<![\w+])(?:[2-6]\d{12,18}"
    r"|[2-6]\d{3}([ .\xa0-]{1,3})(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\d)"
)
_IBAN = lazy(r"\b[A-Z]{2}\d\d(?:[ \xa0-]?[A-Z\d]){11,30}\b", re.IGNORECASE | re.ASCII)
_MIN_IBAN = 15


def find_cards(text: str) -> list[Found[str]]:
    """Return the payment card numbers in a text. Their values are their digits."""
    found = (Found.at("card", match, _compact(match[0])) for match in _CARD.finditer(text))
    return [each for each in found if _passes_luhn(each.value)]


def find_ibans(text: str) -> list[Found[str]]:
    """Return the IBANs in a text. Their values are in capitals, without spaces."""
    found = []
    for match in _IBAN.finditer(text):
        # The pattern runs on into the next words, so they are dropped until the check holds.
        written = match[0]
        while len(value := _compact(written)) >= _MIN_IBAN:
            if int("".join(str(int(sign, 36)) for sign in value[4:] + value[:4])) % 97 == 1:
                found.append(Found("iban", written, match.start(), value))
                break
            written = written.rpartition(" ")[0]
    return found


def _compact(written: str) -> str:
    return "".join(filter(str.isalnum, written)).upper()


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(each, 10)) for each in doubled) % 10 == 0
