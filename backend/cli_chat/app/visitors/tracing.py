"""Send visitors' turns and ratings to Langfuse in the background."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cli_chat import langfuse
from cli_chat.app.traces import traces_keep_personal, with_stand_ins
from cli_chat.app.visitors.log import log, warn_once
from cli_chat.bot.base import Request
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.history.base import History
from cli_chat.history.summary import Rating
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.langfuse.scores import Score

_MAX_UNSENT = 1_000


class TraceExporter:
    """Sends in order, on a thread of its own, so that no visitor waits for Langfuse."""

    def __init__(self, settings: Settings, history: History) -> None:
        self._settings, self._history = settings, history
        self._keep_personal = traces_keep_personal(settings)
        self._langfuse = langfuse.connect(settings)
        self._thread = ThreadPoolExecutor(1, "langfuse")
        self._slots = threading.Semaphore(_MAX_UNSENT)

    def send_turn(self, turn: Turn, request: Request | None = None) -> None:
        """Queue a trace. A turn that is not stored needs its `request`, for what came before."""
        self._submit(partial(self._trace, turn, request))

    def send_rating(self, turn: Turn, rating: Rating | None) -> None:
        traces = self._langfuse.traces
        if rating:
            self._submit(partial(traces.score, turn, Score("rating", rating == "up")))
        else:
            self._submit(partial(traces.remove_score, turn, "rating"))

    def close(self) -> None:
        """Send what is waiting, then disconnect."""
        self._thread.shutdown()
        self._langfuse.close()

    def _trace(self, turn: Turn, request: Request | None) -> None:
        if request:
            earlier, traced = [], TurnInContext(turn, list(request.history), request.state)
        else:
            earlier = self._history.turns(turn.session_id, details=False)[: turn.number - 1]
            traced = TurnInContext.after(earlier, turn)
        if not self._keep_personal:
            traced = with_stand_ins(traced, earlier, self._settings)
        self._langfuse.traces.send(traced)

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
