"""A fork of the worker, which takes the place of the process that called it."""

import atexit
import fcntl
import marshal
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any, TextIO

_MOST_FILES = 250


class Fork:
    """Made before any library loads, so that its exit handler is the last to run."""

    def __init__(self) -> None:
        self._caller: socket.socket | None = None
        self._files: list[int] = []
        self._code = 1
        atexit.register(self._report)

    def run(self, connection: socket.socket) -> None:
        connection.sendall(b"%d" % os.getpid())
        _, received, _, _ = socket.recv_fds(connection, 1, _MOST_FILES)
        with connection.makefile("rb") as request:
            module, sys.argv, sys.path, variables, folder, umask, files = marshal.load(request)
        self._caller, self._files = _adopt_files(connection, received, files), files
        os.chdir(folder)
        os.umask(umask)
        _adopt_environment(variables)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=_die_with, args=[self._caller], daemon=True).start()
        try:
            import_module(module).command()
        except SystemExit as ending:
            self._code = ending.code if isinstance(ending.code, int) else int(bool(ending.code))
            raise
        except KeyboardInterrupt:
            self._code = 130

    def _report(self) -> None:
        """The caller need not wait for this process's memory to be given back."""
        if self._caller is None:
            return
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        for fd in self._files:  # or a reader would wait on its pipe
            with suppress(OSError):
                os.close(fd)
        with suppress(OSError):
            self._caller.sendall(bytes([self._code % 256]))
        os._exit(self._code)


def _adopt_files(connection: socket.socket, received: list[int], files: list[int]) -> socket.socket:
    """Give each file the number that it has in the caller. The connection makes way."""

    def make_way(fd: int) -> int:
        moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, max(files) + 1)
        os.close(fd)
        return moved

    connection = socket.socket(fileno=make_way(connection.detach()))
    for fd, number in zip(list(map(make_way, received)), files, strict=True):
        os.dup2(fd, number)
        os.close(fd)
    sys.stdin, sys.stdout, sys.stderr = map(_reopen, (sys.stdin, sys.stdout, sys.stderr))
    return connection


def _reopen(stream: TextIO) -> Any:
    """Buffering depends on what the stream leads to."""
    fd = stream.fileno()
    by_line = fd == 2 or os.isatty(fd) or os.environ.get("PYTHONUNBUFFERED")
    return open(fd, stream.mode, 1 if by_line else -1, stream.encoding, stream.errors, "\n", False)


def _adopt_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    time.tzset()
    tempfile.tempdir = None


def _die_with(caller: socket.socket) -> None:
    """A caller that is killed can forward nothing."""
    with suppress(OSError):
        caller.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)
