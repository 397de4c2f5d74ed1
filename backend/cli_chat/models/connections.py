"""Kept-alive connections to one server, for any number of threads."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from ssl import SSLContext

import httpx

from cli_chat.core import http


class Connections:
    """Lends each request a client of its own, the most recently used one first.

    In one shared httpx client, every request takes time that grows with the square of the
    number of open connections.
    """

    def __init__(self, headers: Mapping[str, str], *, tls: bool) -> None:
        self._headers, self._tls = headers, tls
        self._lock = threading.Lock()
        self._all: list[httpx.Client] = []
        self._idle: list[httpx.Client] = []

    @contextmanager
    def borrow(self) -> Iterator[httpx.Client]:
        with self._lock:
            client = self._idle.pop() if self._idle else self._open()
        try:
            yield client
        finally:
            with self._lock:
                if not client.is_closed:
                    self._idle.append(client)

    def close(self) -> None:
        """Close every connection. A later request opens a new one."""
        with self._lock:
            for client in self._all:
                client.close()
            self._all, self._idle = [], []

    @cached_property
    def _trust(self) -> SSLContext | bool:
        return self._tls and http.authorities()

    def _open(self) -> httpx.Client:
        limits = httpx.Limits(keepalive_expiry=60)
        self._all.append(
            http.new_client(httpx.Client, self._headers, tls=self._trust, limits=limits)
        )
        return self._all[-1]
