"""Send visitors' turns and ratings to Langfuse in the background."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cli_chat import langfuse
from cli_chat.app.visitors.log import log, warn_once
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.history.summary import Rating

_MAX_UNSENT = 1_000


class TraceExporter:
    """Sends in order, on a thread of its own, so that no visitor waits for Langfuse."""

    def __init__(self, settings: Settings) -> None:
        self._langfuse = langfuse.connect(settings)
        self._thread = ThreadPoolExecutor(1, "langfuse")
        self._slots = threading.Semaphore(_MAX_UNSENT)

    def send_turn(self, turn: Turn) -> None:
        self._submit(partial(self._langfuse.traces.send, turn))

    def send_rating(self, turn: Turn, rating: Rating) -> None:
        self._submit(partial(self._langfuse.traces.score, turn, "rating", int(rating == "up")))

    def close(self) -> None:
        """Send what is waiting, then disconnect."""
        self._thread.shutdown()
        self._langfuse.close()

    def _submit(self, send: Callable[[], None]) -> None:
        if self._slots.acquire(blocking=False):
            self._thread.submit(self._run, send)
        else:
            warn_once("Langfuse is too slow, so traces are left out. Use cli-session push.")

    def _run(self, send: Callable[[], None]) -> None:
        try:
            send()
        except (CliChatError, OSError) as error:
            log.warning("Langfuse lacks a trace or a score. %s", describe(error))
        finally:
            self._slots.release()
