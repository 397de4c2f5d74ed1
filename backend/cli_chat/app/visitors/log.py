"""The server's log, which the site's owner reads."""

import logging
import re

_MAX_WARNINGS = 1_000

log = logging.getLogger("cli_chat.server")
_warned: set[str] = set()


def warn_once(text: str) -> None:
    """Log a warning, unless one was logged that differs only in its figures and ids."""
    if (kind := re.sub(r"\w*\d\w*", "", text)) not in _warned and len(_warned) < _MAX_WARNINGS:
        _warned.add(kind)
        log.warning("%s", text)
