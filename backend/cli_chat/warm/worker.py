"""The resident process, which keeps everything loaded and forks for each command."""

import ctypes
import fcntl
import gc
import os
import pkgutil
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from select import select
from typing import IO

import psutil

from cli_chat.warm.fork import Fork

_IDLE_SECONDS = 900
_MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 22, 23
_PREFAULT_STEP_BYTES = 1 << 22
_PRELOADED = (
    "bot",
    "chat",
    "cli",
    "core",
    "evals",
    "history",
    "knowledge",
    "models",
    "site",
    "text",
)
# These load much that few runs need, or read settings as they load.
_LEFT_COLD = ("acp", "console", "crawl", "mcp", "outside", "tools")


def main() -> None:
    path, fork = Path(sys.argv[1]), Fork()
    os.umask(0o077)
    os.chdir("/")
    with path.with_suffix(".pid").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        code = _SourceStamp()
        _preload()
        _warm_up()
        with _listen(path) as listener:
            connection = _fork_until_called(listener, lock, code)
        if not lock.closed:  # only the worker itself holds it
            path.unlink(missing_ok=True)
    if connection:
        fork.run(connection)


def _fork_until_called(
    listener: socket.socket, lock: IO[str], code: "_SourceStamp"
) -> socket.socket | None:
    """Keep one spare fork waiting, so that no command waits for `fork`.

    Returns a caller's connection in each fork, and None in a process that should exit.
    """
    from cli_chat.bot.builtin.classifier.cache import load_last_used_scorers
    from cli_chat.knowledge.local_model import load_last_used_models

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system clears away finished forks
    while True:
        load_last_used_models()  # again: a fork may have downloaded one
        load_last_used_scorers()
        gc.freeze()  # or a fork's collections would copy every page
        read_end, write_end = os.pipe()
        if os.fork() == 0:
            lock.close()
            os.close(read_end)
            return _accept(listener, write_end, code)
        os.close(write_end)
        with open(read_end, "rb", buffering=0) as spare:
            if not spare.read(1):
                return None


def _accept(listener: socket.socket, write_end: int, code: "_SourceStamp") -> socket.socket | None:
    """Await a caller in the spare fork. Exiting with `write_end` unwritten ends the worker too."""
    with open(write_end, "wb", buffering=0) as worker, suppress(OSError):
        _prefault(until=lambda: bool(select([listener], [], [], 0)[0]))
        connection, _ = listener.accept()
        if code.is_current():
            os.setsid()
            worker.write(b"+")
            return connection
        connection.close()
    return None


def _prefault(until: Callable[[], bool]) -> None:
    """Take the fork's copy-on-write faults while it is idle. Only Linux can be asked to.

    This halves a warm turn's CPU time in the fork (83 ms to 43 ms). It needs ctypes because
    `mmap.madvise` reaches only an `mmap` object's memory.
    """
    if sys.platform != "linux" or until():
        return
    madvise = ctypes.CDLL(None).madvise
    for region in psutil.Process().memory_maps(grouped=False):
        is_written = region.anonymous > region.size / 2
        advice = _MADV_POPULATE_WRITE if is_written else _MADV_POPULATE_READ
        start, end = (int(each, 16) for each in region.addr.split("-"))
        for at in range(start, end, _PREFAULT_STEP_BYTES):
            if until():
                return
            size = min(end - at, _PREFAULT_STEP_BYTES)
            madvise(ctypes.c_void_p(at), ctypes.c_size_t(size), advice)


def _listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.create_server(str(path), family=socket.AF_UNIX)
    listener.settimeout(float(os.environ.get("CLI_CHAT_WARM_IDLE") or _IDLE_SECONDS))
    return listener


def _preload() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads would not survive a fork
    waiting = [f"cli_chat.{name}" for name in _PRELOADED]
    while waiting:
        module = import_module(waiting.pop())
        inner = pkgutil.iter_modules(getattr(module, "__path__", []))
        waiting += [f"{module.__name__}.{m.name}" for m in inner if m.name not in _LEFT_COLD]


def _warm_up() -> None:
    """Run some turns in a temporary workspace, to fill the caches that imports leave empty."""
    from cli_chat.app.session_files import SessionFiles
    from cli_chat.chat.chat import Chatbot
    from cli_chat.chat.service import Service
    from cli_chat.core import patterns
    from cli_chat.core.settings import Settings
    from cli_chat.core.workspace import Workspace

    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Workspace(Path(folder)), variables={"CLI_CHAT_EMBEDDINGS": "none"})
        with Chatbot("demo", service=Service(settings, files=SessionFiles(settings))) as chatbot:
            chat = chatbot.chat(persist=True)
            for message in ("How much is the Team plan?", "And per year?") * 5:
                chat.prompt(message)
    patterns.compile_all()
    "localhost".encode("idna")  # as a socket does its host


class _SourceStamp:
    """The change times of our source, and of the folders where libraries are installed."""

    def __init__(self) -> None:
        ours = Path(__file__).parents[1].rglob("*.py")
        libraries = filter(os.path.isdir, [*site.getsitepackages(), site.getusersitepackages()])
        self._paths = [*map(str, ours), *libraries]
        self._saved = self._times()

    def is_current(self) -> bool:
        return self._times() == self._saved

    def _times(self) -> list[int]:
        return [os.stat(path).st_ctime_ns for path in self._paths]
