"""Remove what expired conversations leave behind."""

import threading

from cli_chat.app.conversations import tidy_store
from cli_chat.app.visitors.log import warn_once
from cli_chat.chat.service import Service
from cli_chat.core.errors import CliChatError

_INTERVAL_SECONDS = 3_600


class Sweeper:
    """Sweeps in the background: at once, and then every hour until it is closed."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sweeper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                tidy_store(self._service)
                self._service.history.scrub(if_quick=True)
            except CliChatError as error:
                warn_once(f"Expired conversations were not erased. {error}")
            if self._closing.wait(_INTERVAL_SECONDS):
                return
