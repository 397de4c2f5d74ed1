"""Conversations that last as long as the object that holds them."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cli_chat.history.sqlite import SqliteHistory, create_tables


class MemoryHistory(SqliteHistory):
    def __init__(self) -> None:
        super().__init__(_MemoryDatabase())


class _MemoryDatabase:
    name = "memory"

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._connection.close).atexit = False
        create_tables(self._connection)
        self._guard = threading.Condition()
        self._queues: dict[str, list[object]] = {}

    def read(self, query: str, values: dict[str, object]) -> list[Any]:
        with self._guard:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._guard, self._connection:
            yield self._connection

    @contextmanager
    def lock(self, session_id: str) -> Iterator[None]:
        ticket = object()
        with self._guard:
            queue = self._queues.setdefault(session_id, [])
            queue.append(ticket)
        try:
            with self._guard:
                self._guard.wait_for(lambda: queue[0] is ticket)
            yield
        finally:
            with self._guard:
                queue.remove(ticket)
                if not queue:
                    del self._queues[session_id]
                self._guard.notify_all()
