"""Work on a thread of its own: it does not wait for its reader, who may give up on it."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

from cli_chat.core.errors import BotError
from cli_chat.core.events import Event, Progress

T = TypeVar("T")

_SECONDS_TO_STOP = 3
_HEARTBEAT_SECONDS = 1


def run_ahead(
    work: Generator[Event, None, T], *, seconds: float | None = None
) -> Generator[Event, None, T]:
    """Run a generator in a thread, for work that may hang or that holds a shared lock.

    It runs to its end whether or not its events are read. Closing this stops it at its next event.
    So does the end of `seconds`, which raises `BotError` without waiting for that event.
    With `seconds`, each silent second yields progress, so that the reader can close it then too.
    """
    inbox: SimpleQueue[Event | BaseException] = SimpleQueue()
    cancelled = threading.Event()

    def run() -> None:
        try:
            with closing(work):
                while not cancelled.is_set():
                    inbox.put(next(work))
        except BaseException as end:
            inbox.put(end)

    def receive() -> Event | BaseException:
        if seconds is None:
            return inbox.get()
        if (left := started + seconds - time.monotonic()) > 0:
            with suppress(Empty):
                return inbox.get(timeout=min(left, _HEARTBEAT_SECONDS))
            return Progress("Waiting for the answer")
        cancelled.set()
        raise BotError(f"The turn took over {seconds:g} s. Check the model, the bot and its tools.")

    started = time.monotonic()
    thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    thread.start()
    try:
        while not isinstance(item := receive(), BaseException):
            yield item
    finally:
        if not cancelled.is_set():
            cancelled.set()
            thread.join(_SECONDS_TO_STOP)
    if not isinstance(item, StopIteration):
        raise item
    result: T = item.value
    return result


def with_value(
    variable: ContextVar[T], value: T, events: Generator[Event, None, None]
) -> Generator[Event, None, None]:
    """Set a context variable during each step of a generator, and not between steps."""
    context = copy_context()
    context.run(variable.set, value)
    try:
        while (event := context.run(next, events, None)) is not None:
            yield event
    finally:
        context.run(events.close)


def wait_for_lock(path: Path, held: ExitStack, purpose: str) -> Generator[Event, None, None]:
    """Put a file lock in `held`. The wait yields progress, so that it can be cancelled."""
    from filelock import FileLock, Timeout

    lock, timeout = FileLock(path, thread_local=False), 0
    while True:
        with suppress(Timeout):
            held.enter_context(lock.acquire(timeout))
            return
        yield Progress(f"Waiting for another run to {purpose}")
        timeout = 1


def result_of(work: Generator[Event, None, T]) -> T:
    """Run some work to its end, ignoring its events, and return its result."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result
