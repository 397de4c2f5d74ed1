"""Times as we store them, as people read them and as servers give them."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime


def timestamp(moment: datetime | None = None) -> str:
    """The given moment, or now: UTC, ISO 8601, of one length so that it sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def to_the_minute(stamp: str) -> str:
    """A timestamp as people read it: `2026-12-25 17:00`."""
    return stamp[:16].replace("T", " ")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from OpenAI's and Azure's header in milliseconds or the standard one."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - time.time(), 0)
    return None
