"""Times as we store them and as people read them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_UNITS = {
    "s": "seconds",
    "sec": "seconds",
    "m": "minutes",
    "min": "minutes",
    "h": "hours",
    "d": "days",
    "w": "weeks",
}


def timestamp(moment: datetime | None = None) -> str:
    """Return the given moment, or now, in UTC and ISO 8601. Such texts sort by time."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def parse_duration(text: str) -> timedelta | None:
    """Return the length of time that `45m` or `2 weeks` names, or None for any other text."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.strip().lower()):
        for short, unit in _UNITS.items():
            if match[2] in (short, unit, unit[:-1]):
                with suppress(OverflowError):
                    return timedelta(**{unit: float(match[1])})
    return None


def to_the_minute(stamp: str) -> str:
    """Return a timestamp as people read it: `2026-12-25 17:00`."""
    return stamp[:16].replace("T", " ")
