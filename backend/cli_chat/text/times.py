"""Times of day: `4 pm`, `16:00`, `16h` and `16 Uhr` are one value."""

import re
from collections.abc import Hashable
from datetime import time
from decimal import Decimal

from cli_chat.core.patterns import lazy
from cli_chat.text.found import Found
from cli_chat.text.numbers import NUMBER_START, SPACE, TO
from cli_chat.text.quantities import quantity

_HALF = r"[ap]\.?[ ]?m\b(?:(?<=\.m)\.|(?<=\.[ ]m)\.)?"
_MORNING = "in the morning|du matin|de la mañana"
_EVENING = "in the (?:afternoon|evening)|du soir|de l['’]après-midi|de la tarde"
_NAMED = {"noon": 12, "midday": 12, "midi": 12, "mediodía": 12, "midnight": 0, "minuit": 0}
_NAMED |= {"mitternacht": 0, "medianoche": 0}
_CLOCK = rf"""(?P<hour>[01]?\d|2[0-4])
    (?:(?P<mark>[:.]|{SPACE}?h{SPACE}?)(?P<minute>[0-5]\d)(?::[0-5]\d)?)?(?![.,:]?\d)
    (?:{SPACE}?(?:(?P<half>{_HALF})|(?P<word>uhr|h|o['’]clock)\b))?
    (?-x: (?:(?P<morning>{_MORNING})|(?P<evening>{_EVENING})))?"""
_CLOCKS = lazy(
    rf"(?:{NUMBER_START}|(?<=[\d\0]T)){_CLOCK}|\b(?<!apr[eè]s-)(?P<name>{'|'.join(_NAMED)})\b",
    re.VERBOSE | re.IGNORECASE,
)
_JOINED = lazy(TO)


def find_times(text: str) -> list[Found[time]]:
    """Return the times in a text. In `1:30–2:30 PM` and `9 bis 18 Uhr`, both ends are times."""
    matches = list(_CLOCKS.finditer(text))
    found = []
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        is_range = following and _JOINED.fullmatch(text, match.end(), following.start())
        end = following if is_range and following and _is_time(following) else None
        if _is_time(match) or end:
            found += _read(match, end)
    return found


def _is_time(match: re.Match[str]) -> bool:
    return bool(match["name"] or match["word"] or _half(match)) or match["mark"] not in (None, ".")


def _half(match: re.Match[str]) -> str:
    """Return `a` or `p` for a time that names its half of the day."""
    return (
        "a" if match["morning"] else "p" if match["evening"] else (match["half"] or "")[:1].lower()
    )


def _read(match: re.Match[str], end: re.Match[str] | None) -> list[Found[time]]:
    if match["name"]:
        return [Found.at("time", match, time(_NAMED.get(match["name"].lower(), 0)))]
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    half = _half(match)
    if not half and end and _half(end):
        is_before_end = hour % 12 <= int(end["hour"]) % 12
        half = "p" if is_before_end == (_half(end) == "p") else "a"
    word = (match["word"] or (end and end["word"]) or "").lower()
    others: list[Hashable] = []
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    elif word == "h" or "h" in (match["mark"] or "").lower():
        others.append(quantity(Decimal(hour * 60 + minute), "min"))  # "2h30" may be how long
    elif 0 < hour < 12 and not match["hour"].startswith("0") and word != "uhr":
        others.append(time(hour + 12, minute))
    return [Found.at("time", match, time(hour % 24, minute), others)]
