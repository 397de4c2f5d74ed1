"""Where the four commands begin. It imports next to nothing: a warm run needs no more."""

import atexit
import gc
import os
import sys


def chat() -> None:
    _launch("chat")


def site() -> None:
    _launch("site")


def session() -> None:
    _launch("session")


def evaluate() -> None:
    _launch("eval")


def _launch(name: str) -> None:
    module = f"cli_chat.cli.{name}"
    try:
        is_warm = os.environ.get("CLI_CHAT_WARM", "").lower() in ("1", "true", "yes", "on")
        if is_warm and "--stop-worker" not in sys.argv:
            from cli_chat.warm.client import hand_over

            hand_over(module)
        # Nearly all that imports make lives to the end. Searching it for garbage, as they load
        # and again at exit, is a sixth of a turn's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        __import__(module, fromlist=["command"]).command()
    except KeyboardInterrupt:  # before the command could take care of it
        sys.exit(130)
