"""Open the SQLite files of an index. They hold only derived data, and can be made again."""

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
    """Open a connection and begin a transaction. With a schema, a missing file is created."""
    with connect(path, schema) as connection, transaction(connection):
        yield connection


@contextmanager
def connect(path: Path, schema: str | None = None) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode={'rwc' if schema else 'rw'}"
    connection = sqlite3.connect(address, uri=True, timeout=60, check_same_thread=False)
    with closing(connection):
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise NewerFormatError(path, version)
        if schema:
            connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {VERSION}; COMMIT")
        yield connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN")
        yield


def is_damage(error: Exception) -> bool:
    """True if the file's content is at fault, and not the disk, a lock or a permission."""
    return not getattr(error, "sqlite_errorname", "").startswith(_FAULTS_OF_THE_DISK)


def remove_database(path: Path) -> None:
    for each in (path.with_name(f"{path.name}-journal"), path):
        each.unlink(missing_ok=True)
