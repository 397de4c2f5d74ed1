"""Redirect the output of a site's own code to stderr, and end the processes that it starts."""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from cli_chat.cli import output
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import printable

if TYPE_CHECKING:
    import psutil

_STDOUT, _STDERR = 1, 2
# Ours holds whole conversations. The others log tracebacks of failures that we report in one line.
_OWN_LOGGERS = ("cli_chat", "mcp", "client", "asyncio")


class PluginOutput:
    """Stands in for both streams of `sys`, and sends masked whole lines to standard error."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._redact = Redactor()
        self._lock = threading.RLock()
        self._pieces: list[str] = []
        self._is_active = False

    def mask(self, secrets: Iterable[str]) -> None:
        with self._lock:
            self._redact = Redactor([*self._redact.secrets, *secrets])

    def write(self, text: str) -> int:
        ends_a_line = "\n" in text  # for bytes, the TypeError by which libraries tell a text stream
        with self._lock:
            self._pieces.append(text)
            if ends_a_line:
                self.flush()
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        with self._lock:
            text, self._pieces = "".join(self._pieces), []
            # Python aborts if a thread that we abandoned is still printing when it exits.
            if text and (self._is_active or not threading.current_thread().daemon):
                self._stream.write(printable(self._redact(text)))
                self._stream.flush()

    @contextmanager
    def active(self) -> Iterator[None]:
        self._is_active = True
        try:
            yield
        finally:
            with self._lock:
                if any(self._pieces):
                    self.write("\n")
                self._is_active = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def redirect_plugin_output() -> Iterator[PluginOutput]:
    """Keep plugins' output off standard output, and end their processes with the block."""
    plugin_output = _divert_output()
    inherited = _children()  # such as the shell's, for `> >(tee file)`
    with plugin_output.active(), _logs_kept_apart():
        try:
            yield plugin_output
        finally:
            if started := _children() - inherited:
                _end(started)


def _divert_output() -> PluginOutput:
    """Replace the streams of `sys` for good, since a tool that hangs may go on printing."""
    if isinstance(sys.stdout, PluginOutput):
        return sys.stdout
    plugin_output = PluginOutput()
    if (_descriptor(sys.stdout), _descriptor(sys.stderr)) == (_STDOUT, _STDERR):
        sys.stdout.flush()
        results = os.fdopen(os.dup(_STDOUT), "w", 1, sys.stdout.encoding, sys.stdout.errors)
        os.dup2(_STDERR, _STDOUT)  # for child processes and C libraries
        output.held.update(stdout=results, stderr=sys.stderr)
        sys.stdout = sys.stderr = plugin_output
    return plugin_output


@contextmanager
def _logs_kept_apart() -> Iterator[None]:
    """Keep our log lines from the root handler that a plugin's `logging.warning` adds."""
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


def _children() -> "set[psutil.Process]":
    if sys.platform != "win32":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # as in most runs, which are spared the import
            return set()
    import psutil

    return set(psutil.Process().children())


def _end(children: "set[psutil.Process]") -> None:
    """End the processes and their children, but not one that detached into its own session."""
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
