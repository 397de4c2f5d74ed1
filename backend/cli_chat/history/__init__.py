"""Where conversations are kept: Redis when `REDIS_URL` is set, else SQLite."""

from typing import TYPE_CHECKING

from cli_chat.core.settings import Settings
from cli_chat.history.redis_url import parse_redis_url

if TYPE_CHECKING:
    from cli_chat.history.base import History

__all__ = ["open_history", "store_name"]


def open_history(settings: Settings, *, glance: bool = False) -> "History":
    """Return the configured store. No server is asked and no file is made until it is used.

    A `glance` is for reading: it waits only briefly, and neither upgrades nor repairs anything.
    """
    ttl = settings.number("CLI_CHAT_HISTORY_TTL", 0) or None
    if url := settings.get("REDIS_URL"):
        from cli_chat.history.redis import RedisHistory

        return RedisHistory(parse_redis_url(url), ttl, upgrades=not glance)

    from cli_chat.history.sqlite import SqliteHistory
    from cli_chat.history.sqlite_database import DatabaseFile

    if glance:
        return SqliteHistory(DatabaseFile(settings.workspace, busy_seconds=0.5, repairs=False), ttl)
    return SqliteHistory(DatabaseFile(settings.workspace), ttl)


def store_name(settings: Settings) -> str:
    """Return the `name` of the configured store, without loading its library."""
    url = settings.get("REDIS_URL")
    return parse_redis_url(url).name if url else "sqlite"
