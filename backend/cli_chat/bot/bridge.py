"""The one bridge from our synchronous core to async libraries and worker threads.

    with Relay() as relay:
        result = yield from relay.follow(loop.start(work(relay)))

Every thread here is a daemon, so code that hangs cannot keep the process alive.
"""

import asyncio
import queue
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, ParamSpec, Self, TypeVar

from cli_chat.core.errors import BotError
from cli_chat.core.events import Event
from cli_chat.core.prompter import PromptCancelledError

P = ParamSpec("P")
T = TypeVar("T")


def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Call a function on a thread of its own. Once begun, it can only be abandoned."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(_contained(error))

    threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
    return future


class Loop:
    """An asyncio event loop on a thread of its own. Safe to share among threads."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(_DaemonExecutor())
        self._closing = asyncio.Event()
        self._ended = Context().run(in_thread, self._serve)  # it outlives the turn that made it

    def start(self, work: Awaitable[T]) -> Future[T]:
        """Begin the work. Cancelling the future cancels it."""
        return asyncio.run_coroutine_threadsafe(_contain(work), self._loop)

    def run(self, work: Awaitable[T], timeout: float | None = None) -> T:
        """Wait for the work. Ctrl-C cancels it, and so does a `TimeoutError`."""
        future = self.start(work)
        try:
            return future.result(timeout)
        finally:
            future.cancel()

    def close(self, patience: float = 10) -> None:
        """Cancel all that still runs, and give it so many seconds to clean up."""
        with suppress(RuntimeError):  # closed before
            self._loop.call_soon_threadsafe(self._closing.set)
        with suppress(TimeoutError):
            self._ended.result(patience)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())


@dataclass(frozen=True, slots=True)
class _Question:
    ask: Callable[[], Any]
    answer: Future[Any]


class Relay:
    """Carries events and questions from any thread to the one that reads the turn."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[Event | _Question | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._seconds_asking = 0.0
        self.closed = False

    def send(self, event: Event) -> None:
        """Queue the event without blocking. Once the turn is over, it is dropped."""
        if not self.closed:
            self._inbox.put(event)

    def ask(self, question: Callable[[], T]) -> Future[T]:
        """Have the reading thread call `question`. Async code awaits `asyncio.wrap_future` of it.

        If the turn ends first, the future raises `PromptCancelledError`.
        """
        asked = _Question(question, Future())
        with self._lock:
            self._inbox.put(asked)
        if self.closed:
            self.close()
        return asked.answer

    def now(self) -> float:
        """Return the seconds on a clock that stands still while the user is being asked."""
        return time.monotonic() - self._seconds_asking

    def follow(self, work: Future[T], timeout: float | None = None) -> Generator[Event, None, T]:
        """Yield events until the work ends, then return its result or raise `TimeoutError`.

        Closing the generator cancels the work, as does the time-out.
        """
        try:
            yield from self.wait([work], None if timeout is None else self.now() + timeout)
            return work.result(0)
        finally:
            work.cancel()

    def wait(
        self, works: Collection[Future[Any]], deadline: float | None = None
    ) -> Generator[Event, None, None]:
        """Yield events until any of the works ends, or `now` reaches the deadline."""
        for work in works:
            work.add_done_callback(lambda _: self._inbox.put(None))
        while not any(work.done() for work in works):
            left = None if deadline is None else deadline - self.now()
            if left is not None and left <= 0:
                break
            with suppress(queue.Empty):
                yield from self._take(self._inbox.get(timeout=left))
        for _ in range(self._inbox.qsize()):
            yield from self._take(self._inbox.get())

    def close(self) -> None:
        """Stop taking events, and cancel the questions that wait."""
        with self._lock:
            self.closed = True
            while not self._inbox.empty():
                item = self._inbox.get()
                if isinstance(item, _Question) and item.answer.set_running_or_notify_cancel():
                    item.answer.set_exception(_turn_is_over())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, item: Event | _Question | None) -> Generator[Event, None, None]:
        if isinstance(item, _Question):
            self._put(item)
        elif item is not None:
            yield item

    def _put(self, question: _Question) -> None:
        if not question.answer.set_running_or_notify_cancel():
            return
        started = time.monotonic()
        try:
            question.answer.set_result(question.ask())
        except Exception as error:
            question.answer.set_exception(error)
        except BaseException:
            question.answer.set_exception(_turn_is_over())
            raise
        finally:
            self._seconds_asking += time.monotonic() - started


class _DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`: Python waits at exit for the threads of the usual executor."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return in_thread(fn, *args, **kwargs)


async def _contain(work: Awaitable[T]) -> T:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise _contained(error) from error


def _contained(error: BaseException) -> Exception:
    """Return the error as an `Exception`, so that a plug-in's `sys.exit` ends only its own work."""
    if isinstance(error, Exception):
        return error
    return BotError(f"The code raised {error!r}.").with_traceback(error.__traceback__)


def _turn_is_over() -> PromptCancelledError:
    return PromptCancelledError("The turn ended before the question was answered.")
