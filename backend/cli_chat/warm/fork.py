"""A fork of the worker, which runs one command in its caller's place."""

import atexit
import fcntl
import io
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

_MAX_FILES = 250
_MAX_READ_BYTES = 1024


class Fork:
    """Runs one command. It is made before any library loads, so its exit handler runs last."""

    def __init__(self) -> None:
        self._caller: socket.socket | None = None
        self._code = 1
        atexit.register(self._report)

    def run(self, connection: socket.socket) -> None:
        connection.sendall(b"%d" % os.getpid())
        _, received, _, _ = socket.recv_fds(connection, 1, _MAX_FILES)
        with connection.makefile("rb") as request:
            module, sys.argv, sys.path, variables, folder, umask, files = marshal.load(request)
        self._caller, terminal = _adopt_files(connection, received, files)
        if os.isatty(0):
            raw = _TerminalInput(terminal)
            sys.stdin = io.TextIOWrapper(
                io.BufferedReader(raw), sys.stdin.encoding, sys.stdin.errors
            )
        _exit_with(self._caller)
        os.chdir(folder)
        os.umask(umask)
        _adopt_environment(variables)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        try:
            import_module(module).command()
        except SystemExit as ending:
            self._code = ending.code if isinstance(ending.code, int) else int(bool(ending.code))
            raise
        except KeyboardInterrupt:
            self._code = 130

    def _report(self) -> None:
        """Send the exit code now, so the caller need not wait for this process to free memory."""
        if self._caller is None:
            return
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        # Close every file: while a copy of a pipe is open, its reader waits for our exit too.
        with suppress(OSError):
            for fd in set(map(int, os.listdir("/dev/fd"))) - {self._caller.fileno()}:
                with suppress(OSError):
                    os.close(fd)
        with suppress(OSError):
            self._caller.sendall(bytes([self._code % 256]))
        os._exit(self._code)


class _TerminalInput(io.RawIOBase):
    """Reads the terminal through the caller, so that the shell's job control applies.

    The fork is in a session of its own. Left to itself, it would take what is typed to the shell.
    """

    name = "<stdin>"

    def __init__(self, caller: socket.socket) -> None:
        self._caller = caller
        self._is_waiting = False
        # Not 0, or `input` would go around this class.
        self._fd = os.dup(0)

    def readable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._request(min(len(buffer), _MAX_READ_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def fileno(self) -> int:
        """Return the descriptor once the terminal is ours, since it will be used directly."""
        if not self._is_waiting:
            self._request(0)
        return self._fd

    def _request(self, size: int) -> bytes:
        if not self._is_waiting:  # a read that Ctrl-C interrupted is still to be answered
            self._caller.send(b"%d" % size)
        self._is_waiting = True
        reply = self._caller.recv(1 + _MAX_READ_BYTES)
        self._is_waiting = False
        return reply[1:]


def _adopt_files(
    connection: socket.socket, received: list[int], files: list[int]
) -> tuple[socket.socket, socket.socket]:
    """Give each file the number that it has in the caller.

    Returns the connection, moved out of their way, and the socket to the caller's terminal.
    """

    def move_up(fd: int) -> int:
        moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, max(files) + 1)
        os.close(fd)
        return moved

    connection = socket.socket(fileno=move_up(connection.detach()))
    *moved, terminal = map(move_up, received)
    for fd, number in zip(moved, files, strict=True):
        os.dup2(fd, number)
        os.close(fd)
    sys.stdin, sys.stdout, sys.stderr = map(_reopen, (sys.stdin, sys.stdout, sys.stderr))
    return connection, socket.socket(fileno=terminal)


def _reopen(stream: TextIO) -> Any:
    """Open the stream again, with the buffering that suits what it now leads to."""
    fd = stream.fileno()
    by_line = fd == 2 or os.isatty(fd) or os.environ.get("PYTHONUNBUFFERED")
    return open(fd, stream.mode, 1 if by_line else -1, stream.encoding, stream.errors, "\n", False)


def _adopt_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    time.tzset()
    tempfile.tempdir = None


def _exit_with(caller: socket.socket) -> None:
    """Exit when the caller's connection closes, as it does when the caller is killed."""

    def watch() -> None:
        with suppress(OSError):
            caller.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":  # a suspended fork runs no thread, so the kernel is asked too
        fcntl.fcntl(caller, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(caller, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(caller, fcntl.F_SETFL, fcntl.fcntl(caller, fcntl.F_GETFL) | os.O_ASYNC)
