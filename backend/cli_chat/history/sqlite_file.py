"""The workspace's SQLite file: opening it, and what can go wrong with it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any

from cli_chat.core.errors import HistoryError, NewerFormatError, describe
from cli_chat.core.files import PRIVATE_FILE, set_aside
from cli_chat.core.workspace import Workspace
from cli_chat.history.file_lock import file_lock, primary_code
from cli_chat.history.sqlite import VERSION, create_tables

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Close the program that holds it, and try again.",
    sqlite3.SQLITE_FULL: "Free some space.",
    sqlite3.SQLITE_ERROR: "If it is not cli-chat's own file, move it away.",
}
_USUAL_REMEDY = "Check that the workspace is writable and its disk not full, or set CLI_CHAT_HOME."


class DatabaseFile:
    """Each call has a connection of its own, so threads and forked processes share nothing.

    The journal is SQLite's default and not WAL, whose readers must be able to write: this way
    conversations can still be read on a full or read-only disk.
    """

    name = "sqlite"

    def __init__(
        self, workspace: Workspace, busy_seconds: float = 10, *, repairs: bool = True
    ) -> None:
        self._workspace = workspace
        self._path = workspace.data.absolute() / "history.sqlite3"
        self._busy_seconds = busy_seconds
        self._repairs = repairs

    def read(self, query: str, values: dict[str, object]) -> list[Any]:
        with self._explaining("read"):
            if not self._path.exists():
                return []
            with self._connect("rw") as connection:
                has_tables = self._has_tables(connection)
                return connection.execute(query, values).fetchall() if has_tables else []

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._explaining("write"):
            self._workspace.folder()
            with self._connect("rwc") as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("BEGIN IMMEDIATE")
                if not self._has_tables(connection):
                    with suppress(OSError):  # FAT and some network file systems have no modes
                        self._path.chmod(PRIVATE_FILE)
                    create_tables(connection)
                yield connection

    def lock(self, session_id: str) -> AbstractContextManager[None]:
        return file_lock(self._workspace, session_id)

    def _connect(self, mode: str) -> closing[sqlite3.Connection]:
        uri = f"{self._path.as_uri()}?mode={mode}"
        return closing(sqlite3.connect(uri, uri=True, timeout=self._busy_seconds))

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        [(version,)] = connection.execute("PRAGMA user_version")
        if version > VERSION:
            raise NewerFormatError(self._path, version)
        return bool(version)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = primary_code(error)
            if code in _DAMAGED and self._repairs:
                raise HistoryError(f"{self._path} is damaged. {self._set_aside()}") from error
            cause = describe(error) if isinstance(error, OSError) else error
            remedy = _REMEDIES.get(code, _USUAL_REMEDY)
            raise HistoryError(f"Cannot {verb} {self._path}: {cause}. {remedy}") from error

    def _set_aside(self) -> str:
        """Move the damaged file, and say what became of it."""
        try:
            # Others may have met the same damage, and one of them begun a sound file since.
            with file_lock(self._workspace, self._path.as_uri()):
                if not self._path.exists() or self._is_sound():
                    return "Another run has set it aside in the same folder. Try again."
                kept = set_aside(self._path)
        except (sqlite3.Error, OSError) as error:
            return f"It could not be set aside ({describe(error)}). Move it away."
        return f"It was set aside as {kept.name}. Try again, to start an empty history."

    def _is_sound(self) -> bool:
        try:
            with self._connect("rw") as connection:
                return connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        except sqlite3.Error as error:
            if primary_code(error) in _DAMAGED:
                return False
            raise
