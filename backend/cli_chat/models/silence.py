"""A caller's limit on how long one call may say nothing, whatever it is waiting for."""

import threading
import time
from collections.abc import Generator
from contextlib import closing
from queue import Empty, SimpleQueue

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Progress
from cli_chat.models.base import Delta


def limit_silence(
    reply: Generator[Delta, None, None], seconds: float, model_name: str
) -> Generator[Delta, None, None]:
    """Pass the reply on, and raise `ModelError` after `seconds` without a part of it.

    The reply is read on a thread, since a socket's timeouts cover neither a name look-up nor the
    sum of several waits. An abandoned reply is closed at its next part or its own timeout.
    """
    inbox: SimpleQueue[Delta | Exception | None] = SimpleQueue()
    abandoned = threading.Event()

    def read() -> None:
        try:
            with closing(reply):
                for delta in reply:
                    if abandoned.is_set():
                        return
                    inbox.put(delta)
            inbox.put(None)
        except Exception as error:
            inbox.put(error)

    deadline = time.monotonic() + seconds
    threading.Thread(target=read, daemon=True).start()
    try:
        while (item := inbox.get(timeout=max(deadline - time.monotonic(), 0))) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
            if not isinstance(item, Progress):
                deadline = time.monotonic() + seconds
    except Empty:
        cause = f"{model_name} timed out after {seconds:g} s of silence"
        raise ModelError(f"{cause}. Try again.") from None
    finally:
        abandoned.set()
