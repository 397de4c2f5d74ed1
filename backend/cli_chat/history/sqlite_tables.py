"""Create, write and upgrade the SQLite tables. docs/history.md describes them."""

import sqlite3
import time
from collections.abc import Mapping
from pathlib import Path

import orjson

from cli_chat.history.base import Change, lists_of
from cli_chat.history.packing import dump_summary
from cli_chat.history.summary import Summary

VERSION = 2

SUMMARY_COLUMNS = "session_id, site_name, created_at, last_message_at, turn_count, first_query"

_SCHEMA = (
    """CREATE TABLE conversations (
        session_id TEXT PRIMARY KEY,
        site_name TEXT NOT NULL,
        created_at TEXT NOT NULL,
        last_message_at TEXT NOT NULL,
        turn_count INTEGER NOT NULL,
        first_query TEXT NOT NULL,
        flags TEXT NOT NULL,
        revision TEXT NOT NULL,
        expires_at REAL
    )""",
    "CREATE INDEX expiring ON conversations (expires_at) WHERE expires_at IS NOT NULL",
    """CREATE TABLE lists (
        name TEXT, cursor TEXT, session_id TEXT, PRIMARY KEY (name, cursor)
    ) WITHOUT ROWID""",
    "CREATE INDEX listed ON lists (session_id)",
    """CREATE TABLE turns (
        session_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        summary TEXT NOT NULL,
        pieces TEXT NOT NULL,
        turn BLOB NOT NULL,
        PRIMARY KEY (session_id, number)
    )""",
    "CREATE TABLE pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE piece_uses (digest TEXT PRIMARY KEY, uses INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE erasures (id INTEGER PRIMARY KEY, token INTEGER NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
)


def create_tables(connection: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        connection.execute(statement)


def apply_change(connection: sqlite3.Connection, change: Change) -> bool:
    """Write the change, unless the conversation has been written since it was read."""
    new, id = change.summary, change.summary.session_id
    query = "SELECT revision, expires_at FROM conversations WHERE session_id = ?"
    revision, expires_at = connection.execute(query, [id]).fetchone() or ("", None)
    if revision != change.expected:
        return False
    if change.turns:
        expires_at = time.time() + change.ttl if change.ttl else None
    first_new = change.turns[0].summary.number if change.turns else new.turn_count + 1
    _remove(connection, id, first_new)
    facts = new.site_name, new.created_at, new.last_message_at, new.turn_count, new.first_query
    connection.execute(
        "INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (id, *facts, " ".join(new.flags), change.revision, expires_at),
    )
    entries = [(name, new.cursor, id) for name in lists_of(new)]
    connection.executemany("INSERT INTO lists VALUES (?, ?, ?)", entries)
    for turn in change.turns:
        summary = dump_summary(turn.summary).decode()
        row = id, turn.summary.number, summary, " ".join(turn.pieces), turn.record
        connection.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?)", row)
        _use_pieces(connection, turn.pieces)
    if rated := change.rated:
        connection.execute(
            "UPDATE turns SET summary = ? WHERE session_id = ? AND number = ?",
            (dump_summary(rated).decode(), id, rated.number),
        )
    return True


def delete_conversation(connection: sqlite3.Connection, session_id: str) -> None:
    _remove(connection, session_id, 1)


def delete_expired(connection: sqlite3.Connection) -> None:
    query = "SELECT session_id FROM conversations WHERE expires_at <= ?"
    for (session_id,) in connection.execute(query, [time.time()]).fetchall():
        delete_conversation(connection, session_id)


def upgrade(connection: sqlite3.Connection, folder: Path) -> None:
    """Convert version 1's tables and commit, taking the ratings from the server's file."""
    from cli_chat.history.old_server_state import OldSqliteTables
    from cli_chat.history.version_1 import converted

    connection.execute("DROP TRIGGER forget")
    for table in ("conversations", "turns"):
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(connection)
    server_state = OldSqliteTables(folder)
    ratings = server_state.read("ratings")
    query = "SELECT CAST(turn AS BLOB) FROM old_turns WHERE session_id = ? ORDER BY number"
    for *facts, expires_at in connection.execute(
        f"SELECT {SUMMARY_COLUMNS}, expires_at FROM old_conversations"
    ):
        old, ttl = Summary(*facts), expires_at and expires_at - time.time()
        if ttl is None or ttl > 0:
            records = [record for (record,) in connection.execute(query, [old.session_id])]
            apply_change(connection, converted(old, records, ratings, ttl))
    for table in ("conversations", "turns"):
        connection.execute(f"DROP TABLE old_{table}")
    connection.commit()
    server_state.drop("ratings")
    connection.execute("VACUUM")


def _use_pieces(connection: sqlite3.Connection, pieces: Mapping[str, bytes]) -> None:
    """Count one more use of each piece, and store those that are new."""
    digests = [orjson.dumps(list(pieces)).decode()]
    new = connection.execute(
        "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT digest FROM pieces)", digests
    ).fetchall()
    connection.executemany("INSERT INTO pieces VALUES (?, ?)", ((x, pieces[x]) for (x,) in new))
    connection.execute(
        "INSERT INTO piece_uses SELECT value, 1 FROM json_each(?) WHERE TRUE "
        "ON CONFLICT (digest) DO UPDATE SET uses = uses + 1",
        digests,
    )


def _remove(connection: sqlite3.Connection, session_id: str, first_turn: int) -> None:
    """Delete a conversation's summary, its turns from `first_turn` on, and their last pieces."""
    connection.execute("DELETE FROM conversations WHERE session_id = ?", [session_id])
    connection.execute("DELETE FROM lists WHERE session_id = ?", [session_id])
    dropped = connection.execute(
        "DELETE FROM turns WHERE session_id = ? AND number >= ? RETURNING pieces",
        (session_id, first_turn),
    ).fetchall()
    if dropped:  # the file is due to be scrubbed
        connection.execute("REPLACE INTO erasures VALUES (1, random())")
    for digest in (digest for (pieces,) in dropped for digest in pieces.split()):
        connection.execute("UPDATE piece_uses SET uses = uses - 1 WHERE digest = ?", [digest])
        unused = "DELETE FROM piece_uses WHERE digest = ? AND uses = 0"
        if connection.execute(unused, [digest]).rowcount:
            connection.execute("DELETE FROM pieces WHERE digest = ?", [digest])
