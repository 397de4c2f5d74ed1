"""A site's own code runs in our process. What it prints or starts must not spoil the command."""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

from cli_chat.core.secrets import Redactor
from cli_chat.core.text import printable

if TYPE_CHECKING:
    import psutil

_STDOUT, _STDERR = 1, 2
# Ours holds whole conversations. The others log tracebacks of failures that we report in one line.
_OWN_LOGGERS = ("cli_chat", "mcp", "client", "asyncio")


class GuestOutput:
    """Goes to standard error in whole lines, with no secret and no control character."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._redact = Redactor()
        self._lock = threading.RLock()
        self._pieces: list[str] = []
        self._ended = False

    @property
    def buffer(self) -> BinaryIO:
        return self._stream.buffer

    def mask(self, secrets: Iterable[str]) -> None:
        with self._lock:
            self._redact = Redactor([*self._redact.secrets, *secrets])

    def write(self, text: str) -> int:
        with self._lock:
            self._pieces.append(text)
            if "\n" in text:
                self.flush()
        return len(text)

    def flush(self) -> None:
        with self._lock:
            text, self._pieces = "".join(self._pieces), []
            # Python aborts if a thread that we abandoned is still printing when it exits.
            if text and not (self._ended and threading.current_thread().daemon):
                self._stream.write(printable(self._redact(text)))
                self._stream.flush()

    def end_line(self) -> None:
        with self._lock:
            if any(self._pieces):
                self.write("\n")

    def end(self) -> None:
        with self._lock:
            self.end_line()
            self._ended = True


class _Switch:
    """Stands in for a standard stream. The command line writes to it; all others are guests."""

    def __init__(self, stream: TextIO, guests: GuestOutput) -> None:
        self._stream, self._guests = stream, guests

    def write(self, text: str) -> int:
        # Libraries write bytes to learn whether a stream takes them, and expect its TypeError.
        if isinstance(text, str) and not _is_ours(sys._getframe()):
            return self._guests.write(text)
        self._guests.end_line()
        return self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        self._guests.flush()
        self._stream.flush()

    @property
    def buffer(self) -> Any:
        return self._stream.buffer if _is_ours(sys._getframe()) else self._guests.buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def hosting_guests() -> Iterator[GuestOutput]:
    """Only the result reaches standard output, and no process started in the block survives it."""
    guests = GuestOutput()
    inherited = _children()  # such as the shell's, for `> >(tee file)`
    with _diverting_output(guests), _logs_kept_apart():
        try:
            yield guests
        finally:
            if started := _children() - inherited:
                _end(started)


@contextmanager
def _diverting_output(guests: GuestOutput) -> Iterator[None]:
    """The switches stay after the block, since a tool that hangs may go on printing."""
    if (_descriptor(sys.stdout), _descriptor(sys.stderr)) != (_STDOUT, _STDERR):
        yield
        return
    sys.stdout.flush()
    results = os.fdopen(os.dup(_STDOUT), "w", 1, sys.stdout.encoding, sys.stdout.errors)
    os.dup2(_STDERR, _STDOUT)  # for child processes and C libraries
    sys.stdout, sys.stderr = _Switch(results, guests), _Switch(sys.stderr, guests)
    try:
        yield
    finally:
        guests.end()
        os.dup2(results.fileno(), _STDOUT)


@contextmanager
def _logs_kept_apart() -> Iterator[None]:
    """A guest that calls `logging.warning` gives the root logger a handler, which prints all."""
    loggers, silence = [logging.getLogger(name) for name in _OWN_LOGGERS], logging.NullHandler()
    for logger in loggers:
        logger.addHandler(silence)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(silence)
            logger.propagate = True


def _descriptor(stream: TextIO) -> int | None:
    with suppress(AttributeError, OSError):
        return stream.fileno()
    return None


def _is_ours(frame: FrameType | None) -> bool:
    """By the nearest of our frames, since a Python bot shares the thread that prints the result."""
    while frame:
        module: str = frame.f_globals.get("__name__", "")
        only_passes_on = frame.f_code.co_name in ("write", "writelines", "buffer", "__getattr__")
        if module.startswith("cli_chat.") and not only_passes_on:
            return module.startswith("cli_chat.cli.")
        frame = frame.f_back
    return False


def _children() -> "set[psutil.Process]":
    if sys.platform != "win32":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # as in most runs, which are spared the import
            return set()
    import psutil

    return set(psutil.Process().children())


def _end(children: "set[psutil.Process]") -> None:
    """With their own children. One that has a session to itself was detached on purpose."""
    import psutil

    ending = []
    for child in children:
        with suppress(psutil.Error, OSError):
            if sys.platform == "win32" or os.getsid(child.pid) == os.getsid(0):
                ending += [child, *child.children(recursive=True)]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in ending:
            with suppress(psutil.Error):
                stop(process)
        _, ending = psutil.wait_procs(ending, timeout=1)
