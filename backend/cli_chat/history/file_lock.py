"""A first come, first served lock among the threads and processes of one workspace.

Each caller holds a ticket, an empty locked file, and waits for the tickets that were there before.
The system unlocks a dead process's ticket at once. The locking is SQLite's, which is portable,
tells threads apart, and costs no import.
"""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from cli_chat.core.files import digest
from cli_chat.core.workspace import Workspace
from cli_chat.history.lock_holder import process_tag

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01

_threads_door = threading.Lock()
_swept: set[Path] = set()


def join_file_queue(workspace: Workspace, name: str, held: ExitStack) -> Iterator[str]:
    """Put the lock in `held`. While it waits, it yields the name of the holder's ticket."""
    try:
        ahead = _take_ticket(workspace.folder("locks"), digest(name), held)
        for place, ticket in enumerate(ahead):
            while _is_held(ticket):
                yield ticket.stem
                # Those far back look less often, or a long queue would starve its own head.
                time.sleep(_POLL_SECONDS * (len(ahead) - place))
    except (sqlite3.Error, OSError) as error:
        # A full or read-only disk should not cost the answer; storing it will name the cause.
        _log.debug("Going on without a lock on %s: %s", name, error)


def primary_code(error: Exception) -> int:
    """Return SQLite's result code without its extension, or 0 for any other error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _take_ticket(folder: Path, queue: str, held: ExitStack) -> list[Path]:
    """Put a ticket in `held`, and return the tickets that are ahead of it, oldest first."""
    # Threads wait for each other here, which is cheaper than polling the file.
    with _threads_door, _wait_for(folder / "door"):
        # A look at every queue clears away what killed processes left. Once a process is enough.
        start = queue if folder in _swept else ""
        _swept.add(folder)
        names = [name for name in os.listdir(folder) if name.startswith(start)]  # noqa: PTH208
        tickets = [folder / name for name in names if name.endswith(".ticket")]
        tickets = list(filter(_is_held, tickets))
        mine = folder / f"{queue}-{time.time_ns()}-{os.urandom(8).hex()}-{process_tag()}.ticket"
        held.callback(_discard, mine)
        held.enter_context(_wait_for(mine))
    return sorted(ticket for ticket in tickets if ticket.name.startswith(queue))


def _is_held(ticket: Path) -> bool:
    connection = _try_lock(ticket)
    if connection is None:
        return True
    connection.close()
    _discard(ticket)
    return False


def _wait_for(path: Path) -> closing[sqlite3.Connection]:
    while (connection := _try_lock(path)) is None:
        time.sleep(_POLL_SECONDS)
    return closing(connection)


def _try_lock(path: Path) -> sqlite3.Connection | None:
    """Return a connection that locks the file until it is closed, or None if another has it."""
    connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        connection.close()
        if primary_code(error) in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            path.unlink(missing_ok=True)
        elif primary_code(error) != sqlite3.SQLITE_BUSY and path.exists():
            raise
        return None
    return connection


def _discard(ticket: Path) -> None:
    with suppress(OSError):
        ticket.unlink()
