"""Conversations as rows of SQLite. docs/history.md describes the tables."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple
from datetime import datetime
from typing import Any, Protocol

from cli_chat.core.clock import timestamp
from cli_chat.core.text import well_formed
from cli_chat.core.turn import Turn
from cli_chat.history.base import Summary
from cli_chat.history.records import (
    at_most,
    check_repeat,
    out_of_step,
    read_turns,
    summarise,
    time_of,
)

VERSION = 1

_SCHEMA = (
    """CREATE TABLE conversations (
        session_id TEXT PRIMARY KEY,
        site_name TEXT NOT NULL,
        created_at TEXT NOT NULL,
        last_message_at TEXT NOT NULL,
        turn_count INTEGER NOT NULL,
        first_query TEXT NOT NULL,
        expires_at REAL
    )""",
    """CREATE TABLE turns (
        session_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        turn TEXT NOT NULL,
        PRIMARY KEY (session_id, number)
    )""",
    "CREATE INDEX by_time ON conversations (last_message_at, session_id)",
    "CREATE INDEX by_site ON conversations (site_name, last_message_at, session_id)",
    "CREATE INDEX by_expiry ON conversations (expires_at) WHERE expires_at IS NOT NULL",
    """CREATE TRIGGER forget AFTER DELETE ON conversations BEGIN
        DELETE FROM turns WHERE session_id = old.session_id;
    END""",
    f"PRAGMA user_version = {VERSION}",
)
_ALIVE = "coalesce(expires_at > :now, TRUE)"
_SUMMARIES = f"""
    SELECT session_id, site_name, created_at, last_message_at, turn_count, first_query
    FROM conversations WHERE {_ALIVE}"""
# As bytes, so that a damaged turn is found by its parser and not by SQLite's decoder.
_RECORD = "CAST(turn AS BLOB)"


class Database(Protocol):
    """Where the tables are: in a file, or in memory."""

    name: str

    def read(self, query: str, values: dict[str, object]) -> list[Any]: ...

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that no other writer runs beside."""

    def lock(self, session_id: str) -> AbstractContextManager[None]: ...


def create_tables(connection: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        connection.execute(statement)


class SqliteHistory:
    def __init__(self, database: Database, ttl: float | None = None) -> None:
        self.name = database.name
        self._database = database
        self._ttl = ttl

    def lock(self, session_id: str) -> AbstractContextManager[None]:
        return self._database.lock(session_id)

    def summary(self, session_id: str) -> Summary | None:
        rows = self._read(f"{_SUMMARIES} AND session_id = :id", id=session_id)
        return Summary(*rows[0]) if rows else None

    def turns(self, session_id: str, *, last: int | None = None) -> list[Turn]:
        rows = self._read(
            f"""SELECT {_RECORD} FROM conversations JOIN turns USING (session_id)
            WHERE session_id = :id AND {_ALIVE} AND number > turn_count - :last ORDER BY number""",
            id=session_id,
            last=at_most(last),
        )
        return read_turns((record for (record,) in rows), session_id)

    def append(self, turns: Sequence[Turn]) -> None:
        if not turns:
            return
        summary, first = summarise(turns), turns[0].number
        with self._database.writing() as connection:
            turn_count = _living_turns(connection, summary.session_id)
            if first == turn_count + 1:
                self._write(connection, turns, summary)
            else:
                found = _records(connection, summary.session_id, first, summary.turn_count)
                check_repeat(turns, found, turn_count)

    def replace_last(self, turn: Turn) -> None:
        summary, id = summarise([turn]), turn.session_id
        with self._database.writing() as connection:
            if (turn_count := _living_turns(connection, id)) != turn.number:
                raise out_of_step(turn, turn_count)
            if turn.number == 1:  # the summary is of this turn alone
                connection.execute("DELETE FROM conversations WHERE session_id = ?", (id,))
            self._write(connection, [turn], summary)

    def truncate(self, session_id: str, keep: int) -> None:
        summary = self.summary(session_id)
        if summary is None or summary.turn_count <= keep:
            return
        with self._database.writing() as connection:
            if keep <= 0:
                connection.execute("DELETE FROM conversations WHERE session_id = ?", (session_id,))
            for last in read_turns(_records(connection, session_id, keep, keep), session_id):
                connection.execute(
                    "DELETE FROM turns WHERE session_id = ? AND number > ?", (session_id, keep)
                )
                connection.execute(
                    """UPDATE conversations SET turn_count = ?, last_message_at = ?
                    WHERE session_id = ?""",
                    (keep, time_of(last), session_id),
                )

    def summaries(
        self,
        *,
        site_name: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Summary]:
        rows = self._read(
            f"""{_SUMMARIES} {"" if site_name is None else "AND site_name = :site"}
            AND last_message_at >= :since AND last_message_at < :before
            ORDER BY last_message_at DESC, session_id DESC LIMIT :limit OFFSET :offset""",
            site=site_name and well_formed(site_name),
            since=timestamp(since) if since else "",
            before=timestamp(before) if before else "~",
            limit=at_most(limit),
            offset=at_most(offset),
        )
        return [Summary(*row) for row in rows]

    def session_ids(self, prefix: str, *, limit: int) -> list[str]:
        rows = self._read(
            f"""SELECT session_id FROM conversations
            WHERE session_id BETWEEN :prefix AND :prefix || char(0x10ffff) AND {_ALIVE}
            ORDER BY session_id LIMIT :limit""",
            prefix=well_formed(prefix),
            limit=at_most(limit),
        )
        return [session_id for (session_id,) in rows]

    def close(self) -> None:
        """Nothing is held open between calls."""

    def _write(
        self, connection: sqlite3.Connection, turns: Sequence[Turn], summary: Summary
    ) -> None:
        rows = [(turn.session_id, turn.number, turn.to_json().decode()) for turn in turns]
        connection.executemany("INSERT OR REPLACE INTO turns VALUES (?, ?, ?)", rows)
        connection.execute(
            """INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (session_id) DO UPDATE SET last_message_at = excluded.last_message_at,
                turn_count = excluded.turn_count, expires_at = excluded.expires_at""",
            (*astuple(summary), self._ttl and time.time() + self._ttl),
        )

    def _read(self, query: str, **values: object) -> list[Any]:
        return self._database.read(query, {"now": time.time(), **values})


def _living_turns(connection: sqlite3.Connection, session_id: str) -> int:
    """How many it has, once all that has expired is swept away."""
    connection.execute("DELETE FROM conversations WHERE expires_at <= ?", (time.time(),))
    [(turn_count,)] = connection.execute(
        "SELECT coalesce(max(number), 0) FROM turns WHERE session_id = ?", (session_id,)
    )
    return int(turn_count)


def _records(connection: sqlite3.Connection, session_id: str, first: int, last: int) -> list[bytes]:
    rows = connection.execute(
        f"""SELECT {_RECORD} FROM turns
        WHERE session_id = ? AND number BETWEEN ? AND ? ORDER BY number""",
        (session_id, first, last),
    )
    return [record for (record,) in rows]
