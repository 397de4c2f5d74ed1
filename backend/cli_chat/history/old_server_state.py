"""Read and drop the tables that version 1 kept beside the server's counters.

They held the ratings, now in the conversations, and the webhook's outbox, now in the leads.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from cli_chat.core.errors import HistoryError
from cli_chat.core.settings import Settings
from cli_chat.history.redis_url import parse_redis_url

if TYPE_CHECKING:
    from cli_chat.history.redis_client import RedisClient


class OldTables(Protocol):
    def read(self, table: str) -> dict[str, str]: ...
    def drop(self, table: str) -> None: ...


@contextmanager
def open_old_tables(settings: Settings) -> Iterator[OldTables]:
    if url := settings.get("REDIS_URL"):
        from cli_chat.history.redis_client import RedisClient

        with closing(RedisClient(parse_redis_url(url))) as client:
            yield OldRedisTables(client)
    else:
        yield OldSqliteTables(settings.workspace.data)


class OldRedisTables:
    def __init__(self, client: "RedisClient") -> None:
        self._client = client

    def read(self, table: str) -> dict[str, str]:
        flat = [each.decode() for each in self._run("HGETALL", table)]
        return dict(zip(flat[::2], flat[1::2], strict=True))

    def drop(self, table: str) -> None:
        self._run("DEL", table)

    def _run(self, command: str, table: str) -> Any:
        script = "return redis.call(ARGV[1], KEYS[1])"
        return self._client.run(script, [f"cli-chat:server:v1:{table}"], command)


class OldSqliteTables:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "server.sqlite3"

    def read(self, table: str) -> dict[str, str]:
        return dict(self._run("SELECT key, value FROM records WHERE name = ?", table))

    def drop(self, table: str) -> None:
        self._run("DELETE FROM records WHERE name = ?", table)

    def _run(self, statement: str, table: str) -> list[Any]:
        if not self._path.exists():
            return []
        try:
            with closing(sqlite3.connect(self._path, timeout=10)) as state:
                if not state.execute("PRAGMA table_info(records)").fetchall():
                    return []
                state.execute("PRAGMA secure_delete = ON")
                with state:
                    rows = state.execute(statement, [table]).fetchall()
                state.execute(
                    "PRAGMA wal_checkpoint(TRUNCATE)"
                )  # or the log keeps what was deleted
                return rows
        except sqlite3.Error as error:
            raise HistoryError(
                f"Cannot read {self._path}: {error}. If it is damaged, move it away."
            ) from error
