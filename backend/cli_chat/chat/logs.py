"""Our debug logging, and where a program or a command can send it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

from cli_chat.chat.account import account_of
from cli_chat.core.files import append_privately
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import printable
from cli_chat.core.turn import Turn

TURN_LOGGER = "cli_chat.turns"


class SafeFormatter(logging.Formatter):
    """Lines without secrets or control characters."""

    def __init__(self, redact: Redactor) -> None:
        super().__init__("%(asctime)s %(name)s: %(message)s")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return printable(self._redact(super().format(record)))


def log_turn(turn: Turn) -> None:
    # At debug level: an account holds the visitor's words, and hosts often collect all of INFO.
    logger = logging.getLogger(TURN_LOGGER)
    if logger.isEnabledFor(logging.DEBUG):
        logger.debug("%s", account_of(turn))


@contextmanager
def log_to(path: str | PathLike[str]) -> Iterator[None]:
    """Append each turn's account and our debug lines to a file, for the length of the block."""
    append_privately(Path(path), "")
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(SafeFormatter(Redactor()))
    with closing(handler), logging_through(handler):
        yield


@contextmanager
def logging_through(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("cli_chat")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
