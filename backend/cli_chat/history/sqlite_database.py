"""Connect to a SQLite database, in a file or in memory, and explain its failures."""

import os
import sqlite3
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, Protocol

from cli_chat.core.errors import HistoryError, NewerFormatError, describe
from cli_chat.core.files import PRIVATE_FILE, set_aside
from cli_chat.core.workspace import Workspace
from cli_chat.history.file_lock import join_file_queue, primary_code
from cli_chat.history.lock_holder import process_tag
from cli_chat.history.sqlite_tables import VERSION, create_tables, upgrade

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Close the program that holds it, and try again.",
    sqlite3.SQLITE_FULL: "Free some space.",
    sqlite3.SQLITE_ERROR: "If it is not cli-chat's own file, move it away.",
}
_DEFAULT_REMEDY = (
    "Check that the workspace is writable and its disk not full, or set CLI_CHAT_HOME."
)


class Database(Protocol):
    """Holds the tables, in a file or in memory."""

    name: str

    def exists(self) -> bool: ...

    def read(self, query: str, values: dict[str, object]) -> list[Any]: ...

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a transaction that no other writer runs beside."""

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]: ...

    def close(self) -> None: ...


class _Stamp(NamedTuple):
    """Differs after any change to a file, and in a forked process."""

    process: int
    inode: int
    size: int
    changed_at: int


class DatabaseFile:
    """The workspace's file. It is opened anew whenever anyone else has touched it.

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
        self._threads = threading.RLock()
        self._idle: deque[tuple[sqlite3.Connection, _Stamp]] = deque(maxlen=1)
        """The last connection, with the file's stamp at the end of its last use."""

    def exists(self) -> bool:
        with self._translating_errors("read"):
            return self._path.exists()

    def read(self, query: str, values: dict[str, object]) -> list[Any]:
        if not self.exists():
            return []
        with self._translating_errors("read"), self._connect("rw") as connection:
            is_empty = self._version(connection) == 0
            return [] if is_empty else connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._translating_errors("write"):
            self._workspace.folder()
            with self._connect("rwc") as connection, connection:
                was_empty = self._version(connection) == 0
                _begin(connection)
                if was_empty and _stored_version(connection) == 0:
                    with suppress(OSError):  # FAT and some network file systems have no modes
                        self._path.chmod(PRIVATE_FILE)
                    create_tables(connection)
                yield connection

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]:
        return join_file_queue(self._workspace, session_id, held)

    def close(self) -> None:
        with suppress(IndexError):
            self._idle.pop()[0].close()

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        with ExitStack() as held:
            # Threads queue here: SQLite's own wait is a growing sleep, which starves a busy store.
            if self._threads.acquire(timeout=self._busy_seconds):
                held.callback(self._threads.release)
            before = self._stamp()
            connection = self._reuse(before) or sqlite3.connect(
                f"{self._path.as_uri()}?mode={mode}",
                uri=True,
                timeout=self._busy_seconds,
                check_same_thread=False,
            )
            with ExitStack() as unless_sound:
                unless_sound.callback(connection.close)
                yield connection
                unless_sound.pop_all()
            self.close()
            if before and (after := self._stamp()) and after.inode == before.inode:
                self._idle.append((connection, after))
            else:
                connection.close()

    def _reuse(self, now: _Stamp | None) -> sqlite3.Connection | None:
        """Take the idle connection, which has parsed the schema, if the file is as it left it."""
        with suppress(IndexError):
            connection, stamp = self._idle.pop()
            if stamp == now:
                return connection
            connection.close()
        return None

    def _stamp(self) -> _Stamp | None:
        with suppress(OSError):
            stat = self._path.stat()
            return _Stamp(os.getpid(), stat.st_ino, stat.st_size, stat.st_ctime_ns)
        return None

    def _version(self, connection: sqlite3.Connection) -> int:
        """Return the file's format version, after upgrading an earlier one. A new file's is 0."""
        version = _stored_version(connection)
        if version > VERSION:
            raise NewerFormatError(self._path, version)
        if 0 < version < VERSION:
            self._upgrade(connection)
        return version and VERSION

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        if not self._repairs:
            raise HistoryError(f"{self._path} has an earlier format. Run cli-session list first.")
        with self._translating_errors("upgrade"):
            _begin(connection)
            if _stored_version(connection) < VERSION:  # or another process has just done it
                upgrade(connection, self._path.parent)
            connection.commit()

    @contextmanager
    def _translating_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = primary_code(error)
            if code in _DAMAGED and self._repairs:
                raise HistoryError(f"{self._path} is damaged. {self._set_aside()}") from error
            cause = describe(error) if isinstance(error, OSError) else error
            remedy = _REMEDIES.get(code, _DEFAULT_REMEDY)
            raise HistoryError(f"Cannot {verb} {self._path}: {cause}. {remedy}") from error

    def _set_aside(self) -> str:
        """Move the damaged file, and say what became of it."""
        try:
            # Others may have met the same damage, and one of them begun a sound file since.
            with ExitStack() as held:
                for _ in join_file_queue(self._workspace, self._path.as_uri(), held):
                    pass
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


def _stored_version(connection: sqlite3.Connection) -> int:
    [(version,)] = connection.execute("PRAGMA user_version")
    return int(version)


def _begin(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("BEGIN IMMEDIATE")


class MemoryDatabase:
    name = "memory"

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._connection.close).atexit = False
        create_tables(self._connection)
        self._guard = threading.Condition()
        self._queues: dict[str, list[object]] = {}

    def exists(self) -> bool:
        return True

    def close(self) -> None:
        """Do nothing: the conversations last as long as this object."""

    def read(self, query: str, values: dict[str, object]) -> list[Any]:
        with self._guard:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._guard, self._connection:
            yield self._connection

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]:
        ticket = object()
        with self._guard:
            queue = self._queues.setdefault(session_id, [])
            queue.append(ticket)
            held.callback(self._leave_queue, session_id, ticket)
        while True:
            with self._guard:
                if self._guard.wait_for(lambda: queue[0] is ticket, timeout=0.1):
                    return
            yield process_tag()

    def _leave_queue(self, session_id: str, ticket: object) -> None:
        with self._guard:
            self._queues[session_id].remove(ticket)
            if not self._queues[session_id]:
                del self._queues[session_id]
            self._guard.notify_all()
