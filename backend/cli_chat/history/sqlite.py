"""Keep conversations in SQLite, in a file or in memory."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import orjson

from cli_chat.core.text import well_formed
from cli_chat.history import sqlite_tables as tables
from cli_chat.history.base import Change, Head, History, clamp_count
from cli_chat.history.sqlite_database import Database, MemoryDatabase
from cli_chat.history.summary import Summary

_QUICK_BYTES = 500_000_000
_ALIVE = "coalesce(expires_at > :now, TRUE)"
_SUMMARY = f"{tables.SUMMARY_COLUMNS}, flags"
_AMONG_KEYS = "IN (SELECT value FROM json_each(:keys))"


class SqliteHistory(History):
    def __init__(self, database: Database, ttl: float | None = None) -> None:
        self.name = database.name
        self.ttl = ttl
        self._database = database

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]:
        return self._database.join_queue(session_id, held)

    def read_heads(self, session_ids: Sequence[str], *, to_write: bool = False) -> dict[str, Head]:
        rows = self._read(
            f"SELECT revision, {_SUMMARY} FROM conversations "
            f"WHERE session_id {_AMONG_KEYS} AND {_ALIVE}",
            session_ids,
        )
        return {row[0]: Head(_summary(row), revision) for revision, *row in rows}

    def read_page(self, lists: Sequence[str], low: str, high: str, limit: int) -> list[Summary]:
        query = f"""SELECT {_SUMMARY} FROM lists CROSS JOIN conversations USING (session_id)
            WHERE name = :name AND cursor >= :low AND cursor < :high AND {_ALIVE}
            ORDER BY cursor DESC LIMIT :limit"""
        found = [
            _summary(row)
            for name in lists
            for row in self._read(query, name=name, low=low, high=high, limit=limit)
        ]
        return sorted(found, key=lambda each: each.cursor, reverse=True)[:limit]

    def read_turn_summaries(self, session_ids: Sequence[str]) -> dict[str, list[bytes]]:
        found: dict[str, list[bytes]] = {}
        for session_id, summary in self._read(
            f"""SELECT session_id, CAST(summary AS BLOB)
            FROM conversations CROSS JOIN turns USING (session_id)
            WHERE session_id {_AMONG_KEYS} AND {_ALIVE} ORDER BY session_id, number""",
            session_ids,
        ):
            found.setdefault(session_id, []).append(summary)
        return found

    def read_records(self, session_id: str, last: int) -> list[bytes]:
        rows = self._read(
            f"""SELECT CAST(turn AS BLOB) FROM conversations JOIN turns USING (session_id)
            WHERE session_id = :id AND {_ALIVE} AND number > turn_count - :last ORDER BY number""",
            id=session_id,
            last=last,
        )
        return [record for (record,) in rows]

    def read_pieces(self, session_id: str, digests: Collection[str]) -> dict[str, bytes]:
        query = f"SELECT digest, CAST(content AS BLOB) FROM pieces WHERE digest {_AMONG_KEYS}"
        return dict(self._read(query, digests))

    def write(self, changes: Sequence[Change]) -> list[bool]:
        with self._database.writing() as connection:
            tables.delete_expired(connection)
            return [tables.apply_change(connection, change) for change in changes]

    def delete(self, session_id: str) -> None:
        if self._database.exists():
            with self._database.writing() as connection:
                tables.delete_conversation(connection, session_id)

    def session_ids(self, prefix: str, *, limit: int) -> list[str]:
        rows = self._read(
            f"""SELECT session_id FROM conversations
            WHERE session_id BETWEEN :prefix AND :prefix || char(0x10ffff) AND {_ALIVE}
            ORDER BY session_id LIMIT :limit""",
            prefix=well_formed(prefix),
            limit=clamp_count(limit),
        )
        return [session_id for (session_id,) in rows]

    def tidy(self) -> None:
        if self._read("SELECT 1 FROM conversations WHERE expires_at <= :now LIMIT 1"):
            self.write([])

    def scrub(self, *, if_quick: bool = False) -> None:
        # secure_delete overwrites a row, but not the copies left by its moves between pages.
        query = "SELECT page_count * page_size FROM erasures, pragma_page_count, pragma_page_size"
        if not any(size <= _QUICK_BYTES or not if_quick for (size,) in self._read(query)):
            return
        with self._database.writing() as connection:
            seen = connection.execute("SELECT token FROM erasures").fetchall()
            connection.commit()
            connection.execute("VACUUM")
            connection.executemany("DELETE FROM erasures WHERE token = ?", seen)

    def check(self) -> None:
        with self._database.writing() as connection:
            # This writes the journal, which a full or read-only disk refuses, and syncs nothing.
            connection.execute(f"PRAGMA user_version = {tables.VERSION}")
            connection.rollback()

    def risks(self) -> list[str]:
        return []

    def close(self) -> None:
        self._database.close()

    def _read(self, query: str, keys: Collection[str] = (), **values: object) -> list[Any]:
        given = {"now": time.time(), "keys": orjson.dumps(list(keys)).decode(), **values}
        return self._database.read(query, given)


class MemoryHistory(SqliteHistory):
    def __init__(self) -> None:
        super().__init__(MemoryDatabase())


def _summary(row: Sequence[Any]) -> Summary:
    id, site_name, created_at, last_message_at, turn_count, query, flags = row
    return Summary(id, site_name, created_at, last_message_at, turn_count, query, flags.split())
