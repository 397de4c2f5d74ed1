"""Times as we store them and as people read them."""

from datetime import UTC, datetime


def timestamp(moment: datetime | None = None) -> str:
    """Return the given moment, or now, in UTC and ISO 8601. Such texts sort by time."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def to_the_minute(stamp: str) -> str:
    """Return a timestamp as people read it: `2026-12-25 17:00`."""
    return stamp[:16].replace("T", " ")
