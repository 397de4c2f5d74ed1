"""Run a plan's trials on several threads."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, nullcontext
from queue import SimpleQueue
from typing import TYPE_CHECKING

from cli_chat.core.events import ModelAsked, Notice, Progress, Routed, StageStarted
from cli_chat.evals.runs.evaluator import Evaluator
from cli_chat.evals.runs.planning import Trial
from cli_chat.evals.runs.results import Result

if TYPE_CHECKING:
    from cli_chat.models.cassette import Cassette

Update = Result | Notice | Progress

_GRACE_SECONDS = 1.0
# The stages before the answer only compute, and threads that do so at once lose more in handing
# the interpreter to each other than they gain. The wait is short, since a stage may ask a server.
_cpu_lock = threading.Lock()
_WAIT_SECONDS = 0.05


def run_trials(
    evaluator: Evaluator, trials: Sequence[Trial], concurrency: int, cassette: "Cassette | None"
) -> Generator[Update, None, None]:
    """Yield each result when it is ready, and the bot's notices. Closing it stops the work."""
    waiting, stopping = deque(trials), threading.Event()
    updates: SimpleQueue[Update | BaseException | None] = SimpleQueue()

    def work() -> None:
        try:
            while not stopping.is_set() and (trial := _take(waiting)):
                with cassette.repeat(trial.repeat) if cassette else nullcontext():
                    _run_trial(evaluator, trial, updates.put, stopping)
            updates.put(None)
        except BaseException as error:
            updates.put(error)

    # Daemons, unlike a pool's threads, let Ctrl-C end the process while a model is still silent.
    workers = [threading.Thread(target=work, daemon=True) for _ in trials[:concurrency]]
    try:
        for worker in workers:
            worker.start()
        for _ in workers:
            while (update := updates.get()) is not None:
                if isinstance(update, BaseException):
                    raise update
                yield update
    finally:
        stopping.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join(max(deadline - time.monotonic(), 0))


def _take(waiting: deque[Trial]) -> Trial | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _run_trial(
    evaluator: Evaluator, trial: Trial, emit: Callable[[Update], None], stopping: threading.Event
) -> None:
    with closing(evaluator.evaluate(trial)) as events, ExitStack() as computing:
        try:
            while not stopping.is_set():
                match event := next(events):
                    case Notice() | Progress():
                        emit(event)
                    case StageStarted("load") if _cpu_lock.acquire(timeout=_WAIT_SECONDS):
                        computing.callback(_cpu_lock.release)
                    case Routed() | ModelAsked():
                        computing.close()
        except StopIteration as end:
            emit(end.value)
