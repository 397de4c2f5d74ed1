"""Keep the counters that a server's workers share, in Redis if it is set and else in SQLite."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from cli_chat.core.errors import HistoryError, NewerFormatError, describe
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.history.redis_url import RedisAddress, parse_redis_url

VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS counters (key PRIMARY KEY, value, expires_at);
CREATE INDEX IF NOT EXISTS by_expiry ON counters (expires_at);
PRAGMA user_version = {VERSION};
"""
_ADD = """
local value = redis.call('INCRBY', KEYS[1], ARGV[1])
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return {value, redis.call('PTTL', KEYS[1])}
"""
_COMMAND = "return redis.call(ARGV[1], KEYS[1])"


class Counters(Protocol):
    """Counters that expire. They are thread-safe, and raise `HistoryError` if the store fails."""

    def add(self, counter: str, amount: int, seconds: float) -> tuple[int, float]:
        """Return the new value and its seconds left. A new counter lives for `seconds`."""

    def count(self, counter: str) -> int: ...
    def reset(self, counter: str) -> None: ...
    def close(self) -> None: ...


def open_counters(settings: Settings) -> Counters:
    url = settings.get("REDIS_URL")
    return RedisCounters(parse_redis_url(url)) if url else SqliteCounters(settings.workspace)


class RedisCounters:
    def __init__(self, address: RedisAddress) -> None:
        from cli_chat.history.redis_client import RedisClient

        self._client = RedisClient(address)

    def add(self, counter: str, amount: int, seconds: float) -> tuple[int, float]:
        value, left = self._client.run(_ADD, _keys(counter), amount, int(seconds * 1000))
        return value, left / 1000

    def count(self, counter: str) -> int:
        return int(self._client.run(_COMMAND, _keys(counter), "GET") or 0)

    def reset(self, counter: str) -> None:
        self._client.run(_COMMAND, _keys(counter), "DEL")

    def close(self) -> None:
        self._client.close()


def _keys(name: str) -> list[str]:
    return [f"cli-chat:server:v{VERSION}:{name}"]


class SqliteCounters:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.data / "server.sqlite3"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def add(self, counter: str, amount: int, seconds: float) -> tuple[int, float]:
        now = time.time()
        with self._transaction() as database:
            database.execute("DELETE FROM counters WHERE expires_at <= ?", [now])
            [(value, expires_at)] = database.execute(
                """INSERT INTO counters VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET value = value + excluded.value
                RETURNING value, expires_at""",
                [counter, amount, now + seconds],
            )
        return value, expires_at - now

    def count(self, counter: str) -> int:
        query = "SELECT total(value) FROM counters WHERE key = ? AND expires_at > ?"
        with self._transaction() as database:
            return int(database.execute(query, [counter, time.time()]).fetchone()[0])

    def reset(self, counter: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM counters WHERE key = ?", [counter])

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                with self._connection:
                    yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise HistoryError(
                f"Cannot use {self._path} ({describe(error)}). "
                "Free some space, or move the file away if it is damaged."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        self._workspace.folder()
        connection = sqlite3.connect(self._path, timeout=10, check_same_thread=False)
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise NewerFormatError(self._path, version)
        if not version:
            connection.executescript(_SCHEMA)
        connection.execute("PRAGMA synchronous = NORMAL")  # a counter is not worth an fsync
        connection.execute("PRAGMA secure_delete = ON")
        return connection
