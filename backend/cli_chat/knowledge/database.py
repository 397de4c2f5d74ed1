"""The SQLite files of an index. All that they hold is derived, so a damaged one is made again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cli_chat.core.errors import NewerFormatError

VERSION = 1

_FAULTS_OF_THE_DISK = (
    "SQLITE_BUSY",
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_PERM",
    "SQLITE_READONLY",
)


@contextmanager
def database(path: Path, schema: str | None = None) -> Iterator[sqlite3.Connection]:
    """A connection, inside a transaction. With a schema, the file is made if need be."""
    address = f"{path.absolute().as_uri()}?mode={'rwc' if schema else 'rw'}"
    with closing(sqlite3.connect(address, uri=True, timeout=60)) as connection:
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise NewerFormatError(path, version)
        if schema:
            connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {VERSION}; COMMIT")
        with connection:
            connection.execute("BEGIN")
            yield connection


def is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not the place where it is kept."""
    return not getattr(error, "sqlite_errorname", "").startswith(_FAULTS_OF_THE_DISK)


def remove_database(path: Path) -> None:
    for each in (path.with_name(f"{path.name}-journal"), path):
        each.unlink(missing_ok=True)
